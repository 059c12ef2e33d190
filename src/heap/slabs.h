/* Pinned memory, carved from slabs. A slab is in its pool's arena while it has pieces, and in the
 * cache, like any idle block, while it has none. So one set of rules evicts both. */
#pragma once

#include "heap/state.h"

/* The bytes of a slab that a request takes. */
size_t slabs_piece_size(size_t requested);

/* A piece from a slab that the pool already holds, or NULL. */
struct block *slabs_take(struct pool *pool, size_t requested);

/* The first piece of a live, empty slab. NULL, and the slab idle, if the host is out of memory. */
struct block *slabs_open(struct block *slab, size_t requested);

/* Makes a live, empty slab the one that CUPOOL_PINNED_INITIAL asks for. */
void slabs_keep(struct block *slab);

/* Lets that slab become idle if it is empty. Returns whether it did. */
bool slabs_give_up_kept(void);

/* Whether a piece's bytes may go to another owner. */
bool slabs_may_reuse(const struct block *piece);

/* Frees a piece that the GPU is done with. Returns its slab if that was retired and is now idle. */
struct block *slabs_put(struct block *piece);

/* Stops carving from a slab in use, and has it go back to the driver once it is empty. */
void slabs_retire(struct block *slab);

/* The piece of a slab in use that holds `address`, or NULL. */
struct block *slabs_piece_around(struct block *slab, uintptr_t address);

/* Drops the pieces of a slab in use that the driver no longer has. */
void slabs_forget(struct block *slab);
