/* Limits, a full card, and memory that goes without cupool seeing it. */
#include "preload/fresh_process.h"
#include "support/glibc_dlsym.h"

static void start_with_limit(enum kind kind, const char *limit)
{
    start_with(kind == KIND_DEVICE ? "CUPOOL_DEVICE_LIMIT" : "CUPOOL_PINNED_LIMIT", limit);
}

static void assert_out_of_memory(enum kind kind, size_t size)
{
    CUdeviceptr address = 1;
    assert_int_equal(try_allocate(kind, size, &address), CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(address, 0);
}

static void live_blocks_can_fill_a_limit(enum kind kind)
{
    start_with_limit(kind, "100M");
    for (int i = 0; i < 33; i++)
        allocate(kind, 3 * MIB);
    assert_out_of_memory(kind, 3 * MIB);
    assert_in_range(reserved(kind), 99 * MIB, 100 * MIB);
}

static void a_limit_below_one_chunk_works(enum kind kind)
{
    start_with_limit(kind, "64K");
    for (int i = 0; i < 16; i++)
        allocate(kind, 4 * KIB);
    assert_out_of_memory(kind, 1);
}

static void idle_blocks_make_way_under_a_limit(enum kind kind)
{
    ask_for_no_evidence();
    start_with_limit(kind, "100M");
    warm(kind, 8 * MIB);
    warm(kind, 40 * MIB);
    warm(kind, 90 * MIB);
    assert_int_equal(reserved(kind), 98 * MIB);
    allocate(kind, 100 * MIB);
    assert_int_equal(reserved(kind), 100 * MIB);
}

static void a_limit_holds_with_pooling_off(enum kind kind)
{
    setenv("CUPOOL_POOLS", "none", 1);
    start_with_limit(kind, "10M");
    allocate(kind, 6 * MIB);
    assert_out_of_memory(kind, 6 * MIB);
}

static void a_limit_spans_contexts_but_not_devices(enum kind kind)
{
    ask_for_no_evidence();
    setenv("SIM_DEVICES", "2", 1);
    start_with_limit(kind, "100M");
    allocate(kind, 30 * MIB);
    warm(kind, 60 * MIB);
    MUST(create_context(&(CUcontext){0}, 0, 0));
    allocate(kind, 60 * MIB);
    assert_out_of_memory(kind, 60 * MIB);
    use_device(1);
    assert_int_equal(try_allocate(kind, 60 * MIB, &(CUdeviceptr){0}),
                     kind == KIND_DEVICE ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

static void free_memory_is_what_the_limit_leaves(enum kind kind)
{
    ask_for_no_evidence();
    start_with_limit(kind, "100M");
    allocate(kind, 30 * MIB);
    warm(kind, 40 * MIB);
    assert_int_equal(free_memory(), 70 * MIB);
}

static void an_empty_initial_slab_makes_way_under_a_limit(enum kind kind)
{
    setenv("CUPOOL_PINNED_INITIAL", "64M", 1);
    start_with_limit(kind, "100M");
    warm(kind, 1);
    allocate(kind, 80 * MIB);
    assert_int_equal(reserved(kind), 80 * MIB);
}

static void a_full_card_flushes_and_retries_at_the_exact_size(enum kind kind)
{
    setenv("CUPOOL_SLACK", "50%", 1);
    start_with("CUPOOL_HEADROOM", "0");
    size_t all = free_memory();
    warm(kind, 64 * MIB);
    allocate(kind, all);
    assert_int_equal(reserved(kind), all);
    assert_out_of_memory(kind, 1);
}

static void frees_leave_the_headroom_free(enum kind kind)
{
    ask_for_no_evidence();
    start_with("CUPOOL_HEADROOM", "1G");
    CUdeviceptr blocks[31];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(kind, 256 * MIB);
    size_t all = free_memory() + reserved(kind);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        MUST(try_free(kind, blocks[i]));
    assert_in_range(all - reserved(kind), GIB, 2 * GIB);
}

static void pooling_resumes_when_a_shortage_ends(enum kind kind)
{
    use_device(0);
    CUdeviceptr ballast;
    MUST(cuMemAllocAsync(&ballast, free_memory() - 16 * MIB, NULL));
    warm(kind, 4096);
    while (reserved(kind) > (kind == KIND_DEVICE ? total_memory() - 80 * MIB : 0))
        sleep_for(10 * MILLISECOND);
    MUST(cuMemFreeAsync(ballast, NULL));

    /* Frees alone would need 100,000 rounds to pay off the shortage. */
    int round = 0;
    for (; reserved(kind) == 0 && round < 1000; round++) {
        sleep_for(10 * MILLISECOND);
        warm(kind, 4096);
    }
    assert_true(round < 1000);
}

static void an_integrated_gpu_goes_by_what_the_host_has_available(enum kind kind)
{
    setenv("SIM_INTEGRATED", "1", 1);
    start_with("CUPOOL_HEADROOM", "100M");
    MUST(cuMemAllocAsync(&(CUdeviceptr){0}, free_memory() - 64 * MIB, NULL));
    size_t before = misses();
    for (int i = 0; i < 10; i++)
        warm(kind, 16 * MIB);
    assert_int_equal(misses() - before, 1);
}

static void small_survivors_keep_no_more_than_the_slack(enum kind kind)
{
    start_with("CUPOOL_SLACK", "100M");
    CUdeviceptr large[8];
    for (size_t i = 0; i < LENGTH(large); i++) {
        large[i] = allocate(kind, 65 * MIB);
        allocate(kind, 6 * MIB);
    }
    for (size_t i = 0; i < LENGTH(large); i++)
        MUST(try_free(kind, large[i]));
    assert_out_of_memory(kind, 2 * TIB);
    assert_in_range(reserved(kind), 48 * MIB, 148 * MIB);
}

static void a_reset_past_the_hooks_is_noticed(enum kind kind)
{
    /* A tick would push the dead context, at which the simulated driver aborts. */
    ask_for_no_thread();
    use_device(0);
    warm(kind, 4096);
    CUresult (*reset)(CUdevice) = unhooked("cuDevicePrimaryCtxReset_v2");
    MUST(reset(0));
    use_device(0);
    paint(allocate(kind, 4096), 1, 4096);
    assert_int_equal(misses(), 2);
}

static void a_free_past_the_hooks_is_noticed_when_the_address_returns(enum kind kind)
{
    use_device(0);
    CUdeviceptr lost = allocate(kind, 64 * MIB);
    CUresult (*real_free)(CUdeviceptr) = unhooked("cuMemFree_v2");
    MUST(real_free(lost));
    assert_int_equal(allocate(kind, 4 * MIB), lost);
    MUST(try_free(kind, lost));
    paint(allocate(kind, 64 * MIB), 1, 64 * MIB);
}

static void a_failed_context_on_another_device_does_not_stop_decay(enum kind kind)
{
    setenv("SIM_DEVICES", "2", 1);
    start_with("CUPOOL_DECAY", "200ms");
    warm(kind, 4 * MIB);
    use_device(1);
    CUmodule module;
    CUfunction fault;
    MUST(cuModuleLoadData(&module, ""));
    MUST(cuModuleGetFunction(&fault, module, "fault"));
    MUST(cuLaunchKernel(fault, 1, 2, 3, 4, 5, 6, 8, NULL, (void *[]){NULL}, NULL));
    MUST(cuModuleUnload(module));
    for (int i = 0; i < 1000 && reserved(kind) > 0; i++)
        sleep_for(10 * MILLISECOND);
    assert_int_equal(reserved(kind), 0);
}

#define FOR_LIMITED_KINDS(body) FOR_KIND(body, DEVICE), FOR_KIND(body, PINNED)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_LIMITED_KINDS(live_blocks_can_fill_a_limit),
        FOR_LIMITED_KINDS(a_limit_below_one_chunk_works),
        FOR_LIMITED_KINDS(idle_blocks_make_way_under_a_limit),
        FOR_LIMITED_KINDS(a_limit_holds_with_pooling_off),
        FOR_LIMITED_KINDS(a_limit_spans_contexts_but_not_devices),
        FOR_KIND(free_memory_is_what_the_limit_leaves, DEVICE),
        FOR_KIND(an_empty_initial_slab_makes_way_under_a_limit, PINNED),
        FOR_KIND(a_full_card_flushes_and_retries_at_the_exact_size, DEVICE),
        FOR_KIND(frees_leave_the_headroom_free, DEVICE),
        FOR_KIND(pooling_resumes_when_a_shortage_ends, DEVICE),
        FOR_KIND(pooling_resumes_when_a_shortage_ends, MANAGED),
        FOR_KIND(an_integrated_gpu_goes_by_what_the_host_has_available, DEVICE),
        FOR_KIND(small_survivors_keep_no_more_than_the_slack, PINNED),
        FOR_KIND(a_failed_context_on_another_device_does_not_stop_decay, PINNED),
        FOR_EVERY_KIND(a_reset_past_the_hooks_is_noticed),
        FOR_KIND(a_free_past_the_hooks_is_noticed_when_the_address_returns, DEVICE),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
