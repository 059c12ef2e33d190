#include "heap/teardown.h"

#include "heap/async_pool.h"
#include "heap/blocks.h"
#include "heap/captures.h"
#include "heap/check.h"
#include "heap/contexts.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/streams.h"
#include "os/units.h"

void teardown_close(struct context *context)
{
    lanes_recall();
    context->closing = true;
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + SECOND;
    while (context->entered > 0) {
        /* A thread may be waiting on a kernel that never ends, and exit has to go on. */
        if (!heap.exiting)
            heap_wait();
        else if (!heap_wait_until(deadline))
            return;
    }
}

static void forget_if_whole(struct block *block, void *pool)
{
    if (block->role == WHOLE && block->pool == pool)
        blocks_forget(block);
}

void teardown_forget_blocks(struct pool *pool)
{
    if (pool->account->initial_slab && pool->account->initial_slab->block.pool == pool)
        pool->account->initial_tried = false;
    if (pool->account->stats.reserved_bytes > 0)
        index_visit(pool->index, forget_if_whole, pool);
    while (pool->slabs)
        blocks_forget(&pool->slabs->block);
    for (struct block *block; (block = (struct block *)cache_oldest(&pool->cache, SIZE_MAX));)
        blocks_forget(block);
}

void teardown_free_private(struct private_pool *private)
{
    streams_close(private);
    index_close(&private->index);
    free(private);
}

static bool is_abandoned(const struct pool *pool)
{
    return pool->is_private && ((const struct private_pool *)pool)->abandoned;
}

void teardown_abandoned_pools(struct context *context)
{
    context->has_abandoned_pools = false;
    for (struct pool **link = &context->pools; *link;) {
        struct pool *pool = *link;
        if (is_abandoned(pool)) {
            *link = pool->next;
            teardown_free_private((struct private_pool *)pool);
        } else {
            link = &pool->next;
        }
    }
}

static void forget_blocks(struct context *context)
{
    while (context->pools) {
        struct pool *pool = context->pools;
        teardown_forget_blocks(pool);
        context->pools = pool->next;
        pool->context = NULL;
        if (!pool->is_private)
            free(pool);
    }
}

static void drop(struct context *context)
{
    check_forget(context);
    forget_blocks(context);
    journal_reset(context);
    captures_forget(context->handle);
    LL_DELETE(heap.contexts, context);
    free(context);
}

void teardown_finish(struct context *context)
{
    /* Memory allocated in a green context belongs to the device's primary one. */
    struct context *green;
    struct context *following;
    if (context->handle == context->device->primary)
        LL_FOREACH_SAFE (heap.contexts, green, following)
            if (green->green && green->device == context->device && !green->closing &&
                green->entered == 0)
                drop(green);

    /* Only an exit leaves a thread inside, and the records have to stay for it. */
    if (context->entered == 0)
        drop(context);
    else
        context->closing = false;
    heap_notify();
}

/* May unlock. */
static struct context *close_handle(CUcontext handle)
{
    struct context *context = contexts_find(handle);
    if (context)
        teardown_close(context);
    return context;
}

/* The same, while the driver still has the context. */
static struct context *close_and_check(CUcontext handle)
{
    struct context *context = close_handle(handle);
    /* The exit has looked already. */
    if (context && !heap.exiting)
        check_context(context);
    return context;
}

static void conclude(struct context *context, bool gone)
{
    if (context && gone) {
        teardown_finish(context);
    } else if (context) {
        context->closing = false;
        heap_notify();
    }
}

CUresult heap_destroy_context(CUcontext handle, teardown_call *real)
{
    heap_lock();
    struct context *context = close_and_check(handle);
    heap_unlock();

    /* cuCtxDetach may leave the context alive, and then it is still current. */
    CUresult result = real((uintptr_t)handle);
    struct current current;
    bool gone =
        result == CUDA_SUCCESS &&
        (driver_current(&current) == CUDA_ERROR_CONTEXT_IS_DESTROYED || current.handle != handle);

    heap_lock();
    conclude(context, gone);
    heap_unlock();
    return result;
}

static CUresult end_primary(int ordinal, bool is_release, teardown_call *real, uintptr_t argument)
{
    heap_lock();
    struct device *device = contexts_claim_primary(ordinal);
    CUcontext handle = device ? device->primary : NULL;
    /* Libraries release all the time. Only the last release may wait for other threads. */
    bool others_retain = is_release && device && device->primary_retains > 1;
    if (is_release && device && device->primary_retains > 0)
        device->primary_retains--;
    struct context *context = others_retain ? NULL : close_and_check(handle);
    heap_unlock();

    CUresult result = real(argument);
    bool gone = result == CUDA_SUCCESS && (!is_release || !driver_primary_is_active(ordinal));

    heap_lock();
    /* The count is too high if a release has bypassed the hooks. */
    conclude(gone && others_retain ? close_handle(handle) : context, gone);
    /* Measured: the stream-ordered pool outlives the context, with all that it has kept. */
    if (gone && device && !heap.exiting)
        async_pool_flush(device);
    contexts_unclaim_primary(device);
    heap_unlock();
    return result;
}

CUresult heap_reset_primary(int device, teardown_call *real)
{
    return end_primary(device, false, real, (uintptr_t)device);
}

CUresult heap_release_primary(int device, teardown_call *real)
{
    return end_primary(device, true, real, (uintptr_t)device);
}

/* It releases the primary context. Its memory lives on, so its record does too, under a handle that
 * the driver can't give out. */
CUresult heap_destroy_green(CUcontext handle, teardown_call *real)
{
    heap_lock();
    struct context *green = contexts_find(handle);
    int ordinal = green ? green->device->ordinal : NO_DEVICE;
    if (green)
        green->handle = (CUcontext)green;
    heap_unlock();
    return end_primary(ordinal, true, real, (uintptr_t)handle);
}
