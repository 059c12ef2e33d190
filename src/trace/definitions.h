/* The numbers by which events refer to stacks, pools and names. Each is defined in the trace at its
 * first use. The caller does the locking. */
#pragma once

#include "stats/stats.h"
#include "trace/stacks.h"

/* 0 for NULL. */
uint64_t trace_stack(const struct stack *stack);

/* Equal texts get one number. 0 for NULL, or if the host is out of memory. */
uint64_t trace_name(const char *text);

struct traced_pool {
    enum kind kind;
    int device;
    size_t memory;

    /* Zeros for memory that no pool of cupool's has served. */
    unsigned flags;
    uint64_t context;
    int contexts_device;
    size_t contexts_memory;

    /* 0, or the trace_name() of a pool inside the program. Then `kind` is ignored. */
    uint64_t name;
};

uint64_t trace_pool(const struct traced_pool *pool);

/* No event will name this context's pools again. */
void trace_forget_context(uint64_t context);
