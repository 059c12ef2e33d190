/* A card that is nearly full: the cache and the rounding must cost the program nothing. */
#include "parity/kernels.h"
#include "parity/scenario.h"
#include "support/random.h"

/* Allocates the whole card and frees it, which with no headroom leaves it all idle. */
static void fill_the_cache(void)
{
    CUdeviceptr blocks[512];
    size_t count = 0;
    for (size_t size = 16 * GIB; size >= 2 * MIB; size /= 2)
        while (count < LENGTH(blocks) && cuMemAlloc(&blocks[count], size) == CUDA_SUCCESS)
            count++;
    while (count > 0)
        MUST(cuMemFree(blocks[--count]));
}

SCENARIO(idle_memory_counts_as_free)
{
    use_device(0);
    size_t before = free_memory();
    fill_the_cache();
    /* The driver's own reserves move a little when the card fills. */
    size_t margin = total_memory() / 200;
    SHOW(free_memory() + margin > before && free_memory() < before + margin);
    SHOW(try_allocate(KIND_DEVICE, free_memory() - 32 * MIB, &(CUdeviceptr){0}));
}

SCENARIO(idle_managed_memory_counts_as_free)
{
    use_device(0);
    paint(allocate(KIND_MANAGED, 4096), 1, 4096);
    size_t before = free_memory();
    CUdeviceptr block = allocate_reused(KIND_MANAGED, 256 * MIB);
    paint(block, 1, 256 * MIB);
    MUST(cuMemFree(block));
    SHOW(free_memory() + 64 * MIB > before);
}

SCENARIO(every_call_gets_idle_memory_back)
{
    CUcontext primary = use_device(0);
    CUfunction deep = load_kernel("deep");

    fill_the_cache();
    SHOW(cuStreamSynchronize(CU_STREAM_PER_THREAD));

    /* One size, again and again, ends up in the thread cache. */
    CUdeviceptr block;
    size_t half = free_memory() / (4 * MIB) * (2 * MIB);
    warm(KIND_DEVICE, half + half / 4);
    SHOW(cuMemAllocAsync(&block, half, NULL));
    MUST(cuMemFreeAsync(block, NULL));
    MUST(cuCtxSynchronize());

    fill_the_cache();
    SHOW(cuMemAllocAsync(&block, GIB, NULL));
    MUST(cuMemFreeAsync(block, NULL));
    MUST(cuCtxSynchronize());

    fill_the_cache();
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    SHOW(cuMemCreate(&handle, GIB, &properties, 0));
    MUST(cuMemRelease(handle));

    fill_the_cache();
    CUarray array;
    SHOW(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){8192, 8192, CU_AD_FORMAT_FLOAT, 1}));
    MUST(cuArrayDestroy(array));

    fill_the_cache();
    CUmodule module;
    SHOW(cuModuleLoadData(&module, LARGE_MODULE));
    MUST(cuModuleUnload(module));

    fill_the_cache();
    CUcontext context;
    SHOW(create_context(&context, 0, 0));
    MUST(cuCtxSetCurrent(primary));
    fill_the_cache();
    MUST(cuCtxSetCurrent(context));
    SHOW(cuMemAlloc(&block, GIB));
    MUST(cuCtxDestroy(context));
    MUST(cuCtxSetCurrent(primary));

    fill_the_cache();
    SHOW(launch(deep, 0));
    SHOW(cuCtxSynchronize());
}

/* The simulated driver has no async pools. */
#pragma weak cuDeviceGetDefaultMemPool
#pragma weak cuMemPoolSetAttribute

SCENARIO(an_idle_async_pool_yields)
{
    use_device(0);
    CUmemoryPool pool;
    CUdeviceptr block;
    size_t most = total_memory() / 3 * 2;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    MUST(cuMemAllocAsync(&block, most, NULL));
    MUST(cuMemFreeAsync(block, NULL));
    MUST(cuCtxSynchronize());
    SHOW(cuMemAlloc(&block, most));
}

/* Whether blocks of one size fill `room` as they do on the bare driver, less 1% of the card. */
static bool fills(size_t room, size_t size, size_t footprint)
{
    size_t wanted = (room - total_memory() / 100) / footprint;
    CUdeviceptr *blocks = calloc(wanted, sizeof *blocks);
    size_t count = 0;
    while (count < wanted && cuMemAlloc(&blocks[count], size) == CUDA_SUCCESS)
        count++;
    bool filled = count == wanted;
    while (count > 0)
        MUST(cuMemFree(blocks[--count]));
    free(blocks);
    return filled;
}

SCENARIO(a_program_that_nearly_fills_the_card_fits)
{
    use_device(0);
    size_t room = free_memory() - 16 * MIB;
    SHOW(fills(room, GIB + 1, GIB + 2 * MIB));
    SHOW(fills(room, 64 * MIB + 1, 66 * MIB));

    /* Small blocks take long enough on a part of the card. */
    size_t ballast = (room - total_memory() / 12) / (2 * MIB) * (2 * MIB);
    allocate(KIND_DEVICE, ballast);
    SHOW(fills(room - ballast, 680 * KIB, 2 * MIB / 3 + 1));
    SHOW(fills(room - ballast, MIB + 1, 2 * MIB));
    SHOW(fills(room - ballast, 257 * KIB, 2 * MIB / 7 + 1));
}

/* The driver packs the survivors. Idle blocks lie all over the card, and would spread them out. */
SCENARIO(small_survivors_do_not_fragment_the_card)
{
    use_device(0);
    enum { SIZE = 128 * KIB };
    size_t before = free_memory();
    size_t count = total_memory() / 25 / SIZE;
    CUdeviceptr *blocks = calloc(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = allocate(KIND_DEVICE, SIZE);
    struct random random = random_from(1);
    for (size_t left = count; left > 0; left--) {
        size_t i = random_below(&random, left);
        MUST(cuMemFree(blocks[i]));
        blocks[i] = blocks[left - 1];
    }
    for (size_t i = 0; i < count / 8; i++)
        allocate(KIND_DEVICE, SIZE);
    size_t rest = before - count / 8 * SIZE - total_memory() / 100 - 8 * MIB;
    SHOW(try_allocate(KIND_DEVICE, rest, blocks));
    free(blocks);
}

/* Three blocks leave 128 KiB of their chunk, where the driver would put the survivors. */
SCENARIO(gaps_between_idle_blocks_do_not_fragment_the_card)
{
    use_device(0);
    size_t before = free_memory();
    size_t chunks = total_memory() / 25 / (2 * MIB);
    MUST(!fills(chunks * 2 * MIB + total_memory() / 100, 640 * KIB, 2 * MIB / 3 + 1));
    for (size_t i = 0; i < chunks; i++)
        allocate(KIND_DEVICE, 100 * KIB);
    size_t rest = before - chunks * 103 * KIB - total_memory() / 100 - 8 * MIB;
    SHOW(try_allocate(KIND_DEVICE, rest, &(CUdeviceptr){0}));
}

SCENARIO(pinned_sizes_do_not_double)
{
    use_device(0);
    for (size_t size = 16 * MIB + 1; size < GIB; size = 4 * (size - 1) + 1) {
        size_t mapped;
        MUST(cuPointerGetAttribute(&mapped, ATTRIBUTE_MAPPING_SIZE, allocate(KIND_PINNED, size)));
        SHOW(mapped <= size + size / 8);
    }
}
