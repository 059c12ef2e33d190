/* A trace's live blocks by address. There may be tens of millions, so they lie in one flat table
 * at 24 bytes a slot, where a dictionary would take over 100 for each. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct live_block {
    uint64_t address, size;
    struct tally *tally; /* NULL where there is no block */
};

struct live_blocks {
    struct live_block *slots;
    size_t capacity, count;
};

/* Both return the block that was at that address, if any. */
struct live_block live_blocks_put(struct live_blocks *blocks, struct live_block block);
struct live_block live_blocks_take(struct live_blocks *blocks, uint64_t address);

void live_blocks_clear(struct live_blocks *blocks);
