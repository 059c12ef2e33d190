/* The trace's file, and the encoding of its records.
 *
 * Records wait in a buffer until it is full or trace_write_out() is called, and a process that is
 * killed loses those. A mapped file would lose nothing, but a full disk or another process could
 * then end the program with SIGBUS.
 *
 * The caller does the locking, and keeps its thread from being cancelled. */
#pragma once

#include "options/options.h"
#include "os/process.h"
#include "trace/format.h"

#include <stdatomic.h>

/* Whether records are being written. After a failure, which costs one message, they aren't. It
 * may be read without the lock. */
extern atomic_bool tracing;

void trace_open(const struct options *options, const struct process *process);

/* Closes the file as it is, without what is in the buffer: in a forked child, that is the parent's
 * to write. */
void trace_close(void);

/* The same, with a message that gives this errno value as the cause. */
void trace_abandon(int error);

void trace_write_out(void);

/* The bytes of all the records so far, and how many more CUPOOL_TRACE_LIMIT allows. */
size_t trace_size(void);
size_t trace_room(void);

/* The time since the trace was opened. */
uint64_t trace_age(void);

/* The id by which events name the calling thread. It needs no lock. */
uint32_t trace_own_thread(void);

/* A definition is built by these, in this order. */
void trace_begin(enum record_type type);
void trace_number(uint64_t number);
void trace_text(const void *text, size_t length);
void trace_finish(void);

/* Adds an event of this moment. */
void trace_event(enum record_type type, uint64_t thread, const uint64_t *fields, size_t count);

/* The same for a past time of the monotonic clock, or for that of the last event if it is later. */
void trace_event_at(uint64_t time, enum record_type type, uint64_t thread, const uint64_t *fields,
                    size_t count);

/* Makes the last two arguments of those from a list of numbers. */
#define TRACE_FIELDS(...) \
    (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)
