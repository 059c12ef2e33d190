/* The program's own stream-ordered pool, which keeps its memory under cupool. */
#include "parity/scenario.h"

static CUmemoryPool use_default_pool(size_t size)
{
    CUmemoryPool pool;
    CUdeviceptr block;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuMemAllocAsync(&block, size, NULL) || cuMemFreeAsync(block, NULL) || cuCtxSynchronize());
    return pool;
}

static cuuint64_t threshold_of(CUmemoryPool pool)
{
    cuuint64_t threshold;
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    return threshold;
}

SCENARIO(the_async_pool_shows_the_programs_threshold)
{
    use_device(0);
    CUmemoryPool pool = use_default_pool(MIB);
    SHOW(threshold_of(pool));
    MUST(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){12345}));
    SHOW(threshold_of(use_default_pool(GIB)));
}

static void show_free_memory(void)
{
    SHOW(free_memory() > total_memory() - GIB);
}

SCENARIO(what_the_async_pool_keeps_counts_as_free)
{
    use_device(0);
    use_default_pool(GIB);
    show_free_memory();
}

SCENARIO(what_the_async_pool_keeps_counts_as_free_at_exit)
{
    use_device(0);
    MUST(atexit(show_free_memory));
    use_default_pool(GIB);
}

/* Run with no headroom. */
SCENARIO(what_the_async_pool_keeps_goes_to_other_calls)
{
    use_device(0);
    size_t most = round_up(total_memory() / 5 * 3, 2 * MIB);
    use_default_pool(most);
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    MUST(cuMemCreate(&handle, most, &properties, 0) || cuMemRelease(handle));
    use_default_pool(most);
    SHOW(cuMemAlloc(&(CUdeviceptr){0}, most));
}

/* Run with a short decay. */
SCENARIO(the_async_pool_decays_and_disturbs_no_capture)
{
    use_device(0);
    CUmemoryPool pool = use_default_pool(GIB);
    CUstream stream = new_stream();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SHOW(cuMemAllocAsync(&(CUdeviceptr){0}, MIB, stream));
    sleep_for(SECOND);
    CUgraph graph;
    MUST(cuStreamEndCapture(stream, &graph) || cuGraphDestroy(graph));
    cuuint64_t reserved;
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
    SHOW(reserved);
}
