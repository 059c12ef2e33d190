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

/* A pool inside the program, on one device. It never changes, and lasts until the process ends. */
struct inner_pool {
    const struct inner_pool *next;
    struct traced_pool pool;
    uint64_t number;
    char name[];
};

/* NULL if the host is out of memory. */
const struct inner_pool *trace_inner_pool(const char *name, int device);

/* It needs no lock, and returns NULL if that pool isn't defined yet. */
const struct inner_pool *trace_find_inner_pool(const char *name, int device);

/* No event will name this context's pools again. */
void trace_forget_context(uint64_t context);
