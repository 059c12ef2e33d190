#include "heap/blocks.h"

#include "heap/budget.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/slabs.h"
#include "heap/waiting.h"
#include "os/huge_pages.h"

struct block *blocks_create(struct pool *pool, enum role role, uintptr_t address, size_t size,
                            size_t requested)
{
    struct block *block = malloc(role == SLAB ? sizeof(struct slab_block) : sizeof *block);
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
    for (struct block *stale; (stale = index_overlapping(pool->index, address, size));) {
        lanes_recall();
        blocks_forget(stale);
    }

    if (!budget_add_held(block)) {
        free(block);
        return NULL;
    }
    budget_add_busy(block);
    stats_count_reserved(&pool->account->stats, size);
    journal_reserved(pool->account, pool);
    if (index_list(block))
        return block;
    blocks_delete(block);
    return NULL;
}

static void drop_record(struct block *block)
{
    if (!is_freed(block))
        budget_remove_busy(block);
    budget_remove_held(block);
    free(block);
}

void blocks_delete(struct block *block)
{
    block->pool->account->stats.reserved_bytes -= size_of(block);
    journal_reserved(block->pool->account, block->pool);
    drop_record(block);
}

void blocks_forget(struct block *block)
{
    index_unlist(block);
    if (block->state == IDLE)
        blocks_remove_idle(block);
    else if (block->state == WAITING)
        waiting_remove(block);
    else if (block->role == SLAB)
        slabs_forget(block);
    else if (!heap.exiting)
        stats_count_destroyed(&block->pool->account->stats, size_asked(block));

    if (block->registered)
        huge_pages_unmap((void *)block->address, size_of(block));
    /* The runtime tears its context down at exit. The report is about the moment before. */
    if (heap.exiting)
        drop_record(block);
    else
        blocks_delete(block);
}

void blocks_make_idle(struct block *block)
{
    if (!is_freed(block))
        budget_remove_busy(block);
    block->state = IDLE;
    block->pool->account->idle_bytes += size_of(block);
    cache_put(&block->pool->cache, &block->entry, heap.turn++, heap_now());
}

struct block *blocks_put(struct block *block)
{
    if (block->role == PIECE)
        return slabs_put(block);
    blocks_make_idle(block);
    return NULL;
}

struct block *blocks_take_idle(struct pool *pool, size_t requested, size_t most)
{
    struct block *block =
        (struct block *)cache_take(&pool->cache, requested, most, budget_allows_hit, &requested);
    if (!block)
        return NULL;
    pool->account->idle_bytes -= size_of(block);
    blocks_make_live(block, requested);
    return block;
}

void blocks_make_live(struct block *block, size_t requested)
{
    block->state = LIVE;
    block->requested = requested;
    block->intents = 0;
    if (block->role == PIECE)
        block->serial = ++heap.last_serial;
    else
        budget_add_busy(block);
}

void blocks_remove_idle(struct block *block)
{
    cache_remove(&block->pool->cache, &block->entry);
    block->pool->account->idle_bytes -= size_of(block);
}
