/* CUPOOL_CHECK. A live block has a guard of known bytes behind it, and an idle one is full of them.
 * Whatever changes one is a bug in the program.
 *
 * Each function does nothing without the option, or for a private pool. All but the last may
 * unlock, and need the context entered or closed. */
#pragma once

#include "heap/state.h"

/* The least that a guard is. */
enum { CHECK_GUARD_SIZE = 256 };

static inline bool is_checked(const struct pool *pool)
{
    return heap.checking && !pool->is_private;
}

/* Looks for writes after free in a block that is about to be handed out, and gives it a guard. */
void check_allocation(const struct block *block);

/* Looks for an overrun, at the start of a free. */
void check_guard(const struct block *block);

/* Undoes that for a block that has stayed live. */
void check_failed_free(const struct pool *pool, uintptr_t address);

/* Follows check_guard() for a block that is to stay, once the GPU is done with it. */
void check_poison(const struct block *block);

/* Names the bug behind a free that has been refused, if it is a double free. */
void check_refused_free(uintptr_t address, enum kind kind);

/* Looks for writes after free in an idle block that is about to go back to the driver. */
void check_release(const struct block *block);

/* Looks at every block, ahead of the context's teardown or the exit. */
void check_context(struct context *context);

void check_forget(struct context *context);
