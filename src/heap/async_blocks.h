/* The program's own stream-ordered allocations. The driver serves them; cupool only counts. */
#pragma once

#include "heap/state.h"

struct async_block {
    size_t size; /* 0 where there is no block */
    struct account *account;
};

/* Comes before a free, since after it another thread may get the address. If that is a
 * stream-ordered block's, it counts the free. */
struct async_block async_blocks_take(uintptr_t address);

/* Undoes that for a free that has failed. */
void async_blocks_put_back(uintptr_t address, struct async_block block);
