/* The simulated stream-ordered pools: each device's default one, and those that a program creates.
 * A pool keeps freed memory until a synchronization finds it above the release threshold. */
#include "sim/sim.h"

struct CUmemPoolHandle_st {
    size_t used, kept, highest;
    cuuint64_t threshold;
    int device; /* of a created pool */
    bool created;
    bool refuses[3]; /* the reuse policies */
};

/* The default pools come first. A mapping's flags are the index of its pool. */
enum { MAX_POOLS = 32 };
static struct CUmemPoolHandle_st pools[MAX_POOLS];

static int device_of(CUmemoryPool pool)
{
    return pool->created ? pool->device : (int)(pool - pools);
}

static void trim(CUmemoryPool pool, size_t bytes_to_keep)
{
    size_t released = smaller(pool->kept, excess(pool->used + pool->kept, bytes_to_keep));
    if (released > 0)
        card_give(device_of(pool), released);
    pool->kept -= released;
}

void pool_synchronized(int device)
{
    for (CUmemoryPool pool = pools; pool < pools + MAX_POOLS; pool++)
        if (device_of(pool) == device)
            trim(pool, pool->threshold);
}

void pool_release(struct allocation *allocation)
{
    CUmemoryPool pool = &pools[allocation->mapping->flags];
    size_t size = allocation->size;
    card_release(allocation);
    pool->used -= smaller(size, pool->used);
    pool->kept += card_take(device_of(pool), size) == CUDA_SUCCESS ? size : 0;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *out, size_t size, CUmemoryPool pool, CUstream stream)
{
    ENTER(NEED_CONTEXT);
    REQUIRE(out);
    pool = pool ? pool : &pools[sim_current()->device];
    uintptr_t address = 0;
    if (stream_named(stream)->capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        address = graph_add_allocation(stream_named(stream)->graph, device_of(pool), size);
    } else if (size > 0) {
        trim(pool, excess(pool->used + pool->kept, size));
        TRY(card_allocate(KIND_ASYNC, (unsigned)(pool - pools), size, &address));
        pool->used += size;
        pool->highest = larger(pool->highest, pool->used + pool->kept);
    }
    *out = address;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *out, size_t size, CUstream stream)
{
    return cuMemAllocFromPoolAsync(out, size, NULL, stream);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER(NEED_INIT);
    for (*pool = pools + MAX_DEVICES; (*pool)->created;)
        if (++*pool == pools + MAX_POOLS)
            sim_die("too many stream-ordered pools are alive");
    **pool = (struct CUmemPoolHandle_st){.created = true, .device = properties->location.id};
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER(NEED_INIT);
    REQUIRE(pool->created);
    trim(pool, 0);
    pool->created = pool->used > 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER(NEED_INIT);
    *pool = &pools[device];
    return CUDA_SUCCESS;
}

/* Here, every pool's memory is on the card. */
CUresult get_default_pool(CUmemoryPool *pool) __asm__("cuMemGetDefaultMemPool");
CUresult get_default_pool(CUmemoryPool *pool)
{
    return cuMemPoolCreate(pool, &(CUmemPoolProps){0});
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes_to_keep)
{
    ENTER(NEED_INIT);
    TRY(capture_forbid_unsafe_call());
    trim(pool, bytes_to_keep);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER(NEED_INIT);
    TRY(capture_forbid_unsafe_call());
    REQUIRE(attribute <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->threshold = *(cuuint64_t *)value;
    else
        pool->refuses[attribute - 1] = !*(int *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER(NEED_INIT);
    TRY(capture_forbid_unsafe_call());
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(int *)value = !pool->refuses[attribute - 1];
    else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(cuuint64_t *)value = pool->threshold;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        *(cuuint64_t *)value = pool->used + pool->kept;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        *(cuuint64_t *)value = pool->highest;
    else
        *(cuuint64_t *)value = pool->used;
    return CUDA_SUCCESS;
}
