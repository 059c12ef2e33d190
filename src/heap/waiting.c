#include "heap/waiting.h"

#include "driver/events.h"
#include "driver/memory.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/captures.h"
#include "heap/slabs.h"
#include "heap/streams.h"
#include "os/message.h"

/* Several events in the queue let a free wait for the oldest blocks while the GPU has later work.
 */
enum { EVENTS_IN_A_FULL_QUEUE = 16 };

/* How many frees should share a poll between launches, if the memory for that is cheap. */
enum { FREES_FOR_A_POLL = 16 };

bool waiting_is_possible(void)
{
    if (heap.options->free != FREE_DEFERRED)
        return false;
    if (heap.checking) {
        message("CUPOOL_CHECK has to wait at each free; using CUPOOL_FREE=sync");
        return false;
    }
    if (!driver_can_poll())
        message("CUPOOL_FREE=deferred needs a driver for CUDA 12.5 or later; using sync");
    return driver_can_poll();
}

/* The most that may wait in a pool, besides a block of `size` that has just been freed. Another of
 * that size always may, or freeing both operands of an expression would wait for its kernel. */
static size_t limit_beside(const struct account *account, size_t size)
{
    if (account->defer_limit != AUTOMATIC)
        return account->defer_limit;
    return larger(larger(account->stats.peak_bytes / 8, 16 * MIB), size);
}

/* While the program is below its peak, more may wait at little cost in memory. That lets it run far
 * enough ahead, in the GPU's busy stretches, to cover those in which the CPU is the slower. */
static size_t limit_below_peak(const struct account *account)
{
    const struct stats *stats = &account->stats;
    size_t below = excess(stats->peak_bytes, stats->live_bytes);
    return account->defer_limit == AUTOMATIC ? stats->peak_bytes / 8 + below / 2 : 0;
}

static uint64_t fence_of(const struct bin_item *item)
{
    return ((const struct cache_entry *)item)->turn;
}

void waiting_add(struct block *block, uint64_t fence)
{
    struct pool *pool = block->pool;
    if (block->role == WHOLE)
        budget_remove_busy(block);
    else
        slabs_note_free(block);
    block->state = WAITING;
    /* A recalled block may have an earlier fence, and the queue must stay in order. */
    block->entry.turn = pool->waiting ? larger(fence, fence_of(pool->waiting->prev)) : fence;
    DL_APPEND(pool->waiting, &block->entry.item);
    pool->waiting_in_chunks += shares_chunk(block);
    pool->waiting_bytes += size_of(block);
    pool->account->waiting_bytes += size_of(block);
}

void waiting_remove(struct block *block)
{
    if (block->mark)
        streams_unmark(block);
    DL_DELETE(block->pool->waiting, &block->entry.item);
    block->pool->waiting_in_chunks -= shares_chunk(block);
    block->pool->waiting_bytes -= size_of(block);
    block->pool->account->waiting_bytes -= size_of(block);
}

static void collect(struct pool *pool, uint64_t passed)
{
    while (pool->waiting && fence_of(pool->waiting) <= passed) {
        struct block *block = (struct block *)pool->waiting;
        waiting_remove(block);
        blocks_put(block);
    }
}

void waiting_collect(struct pool *pool)
{
    collect(pool, pool->context->fences.passed);
}

typedef bool fence_call(struct fences *fences, CUcontext context, uint64_t fence);

static bool advance(struct pool *pool, fence_call *call, uint64_t fence)
{
    struct context *context = pool->context;
    bool passed = fences_have_passed(&context->fences, fence);
    if (!passed && driver_can_poll() && captures_unlock_to_wait()) {
        passed = call(&context->fences, context->handle, fence);
        captures_lock_after_wait();
    }
    waiting_collect(pool);
    return passed;
}

bool waiting_should_grow(const struct pool *pool, size_t size)
{
    const struct account *account = pool->account;
    return pool->kind == KIND_DEVICE && heap.launches_begun != pool->launches_at_poll &&
           pool->frees_since_poll < FREES_FOR_A_POLL &&
           pool->waiting_bytes <= limit_beside(account, 0) / 2 && budget_has_plenty(account, size);
}

void waiting_poll(struct pool *pool)
{
    pool->unfenced_bytes = 0;
    pool->frees_since_poll = 0;
    pool->launches_at_poll = heap.launches_begun;
    if (pool->waiting)
        advance(pool, fences_poll, fence_of(pool->waiting->prev));
}

void waiting_poll_all(struct context *context)
{
    struct pool *pool;
    LL_FOREACH (context->pools, pool)
        waiting_poll(pool);
}

void waiting_after_free(struct pool *pool, size_t size)
{
    size_t limit = larger(limit_beside(pool->account, size), limit_below_peak(pool->account));
    pool->frees_since_poll++;
    pool->unfenced_bytes += size;
    if (pool->unfenced_bytes > limit / EVENTS_IN_A_FULL_QUEUE) {
        pool->unfenced_bytes = 0;
        advance(pool, fences_record, fence_of(pool->waiting->prev));
    }
    while (excess(pool->waiting_bytes, size) > limit &&
           advance(pool, fences_wait, fence_of(pool->waiting)))
        continue;
}

bool waiting_drain(struct context *context)
{
    uint64_t covered = fences_next(&context->fences);
    CUresult result;
    if (captures_unlock_to_wait()) {
        result = fences_sync(&context->fences, context->handle);
        captures_lock_after_wait();
    } else {
        covered = ++context->fences.begun;
        heap_unlock();
        result = driver_wait_beside_capture(context->handle);
        heap_lock();
    }
    if (result != CUDA_SUCCESS)
        return false;
    struct pool *pool;
    LL_FOREACH (context->pools, pool)
        collect(pool, covered);
    return true;
}
