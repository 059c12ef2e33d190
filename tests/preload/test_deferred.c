/* CUPOOL_FREE=deferred. Simulated work runs only when someone waits for it, so these tests see
 * exactly how much of it a call has waited for. */
#include "preload/fresh_process.h"

static void start_deferred(const char *limit)
{
    ask_for_no_thread();
    setenv("CUPOOL_DEFER_LIMIT", limit, 1);
    start_with("CUPOOL_FREE", "deferred");
}

/* There are no barriers beside a second context. */
static void keep_to_events(void)
{
    CUcontext second;
    MUST(create_context(&second, 0, 0) || cuCtxPopCurrent(&second));
}

static void count_step(void *steps)
{
    ++*(int *)steps;
}

/* Allocates a block, gives the GPU work on it, and frees it. */
static CUdeviceptr step(enum kind kind, size_t size, CUstream stream, int *steps_done)
{
    CUdeviceptr block = allocate(kind, size);
    MUST(cuMemsetD8Async(block, 1, 1, stream) || cuLaunchHostFunc(stream, count_step, steps_done));
    MUST(try_free(kind, block));
    return block;
}

static void a_block_is_reused_only_once_the_work_is_done(enum kind kind)
{
    start_deferred("8M");
    int done = 0;
    CUdeviceptr first = step(kind, 8 * MIB, new_stream(), &done);
    assert_int_not_equal(allocate(kind, 8 * MIB), first);
    assert_int_equal(done, 0);
    assert_int_equal(try_free(kind, first), CUDA_ERROR_INVALID_VALUE);
    MUST(cuCtxSynchronize());
    assert_int_equal(allocate(kind, 8 * MIB), first);
}

static void past_the_limit_a_free_waits_for_the_oldest_alone(enum kind kind)
{
    start_deferred("24M");
    CUstream stream = new_stream();
    int done = 0;
    for (int submitted = 1; submitted <= 100; submitted++) {
        step(kind, 8 * MIB, stream, &done);
        assert_int_equal(done, submitted > 4 ? submitted - 4 : 0);
    }
    assert_int_equal(reserved(kind), 5 * (8 * MIB));
}

static void the_limit_holds_with_more_frees_than_events(enum kind kind)
{
    start_deferred("1M");
    CUstream stream = new_stream();
    int done = 0;
    for (int submitted = 1; submitted <= 1000; submitted++) {
        step(kind, 4 * KIB, stream, &done);
        assert_in_range(submitted - done, 0, 257);
    }
}

static void only_so_many_small_blocks_wait(enum kind kind)
{
    start_deferred("auto");
    keep_to_events();
    static CUdeviceptr blocks[20000];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(kind, 512);
    CUstream stream = new_stream();
    int done = 0;
    for (int submitted = 1; submitted <= (int)LENGTH(blocks); submitted++) {
        MUST(cuLaunchHostFunc(stream, count_step, &done) || try_free(kind, blocks[submitted - 1]));
        assert_in_range(submitted - done, submitted < 8192 ? submitted : 7000, 8192);
    }
}

static void with_one_stream_a_barrier_lets_one_block_serve_without_a_wait(enum kind kind)
{
    start_deferred("auto");
    CUstream stream = new_stream();
    int done = 0;
    for (int i = 0; i < 100; i++)
        step(kind, 8 * MIB, stream, &done);
    assert_int_equal(misses(), 1);
    assert_int_equal(done, 0);
}

/* After a launch, the next allocation could no longer put the barrier. */
static void a_large_free_puts_its_barrier_at_once(enum kind kind)
{
    start_deferred("auto");
    CUstream stream = new_stream();
    int done = 0;
    for (int i = 0; i < 100; i++) {
        step(kind, 16 * MIB, stream, &done);
        MUST(cuLaunchHostFunc(stream, count_step, &done));
    }
    assert_int_equal(misses(), 1);
    assert_int_equal(done, 0);
}

static void frees_share_a_barrier_up_to_a_sixteenth_of_the_peak(enum kind kind)
{
    start_deferred("auto");
    CUdeviceptr blocks[64];
    allocate(kind, GIB - LENGTH(blocks) * MIB * 4);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(kind, 4 * MIB);
    int done = 0;
    for (size_t i = 1; i <= 17; i++) {
        MUST(cuLaunchHostFunc(NULL, count_step, &done) || try_free(kind, blocks[i]));
        assert_int_equal(sim_usage().barriers, i == 17);
    }
}

static void there_is_no_barrier_for_several_streams_or_for_host_memory(enum kind kind)
{
    start_deferred("auto");
    CUstream streams[] = {new_stream(), new_stream()};
    int done = 0;
    for (int i = 0; i < 300; i++)
        step(kind, 8 * MIB, streams[kind == KIND_DEVICE ? i % 2 : 0], &done);
    /* Until its second step, one stream had all the work. */
    assert_int_equal(sim_usage().barriers, kind == KIND_DEVICE);
}

static void a_graph_launch_counts_as_a_launch_on_its_stream(enum kind kind)
{
    start_deferred("auto");
    CUstream streams[] = {new_stream(), new_stream()};
    CUgraph graph;
    CUgraphExec empty;
    MUST(cuGraphCreate(&graph, 0));
    MUST(cuGraphInstantiateWithFlags(&empty, graph, 0));
    int done = 0;
    step(kind, MIB, streams[0], &done);
    MUST(cuGraphLaunch(empty, streams[0]));
    allocate(kind, MIB);
    assert_int_equal(sim_usage().barriers, 0);

    MUST(cuGraphLaunch(empty, streams[1]));
    step(kind, 16 * MIB, streams[0], &done);
    assert_int_equal(sim_usage().barriers, 0);
    MUST(cuGraphExecDestroy(empty) || cuGraphDestroy(graph));
}

static void many_frees_share_an_event(enum kind kind)
{
    start_deferred("auto");
    keep_to_events();
    CUdeviceptr blocks[200];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(kind, 4 * KIB);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        MUST(try_free(kind, blocks[i]));
    for (size_t i = 0; i < LENGTH(blocks); i++)
        allocate(kind, 4 * KIB);
    assert_in_range(sim_usage().events, 1, 10);
    assert_int_equal(sim_usage().synchronizations, 0);
}

static void between_launches_too_frees_share_an_event(enum kind kind)
{
    start_deferred("auto");
    keep_to_events();
    CUstream stream = new_stream();
    int done = 0;
    for (int i = 0; i < 320; i++) {
        step(kind, 4 * KIB, stream, &done);
        MUST(cuStreamSynchronize(stream));
    }
    assert_in_range(sim_usage().events, 1, 40);
    assert_in_range(misses(), 2, 40);
}

static void both_operands_of_an_expression_may_wait(enum kind kind)
{
    start_deferred("auto");
    keep_to_events();
    CUdeviceptr left = allocate(kind, 200 * MIB);
    int done = 0;
    step(kind, 200 * MIB, new_stream(), &done);
    MUST(try_free(kind, left));
    assert_int_equal(done, 0);
}

static void more_may_wait_while_the_program_is_below_its_peak(enum kind kind)
{
    start_deferred("auto");
    keep_to_events();
    warm(kind, 800 * MIB);
    cuMemAlloc(&(CUdeviceptr){0}, 2 * total_memory());
    CUstream stream = new_stream();
    int done = 0;
    for (int submitted = 1; submitted <= 20; submitted++) {
        step(kind, 64 * MIB, stream, &done);
        /* An eighth and a half of the peak are seven blocks. */
        assert_int_equal(done, submitted > 8 ? submitted - 8 : 0);
    }
}

/* A loop with no launch takes its blocks through the thread cache. */
static void a_tight_loop_too_gets_no_block_early(enum kind kind)
{
    start_deferred("auto");
    keep_to_events();
    CUstream stream = new_stream();
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 200; i++)
            warm(kind, 4 * KIB);
        CUdeviceptr block = allocate(kind, 4 * KIB);
        MUST(cuMemsetD8Async(block, 1, 1, stream) || try_free(kind, block));
        for (int i = 0; i < 200; i++) {
            CUdeviceptr other = allocate(kind, 4 * KIB);
            assert_int_not_equal(other, block);
            MUST(try_free(kind, other));
        }
        MUST(cuCtxSynchronize());
    }
}

static void pending_blocks_are_free_memory(enum kind kind)
{
    start_deferred("unlimited");
    size_t before = free_memory();
    int done = 0;
    step(kind, total_memory() / 2, new_stream(), &done);
    assert_int_equal(free_memory(), before);
    assert_int_equal(done, 0);
    allocate(kind, before);
    assert_int_equal(done, 1);
}

static void pending_blocks_make_way_during_a_capture(enum kind kind)
{
    setenv(kind == KIND_DEVICE ? "CUPOOL_DEVICE_LIMIT" : "CUPOOL_PINNED_LIMIT", "100M", 1);
    start_deferred("unlimited");
    int done = 0;
    step(kind, 60 * MIB, new_stream(), &done);
    CUstream stream = new_stream();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    allocate(kind, 70 * MIB);
    CUgraph graph;
    MUST(cuStreamEndCapture(stream, &graph) || cuGraphDestroy(graph));
    assert_int_equal(done, 1);
}

static void pending_blocks_decay(enum kind kind)
{
    setenv("CUPOOL_DECAY", "100ms", 1);
    setenv("CUPOOL_DEFER_LIMIT", "unlimited", 1);
    start_with("CUPOOL_FREE", "deferred");
    int done = 0;
    step(kind, 8 * MIB, new_stream(), &done);
    MUST(cuCtxSynchronize());
    while (reserved(kind) > 0)
        sleep_for(10 * MILLISECOND);
    assert_int_equal(sim_usage().frees, 1);
}

static void the_cache_limit_counts_pending_blocks(enum kind kind)
{
    setenv("CUPOOL_CACHE_LIMIT", "0", 1);
    start_deferred("unlimited");
    int done = 0;
    step(kind, 8 * MIB, new_stream(), &done);
    assert_int_equal(reserved(kind), 0);
}

static void a_block_that_another_device_can_reach_is_waited_for(enum kind kind)
{
    setenv("SIM_DEVICES", "2", 1);
    start_deferred("unlimited");
    CUcontext owner = use_device(0);
    use_device(1);
    MUST(cuCtxEnablePeerAccess(owner, 0));
    CUstream on_the_other = new_stream();
    use_device(0);
    int done = 0;
    step(kind, 8 * MIB, on_the_other, &done);
    assert_int_equal(done, 1);
}

static void flushed_blocks_do_not_hold_up_the_queue(enum kind kind)
{
    start_deferred("unlimited");
    CUdeviceptr large = allocate(kind, 256 * MIB);
    /* The thread cache is left with blocks whose fences have passed, or not, by where its loop
     * ends. */
    for (int pairs = 100; pairs < 160; pairs++) {
        for (int i = 0; i < pairs; i++)
            warm(kind, 4 * KIB);
        CUdeviceptr small = allocate(kind, 4 * KIB);
        MUST(try_free(kind, large) || cuCtxSynchronize());
        assert_int_equal(allocate(kind, 256 * MIB), large);
        MUST(try_free(kind, small));
    }
}

static void assert_frees_do_not_wait(enum kind kind, size_t size)
{
    CUstream stream = new_stream();
    int done = 0;
    for (int i = 0; i < 3; i++)
        step(kind, size, stream, &done);
    assert_int_equal(done, 0);
}

static void a_large_initial_slab_makes_no_free_wait(enum kind kind)
{
    setenv("CUPOOL_PINNED_INITIAL", "6%", 1);
    start_deferred("auto");
    assert_frees_do_not_wait(kind, 4 * KIB);
}

static void chunks_that_live_blocks_fragment_make_no_free_wait(enum kind kind)
{
    setenv("CUPOOL_SLACK", "8M", 1);
    start_deferred("auto");
    CUdeviceptr blocks[64];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(kind, MIB / 2);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        MUST(i % 4 != 0 && try_free(kind, blocks[i]));
    cuMemAlloc(&(CUdeviceptr){0}, 2 * total_memory());
    assert_frees_do_not_wait(kind, 4 * MIB);
}

static void blocks_with_other_flags_make_no_free_wait(enum kind kind)
{
    start_deferred("auto");
    void *portable;
    MUST(cuMemHostAlloc(&portable, 64 * MIB, CU_MEMHOSTALLOC_PORTABLE));
    MUST(cuMemFreeHost(portable));
    assert_frees_do_not_wait(kind, 4 * KIB);
}

static void a_thread_cache_does_not_grow_against_a_limit(enum kind kind)
{
    setenv("CUPOOL_DEVICE_LIMIT", "8M", 1);
    start_deferred("auto");
    for (int i = 0; i < 20000; i++)
        warm(kind, 4 * MIB);
    assert_in_range(misses(), 1, 2);
}

static void at_a_limit_a_pending_block_is_reused_and_not_replaced(enum kind kind)
{
    setenv("CUPOOL_DEVICE_LIMIT", "8M", 1);
    start_deferred("auto");
    keep_to_events();
    CUstream stream = new_stream();
    int done = 0;
    for (int submitted = 1; submitted <= 20; submitted++) {
        step(kind, 4 * MIB, stream, &done);
        assert_in_range(submitted - done, 0, 2);
    }
    assert_int_equal(misses(), 2);
}

static void a_fork_does_not_retire_a_slab_for_a_block_freed_before(enum kind kind)
{
    setenv("CUPOOL_PINNED_INITIAL", "64M", 1);
    start_deferred("auto");
    warm(kind, 4 * KIB);
    if (fork() == 0)
        _exit(0);
    allocate(kind, 64 * MIB);
    assert_int_equal(misses(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_KIND(with_one_stream_a_barrier_lets_one_block_serve_without_a_wait, DEVICE),
        FOR_KIND(a_large_free_puts_its_barrier_at_once, DEVICE),
        FOR_KIND(frees_share_a_barrier_up_to_a_sixteenth_of_the_peak, DEVICE),
        FOR_EVERY_KIND(there_is_no_barrier_for_several_streams_or_for_host_memory),
        FOR_EVERY_KIND(a_block_is_reused_only_once_the_work_is_done),
        FOR_EVERY_KIND(past_the_limit_a_free_waits_for_the_oldest_alone),
        FOR_KIND(the_limit_holds_with_more_frees_than_events, DEVICE),
        FOR_KIND(only_so_many_small_blocks_wait, DEVICE),
        FOR_EVERY_KIND(many_frees_share_an_event),
        FOR_KIND(between_launches_too_frees_share_an_event, DEVICE),
        FOR_KIND(a_graph_launch_counts_as_a_launch_on_its_stream, DEVICE),
        FOR_KIND(both_operands_of_an_expression_may_wait, DEVICE),
        FOR_KIND(more_may_wait_while_the_program_is_below_its_peak, DEVICE),
        FOR_EVERY_KIND(a_tight_loop_too_gets_no_block_early),
        FOR_KIND(pending_blocks_are_free_memory, DEVICE),
        FOR_KIND(pending_blocks_make_way_during_a_capture, DEVICE),
        FOR_KIND(pending_blocks_make_way_during_a_capture, PINNED),
        FOR_KIND(flushed_blocks_do_not_hold_up_the_queue, DEVICE),
        FOR_KIND(a_large_initial_slab_makes_no_free_wait, PINNED),
        FOR_KIND(chunks_that_live_blocks_fragment_make_no_free_wait, DEVICE),
        FOR_KIND(blocks_with_other_flags_make_no_free_wait, PINNED),
        FOR_KIND(a_thread_cache_does_not_grow_against_a_limit, DEVICE),
        FOR_KIND(at_a_limit_a_pending_block_is_reused_and_not_replaced, DEVICE),
        FOR_KIND(a_fork_does_not_retire_a_slab_for_a_block_freed_before, PINNED),
        FOR_EVERY_KIND(pending_blocks_decay),
        FOR_EVERY_KIND(the_cache_limit_counts_pending_blocks),
        FOR_EVERY_KIND(a_block_that_another_device_can_reach_is_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
