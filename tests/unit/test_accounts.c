#include "heap/budget.h"
#include "unit/heap_fixture.h"

#define CHUNK_A (10 * GIB)
#define CHUNK_B (CHUNK_A + 2 * MIB)

static struct account *device_account(void)
{
    return account_shared(KIND_DEVICE, &test_device);
}

static struct counted_block add(struct account *account, enum block_role role, uintptr_t address,
                                size_t size, size_t requested)
{
    struct counted_block block = {role, address, size, requested, requested, NULL};
    assert_true(account_find_chunk(account, block, &block.chunk));
    account_move(account, block, BLOCK_NEW, BLOCK_LIVE);
    stats_update_peak(&account->stats);
    return block;
}

static void free_to(struct account *account, struct counted_block block, enum block_state state)
{
    account_move(account, block, BLOCK_LIVE, BLOCK_FREEING);
    account_move(account, block, BLOCK_FREEING, state);
}

TEST(accounts_are_shared_by_kind_and_device)
{
    struct device other = {.ordinal = 1, .memory = GIB};
    assert_ptr_equal(device_account(), device_account());
    assert_ptr_not_equal(account_shared(KIND_MANAGED, &test_device), device_account());
    assert_int_equal(account_shared(KIND_DEVICE, &other)->memory, GIB);
    assert_ptr_equal(account_shared(KIND_PINNED, &other), account_shared(KIND_PINNED, NULL));
    assert_null(account_shared(KIND_DEVICE, NULL));
}

TEST(a_block_is_reserved_until_it_has_gone_and_live_until_it_is_freed)
{
    struct account *account = device_account();
    const struct stats *stats = &account->stats;
    struct counted_block block = add(account, ROLE_WHOLE, CHUNK_A, 18 * MIB, 15 * MIB);
    assert_int_equal(stats->live_bytes, 15 * MIB);
    assert_int_equal(account->bytes.rounding, 2 * MIB);

    account_move(account, block, BLOCK_LIVE, BLOCK_FREEING);
    assert_int_equal(stats->frees, 0);
    account_move(account, block, BLOCK_FREEING, BLOCK_PENDING);
    assert_int_equal(stats->frees, 1);
    assert_int_equal(stats->live_bytes + account->bytes.rounding, 0);
    assert_int_equal(budget_spare_bytes(account), 18 * MIB);

    account_move(account, block, BLOCK_PENDING, BLOCK_IDLE);
    account_set_shortage(account, 20 * MIB);
    account_move(account, block, BLOCK_IDLE, BLOCK_RELEASING);
    assert_int_equal(budget_spare_bytes(account), 0);
    assert_int_equal(account->shortage, 2 * MIB);
    assert_int_equal(stats->reserved_bytes, 18 * MIB);

    account_move(account, block, BLOCK_RELEASING, BLOCK_GONE);
    assert_int_equal(stats->reserved_bytes, 0);
    assert_int_equal(stats->peak_reserved_bytes, 18 * MIB);
    assert_int_equal(stats->frees, 1);
    assert_memory_equal(&account->bytes, &(struct byte_counts){0}, sizeof account->bytes);
}

TEST(a_free_that_fails_counts_for_nothing)
{
    struct account *account = device_account();
    struct counted_block block = add(account, ROLE_WHOLE, CHUNK_A, KIB, 1000);
    struct account before = *account;
    free_to(account, block, BLOCK_LIVE);
    assert_memory_equal(&account->stats, &before.stats, sizeof before.stats);
    assert_memory_equal(&account->bytes, &before.bytes, sizeof before.bytes);
}

TEST(a_lost_block_is_destroyed_only_if_it_was_live)
{
    struct account *account = device_account();
    struct counted_block live = add(account, ROLE_WHOLE, CHUNK_A, KIB, 1000);
    struct counted_block idle = add(account, ROLE_WHOLE, CHUNK_B, KIB, 900);
    free_to(account, idle, BLOCK_IDLE);
    account_move(account, live, BLOCK_LIVE, BLOCK_LOST);
    account_move(account, idle, BLOCK_IDLE, BLOCK_LOST);
    assert_int_equal(account->stats.destroyed_count, 1);
    assert_int_equal(account->stats.destroyed_bytes, 1000);
    assert_int_equal(account->stats.reserved_bytes + account->stats.live_count, 0);
}

TEST(one_busy_block_keeps_its_whole_chunk)
{
    struct account *account = device_account();
    const struct byte_counts *bytes = &account->bytes;
    struct counted_block first = add(account, ROLE_WHOLE, CHUNK_A, KIB, KIB);
    struct counted_block second = add(account, ROLE_WHOLE, CHUNK_A + KIB, KIB, KIB);
    add(account, ROLE_WHOLE, CHUNK_B, KIB, KIB);
    assert_int_equal(bytes->held_footprint, 4 * MIB);

    free_to(account, first, BLOCK_IDLE);
    assert_int_equal(bytes->busy_footprint, 4 * MIB);
    assert_int_equal(bytes->fragmentation, KIB);
    free_to(account, second, BLOCK_IDLE);
    assert_int_equal(bytes->busy_footprint, 2 * MIB);
    assert_int_equal(bytes->fragmentation, 2 * MIB);
    account_move(account, first, BLOCK_IDLE, BLOCK_LIVE);
    assert_int_equal(bytes->fragmentation, 2 * MIB - KIB);
}

TEST(a_cached_block_counts_as_busy_and_as_spare)
{
    struct account *account = device_account();
    free_to(account, add(account, ROLE_WHOLE, CHUNK_A, 64 * KIB, 60 * KIB), BLOCK_CACHED);
    assert_int_equal(account->bytes.busy_footprint, 2 * MIB);
    assert_int_equal(account->bytes.fragmentation, 2 * MIB);
    assert_int_equal(budget_spare_bytes(account), 64 * KIB);
    assert_int_equal(account->stats.frees, 0);
}

TEST(a_slab_is_reserved_and_its_sub_blocks_are_live)
{
    struct account *account = account_of_host();
    struct counted_block slab = add(account, ROLE_SLAB, CHUNK_A, 16 * MIB, 16 * MIB);
    add(account, ROLE_SUB_BLOCK, CHUNK_A, 3 * MIB, 3 * MIB - 1);
    assert_int_equal(account->stats.reserved_bytes, 16 * MIB);
    assert_int_equal(account->stats.live_bytes, 3 * MIB - 1);
    assert_int_equal(account->stats.allocations, 1);
    account_change_request(account, slab, 3 * MIB);
    assert_int_equal(account->bytes.rounding, 12 * MIB);
}

TEST(rounding_stops_at_three_quarters_of_the_slack)
{
    struct account *account = device_account();
    assert_int_equal(budget_round(account, 16 * GIB + 1, true), 16 * GIB + 2 * MIB);
    assert_int_equal(budget_round(account, 4 * GIB + 1, true), 4 * GIB + 512 * MIB);
    account_book(account, 0, 200 * MIB);
    assert_int_equal(budget_round(account, 4 * GIB + 1, true), 4 * GIB + 2 * MIB);
    account_unbook(account, 0, 200 * MIB);
    budget_suspend_caching();
    assert_int_equal(budget_round(account, 4 * GIB + 1, true), 4 * GIB + 1);
}

TEST(a_limit_counts_misses_that_are_under_way)
{
    struct account *account = account_create(KIND_DEVICE, &test_device, 10 * MIB, 0, true);
    add(account, ROLE_WHOLE, CHUNK_A, 4 * MIB, 4 * MIB);
    account_book(account, 4 * MIB, 0);
    assert_true(budget_has_room(account, 2 * MIB));
    assert_false(budget_has_room(account, 2 * MIB + 1));
    account_destroy(account);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HEAP_TEST(accounts_are_shared_by_kind_and_device),
        HEAP_TEST(a_block_is_reserved_until_it_has_gone_and_live_until_it_is_freed),
        HEAP_TEST(a_free_that_fails_counts_for_nothing),
        HEAP_TEST(a_lost_block_is_destroyed_only_if_it_was_live),
        HEAP_TEST(one_busy_block_keeps_its_whole_chunk),
        HEAP_TEST(a_cached_block_counts_as_busy_and_as_spare),
        HEAP_TEST(a_slab_is_reserved_and_its_sub_blocks_are_live),
        HEAP_TEST(rounding_stops_at_three_quarters_of_the_slack),
        HEAP_TEST(a_limit_counts_misses_that_are_under_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
