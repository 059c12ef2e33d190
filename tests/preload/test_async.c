/* The default pool of the program's own stream-ordered allocations. */
#include "preload/fresh_process.h"

static CUmemoryPool default_pool(void)
{
    CUmemoryPool pool;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    return pool;
}

static size_t pool_bytes(void)
{
    cuuint64_t bytes;
    MUST(cuMemPoolGetAttribute(default_pool(), CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    return bytes;
}

static void set_threshold(cuuint64_t bytes)
{
    MUST(cuMemPoolSetAttribute(default_pool(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
}

/* What the pool holds after an allocation, its free and a synchronization. */
static size_t kept_of(size_t size)
{
    CUdeviceptr block;
    MUST(cuMemAllocAsync(&block, size, NULL) || cuMemFreeAsync(block, NULL) || cuCtxSynchronize());
    return pool_bytes();
}

static void the_pool_keeps_its_memory_until_a_reset(enum kind kind)
{
    (void)kind;
    use_device(0);
    assert_int_equal(kept_of(64 * MIB), 64 * MIB);
    assert_int_equal(kept_of(GIB), GIB);
    MUST(cuDevicePrimaryCtxReset(0));
    assert_int_equal(pool_bytes(), 0);
}

static void it_is_left_alone_when_the_kind_is_off(enum kind kind)
{
    (void)kind;
    setenv("CUPOOL_RELEASE_THRESHOLD", "1G", 1);
    start_with("CUPOOL_POOLS", "device");
    assert_int_equal(kept_of(64 * MIB), 0);
}

static void it_keeps_no_more_than_the_cache_limit(enum kind kind)
{
    (void)kind;
    start_with("CUPOOL_CACHE_LIMIT", "16M");
    assert_int_equal(kept_of(64 * MIB), 16 * MIB);
}

static void the_threshold_may_be_set_by_hand(enum kind kind)
{
    (void)kind;
    setenv("CUPOOL_CACHE_LIMIT", "16M", 1);
    start_with("CUPOOL_RELEASE_THRESHOLD", "32M");
    assert_int_equal(kept_of(64 * MIB), 32 * MIB);
}

static void a_threshold_that_the_program_sets_first_wins(enum kind kind)
{
    (void)kind;
    start_with("CUPOOL_RELEASE_THRESHOLD", "1G");
    set_threshold(0);
    assert_int_equal(kept_of(64 * MIB), 0);
}

static void a_threshold_that_the_program_sets_later_wins_over_decay(enum kind kind)
{
    (void)kind;
    start_with("CUPOOL_DECAY", "0");
    kept_of(2 * MIB);
    set_threshold(8 * MIB);
    sleep_for(SECOND / 5);
    assert_int_equal(kept_of(64 * MIB), 8 * MIB);
    sleep_for(SECOND / 3);
    free_memory();
    assert_int_equal(pool_bytes(), 8 * MIB);
}

static int reuse(CUmemPool_attribute policy)
{
    int allowed;
    MUST(cuMemPoolGetAttribute(default_pool(), policy, &allowed));
    return allowed;
}

static void reuse_is_set_by_hand_but_for_what_the_program_sets(enum kind kind)
{
    (void)kind;
    start_with("CUPOOL_ASYNC_REUSE", "opportunistic");
    MUST(cuMemPoolSetAttribute(default_pool(), CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                               &(int){1}));
    kept_of(MIB);
    assert_false(reuse(CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES));
    assert_true(reuse(CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC));
    assert_true(reuse(CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES));
}

static void what_a_busy_program_no_longer_needs_decays(enum kind kind)
{
    (void)kind;
    start_with("CUPOOL_DECAY", "300ms");
    kept_of(GIB);
    size_t kept;
    while ((kept = kept_of(64 * MIB)) > 64 * MIB)
        sleep_for(MILLISECOND);
    assert_in_range(kept, 0, 64 * MIB);
}

static void by_default_only_the_allowance_outlasts_a_second(enum kind kind)
{
    (void)kind;
    use_device(0);
    assert_int_equal(kept_of(GIB), GIB);
    for (int i = 0; i < 700 && pool_bytes() > 64 * MIB; i++)
        sleep_for(10 * MILLISECOND);
    assert_in_range(pool_bytes(), 0, 64 * MIB);
}

static void it_yields_to_the_headroom(enum kind kind)
{
    (void)kind;
    start_with("CUPOOL_DECAY", "never");
    kept_of(total_memory() / 100 * 97);
    while (pool_bytes() > 0)
        sleep_for(10 * MILLISECOND);
    while (kept_of(64 * MIB) == 0)
        sleep_for(10 * MILLISECOND);
    assert_int_equal(pool_bytes(), 64 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_KIND(the_pool_keeps_its_memory_until_a_reset, ASYNC),
        FOR_KIND(it_is_left_alone_when_the_kind_is_off, ASYNC),
        FOR_KIND(it_keeps_no_more_than_the_cache_limit, ASYNC),
        FOR_KIND(the_threshold_may_be_set_by_hand, ASYNC),
        FOR_KIND(a_threshold_that_the_program_sets_first_wins, ASYNC),
        FOR_KIND(a_threshold_that_the_program_sets_later_wins_over_decay, ASYNC),
        FOR_KIND(reuse_is_set_by_hand_but_for_what_the_program_sets, ASYNC),
        FOR_KIND(what_a_busy_program_no_longer_needs_decays, ASYNC),
        FOR_KIND(by_default_only_the_allowance_outlasts_a_second, ASYNC),
        FOR_KIND(it_yields_to_the_headroom, ASYNC),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
