/* The hooks of stream-ordered allocation, which stays the driver's. */
#include "api/callbacks.h"
#include "driver/context.h"
#include "external/async_blocks.h"
#include "external/async_fill.h"
#include "external/async_settings.h"
#include "heap/heap.h"
#include "heap/retry.h"
#include "hook/call_time.h"
#include "hook/watch.h"

/* Names the stream that NULL means to a call, or to its per-thread twin. */
static CUstream or_legacy(CUstream stream)
{
    return stream ? stream : CU_STREAM_LEGACY;
}

static CUstream or_per_thread(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static CUresult count(CUresult result, const CUdeviceptr *out, size_t size, CUmemoryPool pool,
                      CUstream stream)
{
    if (in_callback)
        return result;
    heap_watch_exit();
    /* Measured: a call that names no pool always gets device memory. */
    enum kind kind = pool ? async_settings_kind(pool) : KIND_ASYNC;
    if (result != CUDA_SUCCESS) {
        /* It writes the message, if the program doesn't recover. */
        heap_start_scavenger();
        heap_note_failure(kind, size, result);
    }
    if (!out || size == 0)
        return heap_count_bypass(kind, BYPASS_ARGUMENTS, result);
    if (result != CUDA_SUCCESS)
        return heap_count_bypass(kind, BYPASS_NONE, result);
    /* The first allocation is always a new peak. */
    if (async_blocks_add(kind, *out, size, pool, stream))
        heap_start_scavenger();
    async_fill(kind, *out, size, stream);
    return result;
}

HOOK(cuMemAllocAsync, (CUdeviceptr * out, size_t size, CUstream stream), (out, size, stream))
{
    return TIMED(
        count(WITH_IDLE_MEMORY(real(out, size, stream)), out, size, NULL, or_legacy(stream)));
}

HOOK(cuMemAllocAsync_ptsz, (CUdeviceptr * out, size_t size, CUstream stream), (out, size, stream))
{
    return TIMED(
        count(WITH_IDLE_MEMORY(real(out, size, stream)), out, size, NULL, or_per_thread(stream)));
}

HOOK(cuMemAllocFromPoolAsync, (CUdeviceptr * out, size_t size, CUmemoryPool pool, CUstream stream),
     (out, size, pool, stream))
{
    return TIMED(
        count(WITH_IDLE_MEMORY(real(out, size, pool, stream)), out, size, pool, or_legacy(stream)));
}

HOOK(cuMemAllocFromPoolAsync_ptsz,
     (CUdeviceptr * out, size_t size, CUmemoryPool pool, CUstream stream),
     (out, size, pool, stream))
{
    return TIMED(count(WITH_IDLE_MEMORY(real(out, size, pool, stream)), out, size, pool,
                       or_per_thread(stream)));
}

HOOK_FREE(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), (address, stream))
{
    return TIMED(heap_free_async(address, or_legacy(stream), real));
}

HOOK_FREE(cuMemFreeAsync_ptsz, (CUdeviceptr address, CUstream stream), (address, stream))
{
    return TIMED(heap_free_async(address, or_per_thread(stream), real));
}

HOOK(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
     (pool, attribute, value))
{
    return async_settings_set(pool, attribute, value, real);
}

HOOK(cuMemPoolGetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
     (pool, attribute, value))
{
    return async_settings_get(pool, attribute, value, real);
}

HOOK(cuMemPoolCreate, (CUmemoryPool * out, const CUmemPoolProps *properties), (out, properties))
{
    CUresult result = TIMED(WATCHED(HOOK_cuMemPoolCreate, WITH_IDLE_MEMORY(real(out, properties))));
    if (result == CUDA_SUCCESS)
        async_settings_note_created(*out, properties);
    return result;
}

HOOK(cuMemPoolDestroy, (CUmemoryPool pool), (pool))
{
    return driver_refuses_this_thread() ? real(pool) : TIMED(async_settings_destroy(pool, real));
}

typedef CUresult pool_query(CUmemoryPool *out, CUmemLocation *location, CUmemAllocationType type);

static CUresult find_pool(enum hook hook, pool_query *real, CUmemoryPool *out,
                          CUmemLocation *location, CUmemAllocationType type)
{
    CUresult result = WATCHED(hook, WITH_IDLE_MEMORY(real(out, location, type)));
    if (result == CUDA_SUCCESS)
        async_settings_note_kind(*out, async_kind_for(type, location));
    return result;
}

HOOK(cuMemGetDefaultMemPool,
     (CUmemoryPool * out, CUmemLocation *location, CUmemAllocationType type), (out, location, type))
{
    return find_pool(HOOK_cuMemGetDefaultMemPool, real, out, location, type);
}

HOOK(cuMemGetMemPool, (CUmemoryPool * out, CUmemLocation *location, CUmemAllocationType type),
     (out, location, type))
{
    return find_pool(HOOK_cuMemGetMemPool, real, out, location, type);
}
