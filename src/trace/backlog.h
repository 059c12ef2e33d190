/* The events that wait to be recorded: marks, and the blocks of inner pools. A job has a hundred
 * thousand of them a second, so its own threads only add them here. The sampler's thread does the
 * rest, unless another event or a full backlog comes first.
 *
 * An event has only the numbers of what the trace has defined already, so writing it needs no
 * malloc. With a small CUPOOL_TRACE_LIMIT fewer may wait, so that they still fit at the end. */
#pragma once

#include "trace/definitions.h"
#include "trace/format.h"

struct waiting_event {
    enum record_type type; /* RECORD_ALLOCATE, RECORD_FREE or RECORD_MARK */
    uint32_t thread;       /* backlog_add() sets this and the time */
    uint64_t time;
    union {
        struct {
            const struct inner_pool *pool;
            uint64_t address, size, stack;
        } block;
        struct {
            uint64_t name, number;
        } mark;
    };
};

/* Call it without the lock. It refuses the event if the backlog is full, or if its oldest has
 * waited for a second. */
bool backlog_add(const struct waiting_event *event);

/* Writes each event whose backlog_add() has returned, or holds it for a batch. Call it with the
 * lock. It never waits for a thread that is adding one, which a signal may have stopped. */
void backlog_record(void);

/* The same after the last batch. It writes them all in full, since holding one may call malloc. */
void backlog_finish(void);
