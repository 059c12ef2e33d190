/* When a freed block may go to another owner. This turns the way that a block was freed into its
 * reuse condition (block.h). free.c picks the order; thread_cache.c has its own short path for
 * ORDER_WAIT and ORDER_DEFERRED. */
#pragma once

#include "heap/pool.h"

enum free_order {
    ORDER_WAIT,       /* the call waits for the GPU, as the driver's free does */
    ORDER_WAITED,     /* the same, but it has already */
    ORDER_DEFERRED,   /* CUPOOL_FREE=deferred: the call returns at once, and the block waits */
    ORDER_ASYNC_CALL, /* the program's cuMemFreeAsync */
    ORDER_STREAM,     /* a resource's free on a stream */
};

/* The order that a free gets: the one that it wants, or ORDER_WAIT where that would not be safe. */
enum free_order reuse_order_for(const struct block *block, enum free_order wanted);

/* Finds the condition for a block that is being freed, and waits if the order says so. `stream` is
 * for ORDER_STREAM. It gives CUDA_ERROR_NOT_READY if cupool can't wait, as during a capture or
 * after a fault: then only a real free can tell what should happen. */
CUresult reuse_condition_unlocking(struct block *block, enum free_order order,
                                   const struct stream *stream, struct reuse_condition *condition);

/* The condition that all the context's work so far has finished. It needs no lock. */
struct reuse_condition reuse_after_work_so_far(const struct context *context);

#define REUSE_AT_ONCE ((struct reuse_condition){0})

/* Takes back a freed block: it becomes pending, or else idle or part of its slab again. Returns a
 * slab that this has left idle and that will serve no more, or NULL. */
struct block *reuse_take_back(struct block *block, struct reuse_condition condition);
