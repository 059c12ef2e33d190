/* The events that the program reports itself: the blocks of its inner pools, and marks. They go to
 * the backlog, after whatever they name has been defined. Each function takes the lock itself. */
#pragma once

#include "trace/format.h"
#include "trace/stacks.h"

/* A pool inside the program has handed out a block, or got it back. */
struct inner_call {
    enum record_type type; /* RECORD_ALLOCATE or RECORD_FREE */
    const char *pool;
    int device;
    uintptr_t address;
    size_t size;
    const struct stack *stack;
};

/* It needs the lock only for a new pool or stack, or to empty the backlog. */
void trace_inner_call(const struct inner_call *call);

/* The program has reached a point with this name, for the `number`th time. */
void trace_mark(const char *name, uint64_t number);
