/* The program's own stream-ordered allocations. The driver serves them; cupool only counts. */
#pragma once

#include "heap/state.h"

struct async_block {
    uintptr_t address;
    size_t size;
    struct account *account;
    UT_hash_handle hh;
};

/* Comes before a free, since after it another thread may get the address. If that is a
 * stream-ordered block's, it counts the free and returns the record, which the caller frees.
 * Otherwise NULL. */
struct async_block *async_blocks_take(uintptr_t address);

/* Undoes that for a free that has failed, and owns the record again. */
void async_blocks_put_back(struct async_block *block);
