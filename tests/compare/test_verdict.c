/* How often `cupool compare` is wrong, on seeded, made-up times. Each comparison goes round by
 * round until the rule itself stops it, so the rates include the cost of stopping early. */
#include "command/compare/verdict.h"
#include "support/random.h"
#include "support/unit_test.h"

#include <math.h>

enum { COMPARISONS = 2000 };

struct program {
    double seconds[SIDE_COUNT]; /* without noise */
    double noise;               /* the deviation of a time's logarithm */
    double strays;              /* the share of runs that take twice as long */
    double drift;               /* how much slower each round is than the one before */
    /* What the counters show. Unless this is set, they would explain any gain, so that only the
     * rule for noise stands in the way of a false one. */
    bool has_no_hits;
};

struct tally {
    double shares[FINDING_COUNT];
    double fast;   /* the share that recommends fast mode */
    double rounds; /* their mean number */
    size_t most_rounds;
};

static double normal(struct random *random)
{
    double radius = sqrt(-2 * log(1 - erand48(random->state)));
    return radius * cos(2 * M_PI * erand48(random->state));
}

static void add_round(struct evidence *evidence, const struct program *program,
                      struct random *random)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct runs *runs = &evidence->sides[side];
        double seconds = program->seconds[side] * exp(program->noise * normal(random)) *
                         pow(1 + program->drift, (double)runs->count);
        seconds *= erand48(random->state) < program->strays ? 2 : 1;
        double in_calls = program->seconds[SIDE_BARE] * 0.4 * (SIDE_FAST - side);
        runs->wall_times[runs->count] = (uint64_t)(seconds * SECOND);
        runs->call_times[runs->count++] = (uint64_t)(in_calls * SECOND);
        runs->figures = (struct figures){.reports = 1, .allocations = 100, .poolable = 100};
        runs->figures.hits = side == SIDE_BARE || program->has_no_hits ? 0 : 99;
    }
}

static struct tally compare_often(struct program program)
{
    struct random random = random_from(1);
    struct tally tally = {0};
    for (int i = 0; i < COMPARISONS; i++) {
        struct evidence evidence = {.warm_up_time = (uint64_t)(program.seconds[0] * SECOND)};
        while (verdict_wants_another_round(&evidence))
            add_round(&evidence, &program, &random);
        struct verdict verdict = verdict_of(&evidence);
        size_t rounds = evidence.sides[SIDE_BARE].count;
        tally.shares[verdict.finding] += 1.0 / (double)COMPARISONS;
        tally.fast += verdict.finding == FOUND_FASTER && verdict.side == SIDE_FAST;
        tally.rounds += (double)rounds / (double)COMPARISONS;
        tally.most_rounds = larger(tally.most_rounds, rounds);
    }
    tally.fast /= (double)COMPARISONS;
    print_message("%g, %g and %g s, noise %g, strays %g, drift %g: %.1f%% faster, %.1f%% in fast "
                  "mode, %.1f%% slower, %.1f rounds\n",
                  program.seconds[0], program.seconds[1], program.seconds[2], program.noise,
                  program.strays, program.drift, 100 * tally.shares[FOUND_FASTER], 100 * tally.fast,
                  100 * tally.shares[FOUND_SLOWER], tally.rounds);
    return tally;
}

TEST(noise_is_rarely_called_a_gain_or_a_loss)
{
    static const struct program programs[] = {
        {{1, 1, 1}, .noise = 0.01},
        {{1, 1, 1}, .noise = 0.05},
        {{1, 1, 1}, .noise = 0.1},
        {{1, 1, 1}, .noise = 0.3},
        {{1, 1, 1}, .noise = 0.05, .strays = 0.1},
        {{1, 1, 1}, .noise = 0.05, .drift = -0.03},
        {{20, 20, 20}, .noise = 0.05},
        {{20, 20, 20}, .noise = 0.1},
        {{3600, 3600, 3600}, .noise = 0.1},
    };
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        struct tally tally = compare_often(programs[i]);
        assert_true(tally.shares[FOUND_FASTER] < 0.03);
        assert_true(tally.shares[FOUND_SLOWER] < 0.03);
        assert_true(tally.most_rounds <= MOST_ROUNDS);
    }
}

TEST(with_no_hits_there_is_never_a_gain)
{
    struct program program = {{20.3, 18.7, 18.7}, .noise = 0.02, .has_no_hits = true};
    struct tally tally = compare_often(program);
    assert_true(tally.shares[FOUND_FASTER] == 0);
    assert_int_equal(tally.most_rounds, 1);
}

TEST(a_large_gain_is_found_early)
{
    struct tally tally = compare_often((struct program){{1.9, 1, 1}, .noise = 0.05});
    assert_true(tally.shares[FOUND_FASTER] > 0.99);
    assert_true(tally.rounds < 4.5);
    assert_true(tally.fast < 0.02);
}

TEST(a_modest_gain_is_found_despite_noise_and_strays)
{
    struct tally tally = compare_often((struct program){{1.2, 1, 1}, .noise = 0.05});
    assert_true(tally.shares[FOUND_FASTER] > 0.95);
    tally = compare_often((struct program){{1.2, 1, 1}, .noise = 0.05, .strays = 0.05});
    assert_true(tally.shares[FOUND_FASTER] > 0.8);
}

TEST(fast_mode_is_found_where_it_alone_gains)
{
    assert_true(compare_often((struct program){{1.5, 1.5, 1}, .noise = 0.05}).fast > 0.95);
}

TEST(a_loss_is_found)
{
    struct tally tally = compare_often((struct program){{1, 1.3, 1.3}, .noise = 0.05});
    assert_true(tally.shares[FOUND_SLOWER] > 0.95);
}

TEST(no_round_starts_that_would_pass_the_time_limit)
{
    /* A gain of 3.5% stays unclear until the fifth round. */
    assert_int_equal(compare_often((struct program){.seconds = {30, 29, 29}}).most_rounds, 3);
    assert_int_equal(compare_often((struct program){.seconds = {600, 580, 580}}).most_rounds, 1);
}

TEST(the_range_drops_what_the_mann_whitney_table_allows)
{
    /* For ten runs each it allows 16 of the 100 ratios, so one stray run goes and two don't. */
    uint64_t before[] = {20, 20, 20, 20, 20, 20, 20, 20, 20, 5};
    const uint64_t after[] = {10, 10, 10, 10, 10, 10, 10, 10, 10, 10};
    assert_true(speedup_of(before, after, 10).low == 2);
    before[0] = 5;
    assert_true(speedup_of(before, after, 10).low == 0.5);
    assert_true(speedup_of(before, after, 10).ratio == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_is_rarely_called_a_gain_or_a_loss),
        cmocka_unit_test(with_no_hits_there_is_never_a_gain),
        cmocka_unit_test(a_large_gain_is_found_early),
        cmocka_unit_test(a_modest_gain_is_found_despite_noise_and_strays),
        cmocka_unit_test(fast_mode_is_found_where_it_alone_gains),
        cmocka_unit_test(a_loss_is_found),
        cmocka_unit_test(no_round_starts_that_would_pass_the_time_limit),
        cmocka_unit_test(the_range_drops_what_the_mann_whitney_table_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
