#include "containers/address_map.h"
#include "containers/range_map.h"
#include "containers/text_map.h"
#include "support/random.h"
#include "support/unit_test.h"

enum { KEYS = 3000 };

/* They begin with 0, and end with the largest. */
static uint64_t key_number(size_t number)
{
    return number == KEYS - 1 ? UINT64_MAX : (uint64_t)number << 21;
}

TEST(an_address_map_agrees_with_an_array)
{
    static unsigned expected[KEYS];
    struct address_map map = {0};
    struct random random = random_from(1);
    for (unsigned step = 1; step <= 200000; step++) {
        size_t number = random_below(&random, KEYS);
        const unsigned *found = address_map_find(&map, key_number(number));
        assert_int_equal(found ? *found : 0, expected[number]);
        if (random_below(&random, 2)) {
            unsigned *value = address_map_add(&map, key_number(number), sizeof *value);
            assert_int_equal(*value, expected[number]);
            *value = expected[number] = step;
        } else {
            address_map_remove(&map, key_number(number));
            expected[number] = 0;
        }
    }

    uint64_t sum = 0;
    size_t count = 0;
    for (size_t number = 0; number < KEYS; number++) {
        sum += expected[number];
        count += expected[number] != 0;
    }
    assert_int_equal(map.count, count);
    for (const unsigned *value = NULL; (value = address_map_next(&map, value));)
        sum -= *value;
    assert_int_equal(sum, 0);
    address_map_clear(&map);
    assert_null(address_map_next(&map, NULL));
}

TEST(a_range_is_found_by_any_overlap_and_admits_none)
{
    struct range_map map = {0};
    int low;
    int high;
    assert_true(range_map_add(&map, (struct range){100, 200}, &low));
    assert_true(range_map_add(&map, (struct range){200, 300}, &high));
    assert_false(range_map_add(&map, (struct range){299, 400}, &low));
    assert_false(range_map_add(&map, (struct range){500, 500}, &low));

    assert_ptr_equal(range_map_find(&map, (struct range){0, 101}), &low);
    assert_ptr_equal(range_map_find(&map, (struct range){200, 201}), &high);
    assert_null(range_map_find(&map, (struct range){0, 100}));
    assert_null(range_map_find(&map, (struct range){150, 150}));

    range_map_remove(&map, 199);
    assert_null(range_map_find(&map, (struct range){0, 200}));
    range_map_clear(&map);
    assert_null(range_map_find(&map, (struct range){0, 1000}));
}

TEST(a_text_map_keeps_one_copy_of_each_text_as_cut)
{
    static struct text_map map;
    char text[] = "epoch 1";
    struct text_entry *cut = text_map_add(&map, text, 5);
    struct text_entry *whole = text_map_add(&map, text, 100);
    text[0] = 'E';
    assert_string_equal(cut->text, "epoch");
    assert_string_equal(whole->text, "epoch 1");
    assert_int_equal(cut->value, 0);

    cut->value = 7;
    assert_ptr_equal(text_map_add(&map, "epoch", 100), cut);
    assert_int_equal(text_map_add(&map, "epoch 2", 5)->value, 7);
    assert_string_equal(text_map_add(&map, "", 5)->text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_map_agrees_with_an_array),
        cmocka_unit_test(a_range_is_found_by_any_overlap_and_admits_none),
        cmocka_unit_test(a_text_map_keeps_one_copy_of_each_text_as_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
