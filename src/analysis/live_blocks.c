#include "analysis/live_blocks.h"

#include "analysis/dictionary.h"
#include "analysis/storage.h"
#include "os/units.h"

#include <stdlib.h>

static size_t home_of(const struct live_blocks *blocks, uint64_t address)
{
    return dictionary_scramble(address) & (blocks->capacity - 1);
}

static struct live_block *slot_for(const struct live_blocks *blocks, uint64_t address)
{
    size_t index = home_of(blocks, address);
    while (blocks->slots[index].tally && blocks->slots[index].address != address)
        index = (index + 1) & (blocks->capacity - 1);
    return &blocks->slots[index];
}

static void grow(struct live_blocks *blocks)
{
    struct live_blocks old = *blocks;
    blocks->capacity = larger(2 * old.capacity, 64);
    blocks->slots = storage_zeroed(blocks->capacity, sizeof *blocks->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].tally)
            *slot_for(blocks, old.slots[i].address) = old.slots[i];
    free(old.slots);
}

struct live_block live_blocks_put(struct live_blocks *blocks, struct live_block block)
{
    if (blocks->count >= blocks->capacity / 4 * 3)
        grow(blocks);
    struct live_block *slot = slot_for(blocks, block.address);
    struct live_block old = *slot;
    *slot = block;
    blocks->count += !old.tally;
    return old;
}

struct live_block live_blocks_take(struct live_blocks *blocks, uint64_t address)
{
    struct live_block *slot = blocks->count > 0 ? slot_for(blocks, address) : NULL;
    if (!slot || !slot->tally)
        return (struct live_block){0};
    struct live_block taken = *slot;

    /* A search stops at an empty slot, so blocks that were pushed past this one move back. */
    size_t mask = blocks->capacity - 1;
    size_t gap = (size_t)(slot - blocks->slots);
    for (size_t i = (gap + 1) & mask; blocks->slots[i].tally; i = (i + 1) & mask) {
        if (((i - home_of(blocks, blocks->slots[i].address)) & mask) >= ((i - gap) & mask)) {
            blocks->slots[gap] = blocks->slots[i];
            gap = i;
        }
    }
    blocks->slots[gap].tally = NULL;
    blocks->count--;
    return taken;
}

void live_blocks_clear(struct live_blocks *blocks)
{
    free(blocks->slots);
    *blocks = (struct live_blocks){0};
}
