#include "heap/context_lifecycle.h"

#include "check/check.h"
#include "external/async_pool.h"
#include "external/graph_memory.h"
#include "external/registrations.h"
#include "gpu/barriers.h"
#include "gpu/captures.h"
#include "heap/heap.h"
#include "heap/reclaim.h"
#include "heap/thread_cache.h"
#include "os/debug.h"
#include "os/exit.h"
#include "os/lock.h"

static void close_unlocking(struct context *context)
{
    thread_caches_flush();
    context_close_unlocking(context);
}

static void drop(struct context *context, const struct stack *stack)
{
    check_forget(context);
    for (struct pool *pool; (pool = pool_next_in(context, NULL));) {
        reclaim_forget_pool(pool);
        pool_detach(pool);
    }
    registrations_forget(context);
    trace_reset(context->number, stack);
    captures_forget(context->handle);
    context_delete(context);
}

/* Drops a closed context that the driver no longer has. */
static void tear_down_unlocking(struct context *context)
{
    const struct stack *stack = exit_has_begun() ? NULL : stacks_current_unlocking();

    /* Memory allocated in a green context belongs to the device's primary one. */
    for (struct context *green = contexts_first(), *next; green; green = next) {
        next = green->next;
        if (context->handle == context->device->primary && green->green &&
            green->device == context->device && !green->closing && green->entered == 0)
            drop(green, stack);
    }

    if (context->entered == 0) {
        drop(context, stack);
        return;
    }
    /* Only an exit leaves a thread inside, and the records have to stay for it. cupool's threads
     * would take the context for a live one, so they stop now. */
    if (RULE(a_kept_context_stops_the_threads))
        exit_note_begun();
    context_reopen(context);
}

/* For a context whose end no hook has seen. */
static void close_and_tear_down_unlocking(struct context *context)
{
    lock_begin_claim();
    close_unlocking(context);
    tear_down_unlocking(context);
    lock_end_claim();
}

static struct context *find_or_add_unlocking(CUcontext handle, const struct device *device,
                                             bool green)
{
    struct context *context = context_find_unlocking(handle);
    if (context || !device)
        return context;
    /* A free of a cached block may now have to wait for this context too. */
    if (devices_are_several())
        thread_caches_flush();
    return context_add(handle, device, green);
}

struct context *context_for_unlocking(const struct current *current)
{
    struct context *context = context_find_unlocking(current->handle);
    if (context && context->id != 0 && context->id != current->id) {
        /* The handle has outlived its context. */
        close_and_tear_down_unlocking(context);
        context = NULL;
    }
    if (!context) {
        lock_release();
        bool green = driver_current_is_green();
        lock_take();
        context = find_or_add_unlocking(current->handle, device_current_unlocking(), green);
    }
    if (context)
        context_set_id(context, current->id);
    return context;
}

void contexts_drop_dead_primaries_unlocking(void)
{
    FOR_EACH_DEVICE (device) {
        struct context *context = context_with_handle(device->primary);
        if (!context || context->id == 0)
            continue;
        struct current known = {context->handle, context->id};
        lock_release();
        bool gone = driver_has_gone(known);
        lock_take();
        context = gone ? context_find_unlocking(known.handle) : NULL;
        if (context && context->id == known.id)
            close_and_tear_down_unlocking(context);
    }
}

/* A context is recorded before it allocates, because its kernels may use another's memory. */
void heap_context_created(void)
{
    struct current current;
    if (driver_current(&current) != CUDA_SUCCESS)
        return;
    lock_take();
    context_for_unlocking(&current);
    barriers_finish_unlocking();
    lock_release();
}

struct device *heap_begin_retain(int device)
{
    lock_take();
    struct device *claimed = device_claim_primary_unlocking(device);
    lock_release();
    return claimed;
}

void heap_end_retain(struct device *device, CUcontext handle, bool green)
{
    lock_take();
    if (device && handle) {
        device_count_retain(device, green ? NULL : handle);
        find_or_add_unlocking(handle, device, green);
    }
    device_unclaim_primary(device);
    if (contexts_first() && contexts_first()->next)
        barriers_finish_unlocking();
    lock_release();
}

void heap_peer_access_enabled(CUcontext owner)
{
    lock_take();
    const struct device *peer = device_current_unlocking();
    struct context *context = context_find_unlocking(owner);
    if (peer && context)
        context_add_peer(context, peer);
    thread_caches_flush();
    lock_release();
}

struct capture *heap_begin_capture(CUstream stream)
{
    lock_take();
    if (RULE(a_capture_flushes_thread_caches))
        thread_caches_flush();
    struct capture *capture = capture_add_unlocking(stream);
    lock_release();
    return capture;
}

/* Returns the closed context, or NULL if there is none. */
static struct context *close_handle_unlocking(CUcontext handle)
{
    struct context *context = context_find_unlocking(handle);
    if (context)
        close_unlocking(context);
    return context;
}

/* The same, while the driver still has the context, so that its blocks can be checked. */
static struct context *close_and_check_unlocking(CUcontext handle)
{
    struct context *context = close_handle_unlocking(handle);
    /* The exit has looked already. */
    if (context && !exit_has_begun())
        check_context_unlocking(context);
    return context;
}

/* Follows the driver's call, for a closed context or NULL. */
static void tear_down_or_reopen_unlocking(struct context *context, bool gone)
{
    if (context && gone && RULE(teardown_drops_the_blocks))
        tear_down_unlocking(context);
    else if (context)
        context_reopen(context);
}

CUresult heap_destroy_context(CUcontext handle, teardown_call *real)
{
    lock_begin_claim();
    lock_take();
    struct context *context = close_and_check_unlocking(handle);
    lock_release();

    /* cuCtxDetach may leave the context alive, and then it is still current. */
    CUresult result = real((uintptr_t)handle);
    struct current current;
    bool gone =
        result == CUDA_SUCCESS &&
        (driver_current(&current) == CUDA_ERROR_CONTEXT_IS_DESTROYED || current.handle != handle);

    lock_take();
    tear_down_or_reopen_unlocking(context, gone);
    lock_release();
    lock_end_claim();
    return result;
}

static CUresult end_primary(int ordinal, bool is_release, teardown_call *real, uintptr_t argument)
{
    lock_take();
    struct device *device = device_claim_primary_unlocking(ordinal);
    CUcontext handle = device ? device->primary : NULL;
    /* Libraries release all the time. Only the last release may wait for other threads. */
    bool others_retain = is_release && device && device->primary_retains > 1;
    struct context *context = others_retain ? NULL : close_and_check_unlocking(handle);
    lock_release();

    CUresult result = real(argument);
    bool survives =
        is_release && RULE(only_the_last_release_tears_down) && driver_primary_is_active(ordinal);
    bool gone = result == CUDA_SUCCESS && !survives;

    lock_take();
    if (is_release && device && result == CUDA_SUCCESS)
        device_count_release(device);
    /* The count is too high if a release has bypassed the hooks. */
    tear_down_or_reopen_unlocking(gone && others_retain ? close_handle_unlocking(handle) : context,
                                  gone);
    /* Measured: the stream-ordered pool outlives the context, with all that it has kept. */
    if (gone && device && !exit_has_begun()) {
        async_pool_flush_unlocking(device);
        graph_memory_read_unlocking();
    }
    device_unclaim_primary(device);
    lock_release();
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

/* To destroy a green context releases the primary one. Its memory belongs to the primary context
 * and outlives it, so its record stays, without a handle. The handle goes first, since the driver
 * may give it to another thread as soon as its call is over. */
CUresult heap_destroy_green(CUcontext handle, teardown_call *real)
{
    lock_take();
    struct context *green = context_find_unlocking(handle);
    int ordinal = green ? green->device->ordinal : NO_DEVICE;
    CUcontext stand_in = green ? context_drop_handle(green) : NULL;
    lock_release();

    CUresult result = end_primary(ordinal, true, real, (uintptr_t)handle);
    lock_take();
    green = stand_in && result != CUDA_SUCCESS ? context_with_handle(stand_in) : NULL;
    if (green)
        context_restore_handle(green, handle);
    lock_release();
    return result;
}
