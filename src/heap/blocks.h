/* The record of every block, and its moves between live and idle.
 *
 * A block is "listed" while its address leads to it. It is unlisted before the driver frees it,
 * because from then on the driver may give the address to another thread. */
#pragma once

#include "heap/state.h"

/* Records a new driver allocation as live and listed. NULL if the host is out of memory. */
struct block *blocks_create(struct pool *pool, enum role role, uintptr_t address, size_t size,
                            size_t requested);

/* Drops the record of an unlisted driver allocation. */
void blocks_delete(struct block *block);

/* Drops a listed driver allocation that the driver no longer has, and any pieces of it. */
void blocks_forget(struct block *block);

/* Returns false if the host is out of memory. */
bool blocks_list(struct block *block);
void blocks_unlist(struct block *block);

/* The whole block or piece that starts at `address`, or NULL. */
struct block *blocks_at(uintptr_t address);

/* The whole block or slab that holds `address`, or NULL. */
struct block *blocks_around(uintptr_t address);

void blocks_make_idle(struct block *block);

/* An idle block of at most `most` bytes, made live, or NULL. */
struct block *blocks_take_idle(struct pool *pool, size_t requested, size_t most);

/* Takes an idle block out of its cache, on its way out of the heap. */
void blocks_remove_idle(struct block *block);
