#include "heap/blocks.h"

#include "heap/budget.h"
#include "heap/slabs.h"
#include "os/units.h"

#include <search.h>

/* Ranges that overlap compare equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct block *a = left;
    const struct block *b = right;
    if (a->address < b->address)
        return b->address - a->address >= size_of(a) ? -1 : 0;
    return a->address - b->address >= size_of(b) ? 1 : 0;
}

static struct block *overlapping(const struct block *range)
{
    struct block **node = tfind(range, &heap.by_range, compare_ranges);
    return node ? *node : NULL;
}

struct block *blocks_around(uintptr_t address)
{
    return overlapping(&(struct block){.address = address, .entry.item.size = 1});
}

struct block *blocks_at(uintptr_t address)
{
    struct block *block;
    HASH_FIND(hh, heap.by_address, &address, sizeof address, block);
    return address != 0 ? block : NULL;
}

bool blocks_list(struct block *block)
{
    if (block->role != PIECE && !tsearch(block, &heap.by_range, compare_ranges))
        return false;
    if (block->role == SLAB)
        return true;
    HASH_ADD(hh, heap.by_address, address, sizeof block->address, block);
    if (!block->hh.tbl && block->role == WHOLE)
        tdelete(block, &heap.by_range, compare_ranges);
    return block->hh.tbl != NULL;
}

void blocks_unlist(struct block *block)
{
    if (block->role != PIECE)
        tdelete(block, &heap.by_range, compare_ranges);
    if (block->role != SLAB)
        HASH_DEL(heap.by_address, block);
}

struct block *blocks_create(struct pool *pool, enum role role, uintptr_t address, size_t size,
                            size_t requested)
{
    struct block *block = calloc(1, role == SLAB ? sizeof(struct slab_block) : sizeof *block);
    if (!block)
        return NULL;
    *block = (struct block){.entry.item.size = size,
                            .address = address,
                            .requested = requested,
                            .pool = pool,
                            .role = (unsigned char)role,
                            .state = LIVE};

    /* The driver has reused these addresses, so what cupool knew of them is out of date: a context
     * is going this moment, or a library that bypasses the hooks has freed them. */
    for (struct block *stale; (stale = overlapping(block));)
        blocks_forget(stale);

    if (!budget_add_held(block)) {
        free(block);
        return NULL;
    }
    budget_add_busy(block);
    stats_count_reserved(&pool->account->stats, size);
    if (blocks_list(block))
        return block;
    blocks_delete(block);
    return NULL;
}

static void drop_record(struct block *block)
{
    if (block->state != IDLE)
        budget_remove_busy(block);
    budget_remove_held(block);
    free(block);
}

void blocks_delete(struct block *block)
{
    block->pool->account->stats.reserved_bytes -= size_of(block);
    drop_record(block);
}

void blocks_forget(struct block *block)
{
    blocks_unlist(block);
    if (block->state == IDLE)
        blocks_remove_idle(block);
    else if (block->role == SLAB)
        slabs_forget(block);
    else if (!heap.exiting)
        stats_count_destroyed(&block->pool->account->stats, block->requested);

    /* The runtime tears its context down at exit. The report is about the moment before. */
    if (heap.exiting)
        drop_record(block);
    else
        blocks_delete(block);
}

void blocks_make_idle(struct block *block)
{
    budget_remove_busy(block);
    block->state = IDLE;
    block->pool->account->idle_bytes += size_of(block);
    cache_put(&block->pool->cache, &block->entry, heap.turn++, read_clock(CLOCK_MONOTONIC_COARSE));
}

struct block *blocks_take_idle(struct pool *pool, size_t requested, size_t most)
{
    struct block *block =
        (struct block *)cache_take(&pool->cache, requested, most, budget_allows_hit, &requested);
    if (!block)
        return NULL;
    pool->account->idle_bytes -= size_of(block);
    block->state = LIVE;
    block->requested = requested;
    budget_add_busy(block);
    return block;
}

void blocks_remove_idle(struct block *block)
{
    cache_remove(&block->pool->cache, &block->entry);
    block->pool->account->idle_bytes -= size_of(block);
}
