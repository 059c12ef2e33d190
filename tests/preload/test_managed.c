/* Which managed blocks are kept. The page faults that cupool sees are this file's. */
#include "preload/fresh_process.h"

#include <sys/resource.h>

static struct rusage faults;

int getrusage(__rusage_who_t who, struct rusage *usage)
{
    (void)who;
    *usage = faults;
    return 0;
}

static void do_nothing(void *unused)
{
    (void)unused;
}

enum { LAUNCH = 1, MINOR_FAULT = 2, MAJOR_FAULT = 4 };

static bool is_kept(size_t size, unsigned events)
{
    CUdeviceptr block = allocate(KIND_MANAGED, size);
    size_t frees = sim_usage().frees;
    faults.ru_minflt += (events & MINOR_FAULT) != 0;
    faults.ru_majflt += (events & MAJOR_FAULT) != 0;
    if (events & LAUNCH)
        MUST(cuLaunchHostFunc(NULL, do_nothing, NULL));
    MUST(cuMemFree(block));
    return sim_usage().frees == frees;
}

static void a_middling_block_goes_back_while_pages_move(enum kind kind)
{
    (void)kind;
    use_device(0);
    /* The program's other memory takes minor faults too. */
    for (int i = 0; i < 50; i++)
        assert_true(is_kept(MIB, LAUNCH | MINOR_FAULT));

    assert_false(is_kept(MIB, LAUNCH | MAJOR_FAULT));
    /* A fresh block's first touch is a minor one. */
    assert_false(is_kept(MIB, LAUNCH | MINOR_FAULT));
    assert_true(is_kept(MIB, LAUNCH));
    assert_true(is_kept(MIB, MINOR_FAULT));
    assert_true(is_kept(4 * MIB, LAUNCH | MAJOR_FAULT));
    assert_true(is_kept(64 * KIB, LAUNCH | MAJOR_FAULT));
    assert_false(is_kept(64 * KIB + 1, LAUNCH | MAJOR_FAULT));

    assert_false(is_kept(MIB, LAUNCH | MAJOR_FAULT));
    sleep_for(SECOND + SECOND / 10);
    assert_true(is_kept(MIB, LAUNCH | MINOR_FAULT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_KIND(a_middling_block_goes_back_while_pages_move, MANAGED),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
