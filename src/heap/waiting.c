#include "heap/waiting.h"

#include "driver/events.h"
#include "driver/memory.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/captures.h"
#include "os/message.h"

/* Several events in the queue let a free wait for the oldest blocks while the GPU has later work. */
enum { EVENTS_IN_A_FULL_QUEUE = 8 };

bool waiting_is_possible(void)
{
    if (heap.options->free != FREE_DEFERRED)
        return false;
    if (!driver_can_poll())
        message("CUPOOL_FREE=deferred needs a driver for CUDA 12.5 or later; using sync");
    return driver_can_poll();
}

size_t waiting_limit(const struct account *account)
{
    if (account->defer_limit != AUTOMATIC)
        return account->defer_limit;
    /* Enough for both operands of an expression to wait, as a rule, while the GPU works on it. */
    return larger(account->stats.peak_bytes / 3, 16 * MIB);
}

static uint64_t fence_of(const struct bin_item *item)
{
    return ((const struct cache_entry *)item)->turn;
}

void waiting_add(struct block *block, uint64_t fence)
{
    if (block->role == WHOLE)
        budget_remove_busy(block);
    block->state = WAITING;
    block->entry.turn = fence;
    DL_APPEND(block->pool->waiting, &block->entry.item);
    block->pool->account->waiting_bytes += size_of(block);
}

void waiting_remove(struct block *block)
{
    DL_DELETE(block->pool->waiting, &block->entry.item);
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

typedef bool fence_call(struct fences *fences, CUcontext context, uint64_t fence);

static bool advance(struct pool *pool, fence_call *call, uint64_t fence)
{
    struct context *context = pool->context;
    bool passed = fences_have_passed(&context->fences, fence);
    if (!passed && captures_unlock_to_wait()) {
        passed = call(&context->fences, context->handle, fence);
        captures_lock_after_wait();
    }
    collect(pool, context->fences.passed);
    return passed;
}

void waiting_poll(struct pool *pool)
{
    pool->unfenced_bytes = 0;
    if (pool->waiting)
        advance(pool, fences_poll, fence_of(pool->waiting->prev));
}

void waiting_after_free(struct pool *pool, size_t size)
{
    size_t limit = waiting_limit(pool->account);
    pool->unfenced_bytes += size;
    if (pool->unfenced_bytes > limit / EVENTS_IN_A_FULL_QUEUE)
        waiting_poll(pool);
    while (pool->waiting && excess(pool->account->waiting_bytes, size) > limit &&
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
