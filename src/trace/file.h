/* The trace's file, and the encoding of its records.
 *
 * Each record is written at once, so a process that is killed loses nothing. A mapped file would be
 * quicker, but a full disk or another process could then end the program with SIGBUS.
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

/* Closes the file as it is. */
void trace_close(void);

/* A definition is built by these, in this order. */
void trace_begin(enum record_type type);
void trace_number(uint64_t number);
void trace_text(const void *text, size_t length);
void trace_finish(void);

/* Writes an event of this moment. */
void trace_event(enum record_type type, uint64_t thread, const uint64_t *fields, size_t count);
