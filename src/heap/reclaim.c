#include "heap/reclaim.h"

#include "driver/memory.h"
#include "driver/registered.h"
#include "heap/async_pool.h"
#include "heap/blocks.h"
#include "heap/budget.h"
#include "heap/check.h"
#include "heap/contexts.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/slabs.h"
#include "heap/waiting.h"
#include "trace/nvtx.h"

_Thread_local struct attempt own_attempt;

static bool covers(struct scope scope, const struct pool *pool)
{
    const struct context *context = pool->context;
    /* A closing context can't be entered, but a thread that names it is already inside. */
    return (scope.context ? scope.context == context : !context->closing) &&
           (!scope.device || scope.device == context->device) &&
           (scope.account ? scope.account == pool->account : !pool->upstream);
}

struct block *reclaim_choose(struct scope scope)
{
    struct cache_entry *worst = NULL;
    const struct context *context;
    const struct pool *pool;
    LL_FOREACH (heap.contexts, context) {
        LL_FOREACH (context->pools, pool) {
            struct cache_entry *entry =
                covers(scope, pool) ? cache_costliest(&pool->cache, heap.turn) : NULL;
            if (entry && (!worst || cache_cost(entry, heap.turn) > cache_cost(worst, heap.turn)))
                worst = entry;
        }
    }
    return (struct block *)worst;
}

struct block *reclaim_due(const struct pool *pool)
{
    if (pool->cache.idle_bytes == 0)
        return NULL;
    if (budget_has_surplus(pool->account))
        return reclaim_choose((struct scope){.context = pool->context, .account = pool->account});
    struct cache_entry *oldest = cache_oldest(&pool->cache, DRIVER_CHUNK);
    if (oldest && budget_is_stranding(pool->account))
        return (struct block *)oldest;
    oldest = cache_oldest(&pool->cache, SIZE_MAX);
    bool decayed = heap_now() - oldest->idle_since >= heap.options->decay;
    return decayed ? (struct block *)oldest : NULL;
}

void reclaim_memory(const struct pool *pool, bool registered, uintptr_t address, size_t size)
{
    nvtx_begin("release: %s, %zu bytes", kind_name(pool->kind), size);
    if (pool->upstream)
        pool->upstream->deallocate(pool->upstream->self, address, size);
    else if (registered)
        driver_unregister(pool->context->handle, address, size);
    else
        driver_release(pool->context->handle, pool->kind, address);
    nvtx_end();
}

void reclaim_block(struct block *block)
{
    struct pool *pool = block->pool;
    blocks_remove_idle(block);
    index_unlist(block);
    pool->account->shortage = excess(pool->account->shortage, size_of(block));
    contexts_enter(pool->context);
    /* An upstream may come back into the heap, and must not wait there for itself. So only its own
     * pool waits for it. */
    unsigned *releasing = pool->upstream ? &pool->account->releasing_upstream : &heap.releasing;
    ++*releasing;
    own_attempt.reclaimed_bytes += size_of(block);
    check_release(block);

    uint64_t began = heap_unlock_for_driver();
    /* If this fails, so has the context. The driver's memory goes when that does. */
    reclaim_memory(pool, block->registered, block->address, size_of(block));
    heap_lock_after_driver(pool->account, began);

    blocks_delete(block);
    if (--*releasing == 0)
        heap_notify();
    contexts_leave(pool->context);
}

void reclaim_after_wait(const struct pool *freed)
{
    /* Every device can reach the other kinds, and a free of device memory hasn't waited for all. */
    bool device_only = freed->kind == KIND_DEVICE && heap.devices->next;
    freed->context->overdue = false;
    const struct pool *pool;
    LL_FOREACH (freed->context->pools, pool) {
        struct block *block;
        while ((pool == freed || (!device_only && !pool->upstream)) && (block = reclaim_due(pool)))
            reclaim_block(block);
    }
}

/* Ends the visit once it has drained something. */
static bool drain_if_waiting(struct context *context, void *scope)
{
    const struct pool *pool;
    LL_FOREACH (context->pools, pool)
        if (pool->waiting && covers(*(struct scope *)scope, pool))
            return !waiting_drain(context);
    return true;
}

struct block *reclaim_find(struct scope scope)
{
    for (;;) {
        lanes_recall();
        struct block *block = reclaim_choose(scope);
        if (block || contexts_visit(drain_if_waiting, &scope))
            return block;
    }
}

/* One step towards a scope with nothing idle or on its way out. Returns false once there. */
static bool reclaim_more(struct scope scope)
{
    struct block *block = reclaim_find(scope);
    if (block)
        reclaim_block(block);
    else if (heap.releasing > 0 || (scope.account && scope.account->releasing_upstream > 0))
        heap_wait();
    else
        return false;
    return true;
}

bool reclaim_room(const struct account *account, size_t size)
{
    while (!budget_has_room(account, size))
        if (!reclaim_more((struct scope){.account = account}) && !slabs_give_up_kept(account))
            return false;
    return true;
}

/* Begins the range of a flush, or with NULL ends it. May unlock. */
static void mark_flush(const char *what)
{
    if (!nvtx_is_on())
        return;
    heap_unlock();
    if (what)
        nvtx_begin("flush: %s", what);
    else
        nvtx_end();
    heap_lock();
}

void reclaim_account(const struct account *account)
{
    mark_flush(kind_name(account->stats.kind));
    while (reclaim_more((struct scope){.account = account}) || slabs_give_up_kept(account))
        continue;
    mark_flush(NULL);
}

void reclaim_squeeze(struct device *device)
{
    heap.squeezing++;
    mark_flush("all kinds");
    while (reclaim_more((struct scope){.device = device}))
        continue;
    const struct device *each;
    LL_FOREACH (heap.devices, each)
        if ((!device || each == device) && each->accounts[KIND_DEVICE].initial_slab)
            reclaim_account(&each->accounts[KIND_DEVICE]);
    async_pool_flush(device);
    mark_flush(NULL);
}

void reclaim_unsqueeze(void)
{
    heap.squeezing--;
}

void heap_squeeze(void)
{
    heap_lock();
    own_attempt = (struct attempt){0};
    journal_flush(FLUSH_OUT_OF_MEMORY, NULL);
    reclaim_squeeze(NULL);
    heap_unlock();
}

void heap_unsqueeze(void)
{
    heap_lock();
    reclaim_unsqueeze();
    heap_unlock();
}

void reclaim_for_user(struct account *account)
{
    reclaim_account(account);
    account->initial_tried = account->initial_slab != NULL;
}

void heap_trim(void)
{
    heap_lock();
    contexts_drop_dead_primaries();
    journal_flush(FLUSH_TRIM, NULL);
    reclaim_squeeze(NULL);
    reclaim_for_user(&heap.pinned);
    struct device *device;
    LL_FOREACH (heap.devices, device)
        reclaim_for_user(&device->accounts[KIND_DEVICE]);
    reclaim_unsqueeze();
    heap_unlock();
}
