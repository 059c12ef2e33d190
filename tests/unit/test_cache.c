#include "containers/cache.h"
#include "os/units.h"
#include "support/random.h"
#include "support/unit_test.h"

static bool any(const struct bin_item *item, const void *unused)
{
    (void)item;
    (void)unused;
    return true;
}

static bool other_than(const struct bin_item *item, const void *refused)
{
    return item != refused;
}

TEST(there_are_eight_classes_to_a_doubling)
{
    assert_int_equal(cache_size_class(1), 1);
    assert_int_equal(cache_size_class(16 * MIB), 16 * MIB);
    assert_int_equal(cache_size_class(16 * MIB + 1), 18 * MIB);
    assert_int_equal(cache_size_class(30 * MIB + 1), 32 * MIB);
    assert_int_equal(cache_size_class(680 * KIB), 704 * KIB);
}

TEST(a_block_is_found_by_its_actual_size)
{
    static struct cache cache;
    struct cache_entry exact = {.item.size = 1000001};
    struct cache_entry roomy = {.item.size = 1500000};
    cache_put(&cache, &exact, 0, 0);
    cache_put(&cache, &roomy, 1, 0);
    assert_null(cache_take(&cache, 1000002, 1499999, any, NULL));
    assert_ptr_equal(cache_take(&cache, 1000001, 2000002, other_than, &exact), &roomy);
    assert_ptr_equal(cache_take(&cache, 1000001, 2000002, any, NULL), &exact);
    assert_int_equal(cache.idle_bytes, 0);
    assert_null(cache_oldest(&cache, SIZE_MAX));
}

TEST(eviction_goes_by_size_times_age)
{
    static struct cache cache;
    struct cache_entry old_and_small = {.item.size = MIB};
    struct cache_entry middling = {.item.size = 10 * MIB};
    struct cache_entry new_and_large = {.item.size = 100 * MIB};
    cache_put(&cache, &old_and_small, 0, 0);
    cache_put(&cache, &middling, 50, 0);
    cache_put(&cache, &new_and_large, 99, 0);
    assert_ptr_equal(cache_costliest(&cache, 100), &middling);
    assert_ptr_equal(cache_costliest(&cache, 200), &new_and_large);
    assert_ptr_equal(cache_oldest(&cache, SIZE_MAX), &old_and_small);
}

/* The model is a plain array. With so few entries, no bin is too long to search. */
TEST(random_use_agrees_with_a_model)
{
    static struct cache cache;
    static struct cache_entry entries[200];
    struct random random = random_from(3);
    size_t idle_bytes = 0;
    for (uint64_t turn = 0; turn < 20000; turn++) {
        size_t size = random_size(&random, 0, 45);
        struct cache_entry *entry = &entries[random_below(&random, 200)];
        if (entry->item.size == 0) {
            entry->item.size = size;
            idle_bytes += size;
            cache_put(&cache, entry, turn, 0);
            continue;
        }
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < 200; i++)
            if (entries[i].item.size >= size && entries[i].item.size <= 2 * size)
                best = smaller(best, entries[i].item.size);
        entry = cache_take(&cache, size, 2 * size, any, NULL);
        assert_int_equal(entry != NULL, best != SIZE_MAX);
        if (entry) {
            assert_in_range(entry->item.size, best, best + larger(best / 32, 8));
            idle_bytes -= entry->item.size;
            entry->item.size = 0;
        }
        assert_int_equal(cache.idle_bytes, idle_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(there_are_eight_classes_to_a_doubling),
        cmocka_unit_test(a_block_is_found_by_its_actual_size),
        cmocka_unit_test(eviction_goes_by_size_times_age),
        cmocka_unit_test(random_use_agrees_with_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
