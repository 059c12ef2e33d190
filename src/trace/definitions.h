/* The numbers by which events name stacks and pools. Each is defined in the trace at its first use.
 * The caller does the locking. */
#pragma once

#include "stats/stats.h"
#include "trace/stacks.h"

/* 0 for NULL. */
uint64_t trace_stack(struct stack *stack);

struct traced_pool {
    enum kind kind;
    int device;
    unsigned flags;
    uint64_t context;
    size_t memory;
    int contexts_device;
    size_t contexts_memory;
};

uint64_t trace_pool(struct traced_pool pool);

/* No event will name this context's pools again. */
void trace_forget_context(uint64_t context);
