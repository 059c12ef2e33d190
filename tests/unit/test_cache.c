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

static void put(struct cache *cache, struct cache_entry *entry, uint64_t sequence)
{
    cache_put(cache, entry, entry->item.size, sequence, 0);
}

static struct cache_entry *take(struct cache *cache, size_t least, size_t most, bin_filter *accept,
                                const void *argument)
{
    struct cache_entry *entry = cache_best_fit(cache, least, most, accept, argument);
    if (entry)
        cache_remove(cache, entry);
    return entry;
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
    put(&cache, &exact, 0);
    put(&cache, &roomy, 1);
    assert_null(take(&cache, 1000002, 1499999, any, NULL));
    assert_ptr_equal(take(&cache, 1000001, 2000002, other_than, &exact), &roomy);
    assert_ptr_equal(take(&cache, 1000001, 2000002, any, NULL), &exact);
    assert_int_equal(cache.idle_bytes, 0);
    assert_null(cache_oldest(&cache, SIZE_MAX));
}

TEST(eviction_goes_by_size_times_age)
{
    static struct cache cache;
    struct cache_entry old_and_small = {.item.size = MIB};
    struct cache_entry middling = {.item.size = 10 * MIB};
    struct cache_entry new_and_large = {.item.size = 100 * MIB};
    put(&cache, &old_and_small, 0);
    put(&cache, &middling, 50);
    put(&cache, &new_and_large, 99);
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
    for (uint64_t sequence = 0; sequence < 20000; sequence++) {
        size_t size = random_size(&random, 0, 45);
        struct cache_entry *entry = &entries[random_below(&random, 200)];
        if (entry->item.size == 0) {
            entry->item.size = size;
            idle_bytes += size;
            put(&cache, entry, sequence);
            continue;
        }
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < 200; i++)
            if (entries[i].item.size >= size && entries[i].item.size <= 2 * size)
                best = smaller(best, entries[i].item.size);
        entry = take(&cache, size, 2 * size, any, NULL);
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
