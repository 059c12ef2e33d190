/* The driver's blocks by the addresses at which the program reaches them, until an inner pool
 * claims them. A pool claims a block by handing out any part of it. Zeroed, it has none. */
#pragma once

#include "containers/address_map.h"
#include "containers/range_map.h"

struct unclaimed {
    struct range_map ranges;
};

/* Where to find a block, if it is still live. */
struct block_key {
    struct address_map *blocks;
    uint64_t address;
};

/* It replaces the blocks that were there before, so a free needs no call. */
void unclaimed_add(struct unclaimed *unclaimed, uint64_t start, uint64_t size,
                   struct block_key key);

/* Removes one of the blocks that overlap these bytes. Returns false if there is none. */
bool unclaimed_take(struct unclaimed *unclaimed, uint64_t start, uint64_t size,
                    struct block_key *key);

void unclaimed_clear(struct unclaimed *unclaimed);
