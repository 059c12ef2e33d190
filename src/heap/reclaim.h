/* Gives idle blocks back to the driver.
 *
 * The driver's free waits for the owner's work and blocks other threads' launches meanwhile. So a
 * block goes back only when that wait is short or can't be avoided: in the program's own free, just
 * after its wait; when the janitor knows that the GPU is idle; or when memory has run out. */
#pragma once

#include "heap/state.h"

/* Stands for every context, device or account where it is NULL. But a pool with an upstream has to
 * be named by its account: the user's callbacks run only in the user's calls to that pool. */
struct scope {
    const struct context *context;
    const struct device *device;
    const struct account *account;
};

/* What this thread has met since its miss or its second try began, to explain a failure. */
struct attempt {
    size_t reclaimed_bytes;
    bool at_limit;
};

extern _Thread_local struct attempt own_attempt;

/* The idle block in the scope that is least worth keeping, or NULL. */
struct block *reclaim_choose(struct scope scope);

/* An idle block of the pool's kind and context that is over a limit or has decayed, or NULL. */
struct block *reclaim_due(const struct pool *pool);

/* Gives back memory that no record lists. Call it unlocked, from inside the context. */
void reclaim_memory(const struct pool *pool, bool registered, uintptr_t address, size_t size);

/* The rest may unlock. */

/* Like reclaim_choose(), but it takes lent and waiting blocks too, and may wait for the GPU. */
struct block *reclaim_find(struct scope scope);

void reclaim_block(struct block *block);

/* Follows a free in this pool: releases what is due in its context and needs no further wait. */
void reclaim_after_wait(const struct pool *freed);

/* Releases idle blocks until `size` more bytes fit under the account's limit, if they can. */
bool reclaim_room(const struct account *account, size_t size);

/* Both release all that the account has spare, and its initial slab if that is empty. After the
 * second, the next miss reserves that again. */
void reclaim_account(const struct account *account);
void reclaim_for_user(struct account *account);

/* Between these two, nothing is idle on the device, or anywhere if that is NULL. */
void reclaim_squeeze(struct device *device);
void reclaim_unsqueeze(void);
