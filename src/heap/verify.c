/* Works out every count again from the blocks alone, and not by the steps that account.c takes. */
#include "driver/memory.h"
#include "heap/heap.h"
#include "heap/slabs.h"
#include "heap/thread_cache.h"
#include "os/debug.h"
#include "os/exit.h"
#include "os/lock.h"

#include <string.h>
#include <utlist.h>

#ifdef CUPOOL_DEBUG

struct recount {
    struct byte_counts bytes;
    struct address_map chunks;
    size_t reserved_bytes, live_bytes, live_count;
    size_t sub_block_bytes, carved_bytes;
};

static void count_chunk(struct recount *recount, const struct block *block)
{
    struct chunk *chunk = address_map_add(
        &recount->chunks, block->address / DRIVER_CHUNK * DRIVER_CHUNK, sizeof *chunk);
    if (!chunk)
        abort();
    recount->bytes.fragmentation -= account_fragmentation(chunk);
    if (chunk->held++ == 0)
        recount->bytes.held_footprint += DRIVER_CHUNK;
    if (state_is_busy(block->state) && chunk->busy++ == 0)
        recount->bytes.busy_footprint += DRIVER_CHUNK;
    if (state_is_live(block->state))
        chunk->live_footprint += (unsigned)driver_footprint(block->size);
    else
        chunk->spare_bytes += (unsigned)round_up(block->size, DRIVER_GRAIN);
    /* This is history, which the blocks don't show. */
    chunk->kept_open = block->chunk->kept_open;
    recount->bytes.fragmentation += account_fragmentation(chunk);
}

static void count_block(struct recount *recount, const struct pool *pool, const struct block *block)
{
    const struct account *account = pool->account;
    ASSERT(block->pool == pool && block->requested <= block->size);
    if (block->state != BLOCK_FREEING)
        ASSERT(block->listed == (block->state != BLOCK_RELEASING));
    if (block->listed && block->role == ROLE_SLAB)
        ASSERT(index_overlapping(pool->index, block->address, 1) == block);
    else if (block->listed)
        ASSERT(index_at(pool->index, block->address) == block);

    recount->bytes.in_state[block->state] += block->size;
    if (state_is_live(block->state) && block->role != ROLE_SLAB) {
        recount->live_bytes += block_size_asked(block);
        recount->live_count++;
    }
    if (block->role == ROLE_SUB_BLOCK) {
        ASSERT(block->span->taken && block->span->address == block->address);
        ASSERT(slab_of(block)->state == BLOCK_LIVE);
        recount->sub_block_bytes += block->size;
        return;
    }

    recount->reserved_bytes += block->size;
    if (block->role == ROLE_SLAB && block->state == BLOCK_LIVE)
        recount->carved_bytes += block->slab->taken_bytes;
    if (state_is_busy(block->state))
        recount->bytes.rounding += account_rounding(account, block->size, block->requested);
    if (account->location == LOCATION_DEVICE && block->size < DRIVER_CHUNK && !block->is_array) {
        count_chunk(recount, block);
    } else {
        recount->bytes.held_footprint += account_own_footprint(account, block->size);
        recount->bytes.busy_footprint +=
            state_is_busy(block->state) ? account_own_footprint(account, block->size) : 0;
    }
}

static void count_pool(struct recount *recount, const struct pool *pool)
{
    const struct block_lists *lists = &pool->blocks;
    const struct block *block;
    DL_FOREACH (lists->others, block) {
        ASSERT(state_is_busy(block->state) || block->state == BLOCK_RELEASING);
        count_block(recount, pool, block);
    }

    size_t pending_bytes = 0;
    size_t pending_count = 0;
    size_t pending_in_chunks = 0;
    DL_FOREACH (lists->pending, block) {
        ASSERT(block->state == BLOCK_PENDING && block->reuse.fence != 0);
        ASSERT(!block->next || block->reuse.fence <= block->next->reuse.fence);
        pending_bytes += block->size;
        pending_count++;
        pending_in_chunks += block_shares_chunk(block);
        count_block(recount, pool, block);
    }
    ASSERT(pending_count == lists->pending_count);
    ASSERT(pending_bytes == lists->pending_bytes && pending_in_chunks == lists->pending_in_chunks);

    size_t idle_bytes = 0;
    for (size_t bin = 0; bin < BIN_COUNT; bin++) {
        const struct bin_item *item;
        DL_FOREACH (lists->idle.bins.newest[bin], item) {
            block = (const struct block *)item;
            ASSERT(block->state == BLOCK_IDLE && item->size == block->size);
            idle_bytes += block->size;
            count_block(recount, pool, block);
        }
    }
    ASSERT(idle_bytes == lists->idle.idle_bytes);
}

static void verify_account(const struct account *account)
{
    struct recount recount = {0};
    FOR_EACH_POOL (pool, NULL)
        if (pool->account == account)
            count_pool(&recount, pool);

    const struct byte_counts *bytes = &account->bytes;
    ASSERT(memcmp(recount.bytes.in_state, bytes->in_state, sizeof bytes->in_state) == 0);
    ASSERT(recount.bytes.rounding == bytes->rounding);
    ASSERT(recount.bytes.held_footprint == bytes->held_footprint);
    ASSERT(recount.bytes.busy_footprint == bytes->busy_footprint);
    ASSERT(recount.bytes.fragmentation == bytes->fragmentation);
    ASSERT(recount.sub_block_bytes == recount.carved_bytes);
    ASSERT(account->initial_slab_size == (account->initial_slab ? account->initial_slab->size : 0));
    address_map_clear(&recount.chunks);

    /* From the exit on, the statistics keep blocks that have been lost. */
    const struct stats *stats = &account->stats;
    if (exit_has_begun())
        return;
    ASSERT(recount.reserved_bytes == stats->reserved_bytes);
    /* Only a thread cache knows which of its blocks are live. */
    if (bytes->in_state[BLOCK_CACHED] > 0)
        return;
    ASSERT(recount.live_bytes == stats->live_bytes && recount.live_count == stats->live_count);
    ASSERT(stats->allocations == stats->frees + stats->destroyed_count + stats->live_count);
    ASSERT(stats->live_bytes <= stats->peak_bytes);
}

static void verify_accounts(void)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        FOR_EACH_DEVICE (device) {
            const struct account *account =
                kind_is_external(kind) ? NULL : account_shared(kind, device);
            if (account)
                verify_account(account);
        }
    }
    FOR_EACH_POOL (pool, NULL)
        if (!pool->policy.serves_program)
            verify_account(pool->account);
}

__attribute__((visibility("default"))) void heap_verify(void)
{
    lock_take();
    verify_accounts();
    thread_caches_flush();
    verify_accounts();
    lock_release();
}

#endif
