/* CUPOOL_SPLIT=on: device blocks from slabs that grow, merge and go back. */
#include "preload/fresh_process.h"

static void start_splitting(void)
{
    start_with("CUPOOL_SPLIT", "on");
}

static void freed_neighbours_merge(enum kind kind)
{
    start_splitting();
    warm(kind, 48 * MIB);
    CUdeviceptr parts[3];
    for (size_t i = 0; i < LENGTH(parts); i++)
        parts[i] = allocate(kind, 16 * MIB);
    MUST(try_free(kind, parts[0]) || try_free(kind, parts[1]));
    assert_int_equal(allocate(kind, 32 * MIB), parts[0]);
    assert_int_equal(misses(), 1);
}

static void slabs_grow_with_the_pool(enum kind kind)
{
    start_splitting();
    for (int i = 0; i < 1000; i++)
        allocate(kind, MIB);
    assert_in_range(misses(), 1, 40);
    assert_in_range(reserved(kind), 1000 * MIB, 1252 * MIB);
}

static void a_new_slab_holds_whole_requests(enum kind kind)
{
    setenv("SIM_MEMORY_MIB", "49152", 1);
    start_splitting();
    for (int i = 0; i < 60; i++) {
        allocate(kind, 64 * MIB);
        assert_int_equal(reserved(kind) % (64 * MIB), 0);
    }
    assert_in_range(misses(), 1, 30);
}

/* Leaves a slab of 1 GiB that is mostly a gap. */
static void start_with_a_gap(enum kind kind)
{
    start_splitting();
    warm(kind, GIB);
    warm(kind, GIB);
    allocate(kind, 128 * MIB);
}

static void gaps_in_one_slab_do_not_evict_another(enum kind kind)
{
    start_with_a_gap(kind);
    warm(kind, GIB);
    size_t before = misses();
    for (int i = 0; i < 10; i++)
        warm(kind, GIB);
    assert_in_range(misses() - before, 0, 1);
}

static void gaps_make_no_deferred_free_wait(enum kind kind)
{
    setenv("CUPOOL_FREE", "deferred", 1);
    setenv("CUPOOL_DEFER_LIMIT", "1G", 1);
    start_with_a_gap(kind);
    allocate(kind, GIB);
    warm(kind, 4 * KIB);
    /* This leaves the small block's slab idle, so that there is something to evict. */
    MUST(cuCtxSynchronize());
    free_memory();
    size_t before = sim_usage().synchronizations;
    for (int i = 0; i < 5; i++)
        warm(kind, 128 * MIB);
    assert_int_equal(sim_usage().synchronizations, before);
}

static void gaps_do_not_evict_the_slab_of_small_blocks(enum kind kind)
{
    start_with_a_gap(kind);
    allocate(kind, GIB);
    size_t before = misses();
    for (size_t i = 1; i <= 10; i++)
        warm(kind, i * KIB);
    assert_int_equal(misses() - before, 1);
}

static void a_slab_that_doubled_is_not_evicted_for_its_size(enum kind kind)
{
    start_splitting();
    for (int i = 0; i < 20; i++) {
        warm(kind, 1000 * MIB);
        warm(kind, 1100 * MIB);
    }
    assert_in_range(misses(), 2, 4);
}

static void a_growing_buffer_gets_slabs_that_double(enum kind kind)
{
    start_splitting();
    for (size_t size = 2 * MIB; size <= 32 * MIB; size += MIB)
        warm(kind, size);
    assert_int_equal(misses(), 5);
    assert_in_range(reserved(kind), 32 * MIB, 64 * MIB);
}

static void a_slab_that_was_needed_once_goes_back_in_the_free(enum kind kind)
{
    start_splitting();
    warm(kind, GIB);
    assert_int_equal(reserved(kind), 0);
    for (int i = 0; i < 10; i++)
        warm(kind, GIB);
    assert_int_equal(misses(), 2);
}

static void an_empty_slab_decays(enum kind kind)
{
    start_splitting();
    for (int i = 0; i < 3; i++)
        warm(kind, GIB);
    for (int i = 0; i < 1000 && reserved(kind) > 0; i++)
        sleep_for(10 * MILLISECOND);
    assert_int_equal(reserved(kind), 0);
}

static void a_small_block_keeps_no_large_slab(enum kind kind)
{
    ask_for_no_evidence();
    start_splitting();
    warm(kind, GIB);
    CUdeviceptr large = allocate(kind, 512 * MIB);
    allocate(kind, 100);
    MUST(try_free(kind, large));
    assert_int_equal(try_allocate(kind, total_memory() - 512 * MIB, &large), CUDA_SUCCESS);
}

static void at_the_limit_a_small_block_may_go_among_the_large(enum kind kind)
{
    setenv("CUPOOL_DEVICE_LIMIT", "32M", 1);
    start_splitting();
    warm(kind, 32 * MIB);
    allocate(kind, 16 * MIB);
    allocate(kind, 100);
    assert_int_equal(reserved(kind), 32 * MIB);
}

static void a_slab_leaves_others_half_of_the_room(enum kind kind)
{
    start_splitting();
    allocate(kind, total_memory() / 10 * 8);
    size_t before = free_memory();
    allocate(kind, 2 * MIB);
    assert_in_range(before - free_memory(), 2 * MIB, before / 2);
}

static void exports_do_not_use_up_slabs(enum kind kind)
{
    start_splitting();
    allocate(kind, 4 * MIB);
    for (int i = 0; i < 100; i++) {
        CUdeviceptr block = allocate(kind, 4 * MIB);
        MUST(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
        MUST(try_free(kind, block));
    }
    assert_int_equal(misses(), 2);
}

static void blocks_that_are_freed_on_a_stream_are_reused_once_it_is_done(enum kind kind)
{
    ask_for_no_thread();
    start_splitting();
    CUstream stream = new_stream();
    for (int i = 0; i < 200; i++) {
        CUdeviceptr block = allocate(kind, 4 * MIB);
        MUST(cuMemsetD8Async(block, 1, 1, stream) || cuMemFreeAsync(block, stream));
        MUST(cuStreamSynchronize(stream));
    }
    assert_in_range(reserved(kind), 4 * MIB, 16 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_KIND(freed_neighbours_merge, DEVICE),
        FOR_KIND(slabs_grow_with_the_pool, DEVICE),
        FOR_KIND(a_new_slab_holds_whole_requests, DEVICE),
        FOR_KIND(gaps_in_one_slab_do_not_evict_another, DEVICE),
        FOR_KIND(gaps_make_no_deferred_free_wait, DEVICE),
        FOR_KIND(gaps_do_not_evict_the_slab_of_small_blocks, DEVICE),
        FOR_KIND(a_slab_that_doubled_is_not_evicted_for_its_size, DEVICE),
        FOR_KIND(a_growing_buffer_gets_slabs_that_double, DEVICE),
        FOR_KIND(a_slab_that_was_needed_once_goes_back_in_the_free, DEVICE),
        FOR_KIND(an_empty_slab_decays, DEVICE),
        FOR_KIND(a_small_block_keeps_no_large_slab, DEVICE),
        FOR_KIND(at_the_limit_a_small_block_may_go_among_the_large, DEVICE),
        FOR_KIND(a_slab_leaves_others_half_of_the_room, DEVICE),
        FOR_KIND(blocks_that_are_freed_on_a_stream_are_reused_once_it_is_done, DEVICE),
        FOR_KIND(exports_do_not_use_up_slabs, DEVICE),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
