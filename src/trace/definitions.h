/* The numbers by which events name stacks and pools. Each is defined in the trace at its first use.
 * The caller does the locking. */
#pragma once

#include "stats/stats.h"
#include "trace/stacks.h"

/* 0 for NULL. */
uint64_t trace_stack(const struct stack *stack);

struct traced_pool {
    enum kind kind;
    int device;
    size_t memory;

    /* Zeros for memory that no pool of cupool's has served. */
    unsigned flags;
    uint64_t context;
    int contexts_device;
    size_t contexts_memory;
};

uint64_t trace_pool(const struct traced_pool *pool);

/* No event will name this context's pools again. */
void trace_forget_context(uint64_t context);
