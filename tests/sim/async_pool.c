/* The simulated default pool of each device. It keeps freed memory until a synchronization finds it
 * above the release threshold. */
#include "sim/sim.h"

struct CUmemPoolHandle_st {
    size_t used, kept, highest;
    cuuint64_t threshold;
    bool refuses[3]; /* the reuse policies */
};

static struct CUmemPoolHandle_st pools[MAX_DEVICES];

static void trim(CUmemoryPool pool, size_t bytes_to_keep)
{
    size_t released = smaller(pool->kept, excess(pool->used + pool->kept, bytes_to_keep));
    card_give((int)(pool - pools), released);
    pool->kept -= released;
}

void pool_synchronized(int device)
{
    trim(&pools[device], pools[device].threshold);
}

void pool_take_back(int device, size_t size)
{
    CUmemoryPool pool = &pools[device];
    pool->used -= smaller(size, pool->used);
    pool->kept += card_take(device, size) == CUDA_SUCCESS ? size : 0;
}

CUresult cuMemAllocAsync(CUdeviceptr *out, size_t size, CUstream stream)
{
    ENTER(NEED_CONTEXT);
    REQUIRE(out);
    uintptr_t address = 0;
    if (stream_named(stream)->capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        address = CHUNK;
    } else if (size > 0) {
        CUmemoryPool pool = &pools[sim_current()->device];
        trim(pool, excess(pool->used + pool->kept, size));
        TRY(card_allocate(KIND_ASYNC, 0, size, &address));
        pool->used += size;
        pool->highest = larger(pool->highest, pool->used + pool->kept);
    }
    *out = address;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER(NEED_INIT);
    *pool = &pools[device];
    return CUDA_SUCCESS;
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
