/* What idle memory has to show to be kept, and how much one call gives back. */
#include "preload/fresh_process.h"

static void assert_falls_to(enum kind kind, size_t bytes)
{
    for (int i = 0; i < 700 && reserved(kind) > bytes; i++)
        sleep_for(10 * MILLISECOND);
    assert_int_equal(reserved(kind), bytes);
}

static void a_large_block_stays_only_once_it_is_asked_for_again(enum kind kind)
{
    use_device(0);
    CUdeviceptr block = allocate(kind, GIB + MIB);
    assert_int_equal(reserved(kind), GIB + MIB);
    MUST(try_free(kind, block));
    assert_int_equal(reserved(kind), 0);
    for (int i = 0; i < 10; i++)
        warm(kind, GIB + MIB);
    assert_int_equal(misses(), 2);
}

static void a_framework_that_empties_its_cache_leaves_only_the_allowance(enum kind kind)
{
    use_device(0);
    warm_many(kind, 100, 20 * MIB);
    assert_int_equal(reserved(kind), 60 * MIB);
}

static void old_evidence_does_not_count(enum kind kind)
{
    use_device(0);
    CUdeviceptr held = allocate_reused(kind, GIB);
    warm(kind, 256 * MIB);
    sleep_for(SECOND + SECOND / 10);
    warm(kind, 4096);
    warm(kind, 4096);
    MUST(try_free(kind, held));
    warm(kind, 256 * MIB);
    assert_int_equal(reserved(kind), 4096);
}

static void what_is_beyond_the_allowance_decays_first(enum kind kind)
{
    use_device(0);
    warm(kind, GIB);
    warm(kind, GIB);
    warm(kind, MIB);
    assert_int_equal(reserved(kind), GIB + MIB);
    assert_falls_to(kind, MIB);
}

static void pinned_memory_needs_no_evidence(enum kind kind)
{
    use_device(0);
    warm(kind, GIB);
    assert_int_equal(reserved(kind), GIB);
}

static void a_decay_that_the_user_sets_needs_none(enum kind kind)
{
    start_with("CUPOOL_DECAY", "10s");
    warm(kind, GIB);
    assert_int_equal(reserved(kind), GIB);
}

static void a_cache_limit_that_the_user_sets_needs_none(enum kind kind)
{
    start_with("CUPOOL_CACHE_LIMIT", "2G");
    warm(kind, GIB);
    assert_int_equal(reserved(kind), GIB);
}

static void a_growing_buffer_leaves_nothing_behind(enum kind kind)
{
    start_with("SIM_MEMORY_MIB", "49152");
    CUdeviceptr buffer = 0;
    for (size_t size = 16 * MIB; size < 850 * MIB; size += size / 100) {
        CUdeviceptr grown = allocate(kind, size);
        assert_in_range(reserved(kind), size, 3 * size + 64 * MIB);
        MUST(try_free(kind, buffer));
        buffer = grown;
    }
    assert_in_range(misses(), 1, 200);
}

static void misses_that_cost_little_earn_no_room(enum kind kind)
{
    use_device(0);
    for (int round = 0; round < 12; round++) {
        warm(kind, 100 * MIB);
        warm(kind, 210 * MIB);
        assert_in_range(reserved(kind), 0, 300 * MIB);
        sleep_for(100 * MILLISECOND);
    }
    for (int round = 0; round < 100; round++) {
        warm(kind, 100 * MIB);
        warm(kind, 210 * MIB);
    }
    assert_in_range(reserved(kind), 310 * MIB, 350 * MIB);
}

static void a_block_in_use_stays_on_a_nearly_full_card(enum kind kind)
{
    use_device(0);
    size_t ballast = total_memory() / 100 * 97 / (2 * MIB) * (2 * MIB);
    allocate(KIND_DEVICE, ballast);
    for (int i = 0; i < 1000; i++)
        warm(kind, 16 * MIB);
    assert_in_range(misses(), 3, 10);
    assert_falls_to(kind, ballast);
}

static void a_free_gives_back_only_a_batch(enum kind kind)
{
    ask_for_no_thread();
    use_device(0);
    warm_many(kind, 1500, 2 * MIB);
    CUdeviceptr large = allocate(kind, 3 * GIB);
    size_t in_miss = sim_usage().frees;
    MUST(try_free(kind, large));
    assert_in_range(in_miss, 1, 33);
    assert_in_range(sim_usage().frees - in_miss, 1, 33);
}

static void a_cache_limit_holds_however_many_blocks_are_idle(enum kind kind)
{
    start_with("CUPOOL_CACHE_LIMIT", "1G");
    CUdeviceptr large = allocate(kind, 512 * MIB);
    warm_many(kind, 500, 2 * MIB);
    MUST(try_free(kind, large));
    assert_in_range(reserved(kind), 1, GIB);
    assert_in_range(sim_usage().frees, 1, 34);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_KIND(a_large_block_stays_only_once_it_is_asked_for_again, DEVICE),
        FOR_KIND(a_large_block_stays_only_once_it_is_asked_for_again, MANAGED),
        FOR_KIND(a_framework_that_empties_its_cache_leaves_only_the_allowance, DEVICE),
        FOR_KIND(old_evidence_does_not_count, DEVICE),
        FOR_KIND(what_is_beyond_the_allowance_decays_first, DEVICE),
        FOR_KIND(pinned_memory_needs_no_evidence, PINNED),
        FOR_KIND(a_decay_that_the_user_sets_needs_none, DEVICE),
        FOR_KIND(a_cache_limit_that_the_user_sets_needs_none, DEVICE),
        FOR_KIND(a_growing_buffer_leaves_nothing_behind, DEVICE),
        FOR_KIND(misses_that_cost_little_earn_no_room, DEVICE),
        FOR_KIND(a_block_in_use_stays_on_a_nearly_full_card, DEVICE),
        FOR_KIND(a_free_gives_back_only_a_batch, DEVICE),
        FOR_KIND(a_cache_limit_holds_however_many_blocks_are_idle, DEVICE),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
