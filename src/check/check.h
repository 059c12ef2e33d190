/* CUPOOL_CHECK. A live block has a guard of known bytes behind it, and an idle one is full of them.
 * Whatever changes one of those bytes is a bug in the program.
 *
 * It knows blocks only as ranges of memory, which the heap tells it of. A block's context must be
 * entered or closed. */
#pragma once

#include "gpu/contexts.h"
#include "trace/events.h"

/* The heap adds this to each request. Any rounding makes the guard longer. */
enum { CHECK_GUARD_SIZE = 256 };

struct checked_block {
    struct context *context;
    const struct traced_pool *pool; /* stays valid until check_forget() */
    uintptr_t address;
    size_t size;     /* as the program has asked for it */
    size_t capacity; /* with the guard and any rounding */
};

/* Looks for writes after free in a block that is about to be handed out, and gives it a guard. */
void check_allocation_unlocking(struct checked_block block, const struct stack *stack);

/* Looks for an overrun, at the start of a free. */
void check_free_unlocking(uintptr_t address, const struct stack *stack);

/* Undoes that for a block that has stayed live. */
void check_failed_free_unlocking(uintptr_t address);

/* Fills a freed block that is to stay in its pool, once the GPU is done with it. */
void check_poison_unlocking(uintptr_t address);

/* Names the bug behind a free that the driver has refused, if it is a double free. */
void check_refused_free_unlocking(uintptr_t address, enum kind kind, const struct stack *stack);

/* Looks for writes after free in idle memory that is about to go back to the driver. */
void check_release_unlocking(struct checked_block block);

/* Looks at every block, ahead of the context's teardown or the exit. */
void check_context_unlocking(struct context *context);

/* Drops all that is known of a context that has gone. */
void check_forget(const struct context *context);
