#include "command/compare/verdict.h"

/* A smaller change is not worth a verdict. Fast mode has to do better, since it takes a risk. */
#define LEAST_GAIN 1.03
#define LEAST_GAIN_OF_FAST 1.05

/* With no gain in sight, a loss this large is still worth the rounds that would prove it. */
#define SUSPECTED_LOSS 1.1

/* Allocation calls are worth naming from this share of the wall time. */
#define COSTLY_SHARE 0.05

/* So many rounds are run even if the answer is clear, unless that much time has gone by. */
enum { FEWEST_ROUNDS = 3 };
#define PATIENCE (60 * SECOND)

enum change { GAIN, NO_GAIN, LOSS, NOISE, UNEXPLAINED };

static double wall_time_of(const struct runs *runs)
{
    return (double)median_of(runs->wall_times, runs->count);
}

static double call_time_of(const struct runs *runs)
{
    return (double)median_of(runs->call_times, runs->count);
}

/* Two kinds can gain with no hit: the driver's pool serves one, and cupool pins the other itself.
 */
static bool had_any_effect(const struct figures *pooled)
{
    return pooled->hits > 0 || pooled->kinds[KIND_ASYNC].allocations > 0 ||
           pooled->kinds[KIND_PINNED].allocations > 0;
}

/* The most wall time that the counters allow cupool to have saved. Reuse also saves time outside
 * the allocation calls. That can be most of the gain for managed memory, whose fresh pages fault,
 * and for the stream-ordered pool, which releases its memory in a synchronization. */
static double explained_gain(const struct runs *before, const struct runs *after)
{
    const struct figures *pooled = &after->figures;
    bool saves_elsewhere =
        pooled->kinds[KIND_MANAGED].hits > 0 || pooled->kinds[KIND_ASYNC].allocations > 0;
    double saved = had_any_effect(pooled) ? call_time_of(before) - call_time_of(after) : 0;
    return saved * (saves_elsewhere ? 10 : 3);
}

static enum change change_of(const struct runs *before, const struct runs *after, double least)
{
    struct speedup speedup = speedup_of(before->wall_times, after->wall_times, after->count);
    if (speedup.high < 1 && speedup.ratio <= 1 / least)
        return LOSS;
    double explained = explained_gain(before, after);
    if (speedup.low > 1 && speedup.ratio >= least && had_any_effect(&after->figures))
        return explained >= wall_time_of(before) - wall_time_of(after) ? GAIN : UNEXPLAINED;
    bool could_gain = speedup.high >= least && explained >= (least - 1) * wall_time_of(after);
    return could_gain ? NOISE : NO_GAIN;
}

/* A framework's pool can be switched off, and then the driver's blocks come and go. */
static bool has_own_pool(const struct evidence *evidence)
{
    const struct figures *bare = &evidence->sides[SIDE_BARE].figures;
    bool keeps_its_blocks = bare->cumulative_bytes / 2 <= bare->peak_live[0] + bare->peak_live[1];
    const struct figures *pooled = &evidence->sides[SIDE_POOLED].figures;
    bool reuses_little = pooled->hits < pooled->allocations / 2;
    return (evidence->framework && (keeps_its_blocks || reuses_little)) ||
           (bare->has_created_pools && reuses_little);
}

bool verdict_has_costly_calls(const struct runs *runs)
{
    return call_time_of(runs) >= COSTLY_SHARE * wall_time_of(runs);
}

static enum finding why_no_gain(const struct evidence *evidence)
{
    const struct runs *pooled = &evidence->sides[SIDE_POOLED];
    if (pooled->figures.allocations == 0)
        return FOUND_NO_ALLOCATIONS;
    if (has_own_pool(evidence))
        return FOUND_OWN_POOL;
    if (verdict_has_costly_calls(pooled))
        return FOUND_COSTLY_CALLS;
    return pooled->figures.poolable == 0 ? FOUND_NOTHING_POOLABLE : FOUND_CHEAP_CALLS;
}

static struct verdict judge_side(const struct evidence *evidence, enum side side)
{
    const struct runs *bare = &evidence->sides[SIDE_BARE];
    const struct runs *runs = &evidence->sides[side];
    const enum finding findings[] = {[GAIN] = FOUND_FASTER,
                                     [NO_GAIN] = why_no_gain(evidence),
                                     [LOSS] = FOUND_SLOWER,
                                     [NOISE] = FOUND_NOISE,
                                     [UNEXPLAINED] = FOUND_UNEXPLAINED};
    enum change change = change_of(bare, runs, LEAST_GAIN);
    struct speedup speedup = speedup_of(bare->wall_times, runs->wall_times, runs->count);
    bool may_be_a_loss = change == NO_GAIN && speedup.ratio < 1 / SUSPECTED_LOSS;
    return (struct verdict){findings[change], side, speedup,
                            .is_settled =
                                change != NOISE && change != UNEXPLAINED && !may_be_a_loss};
}

static struct verdict judge_times(const struct evidence *evidence)
{
    const struct runs *pooled = &evidence->sides[SIDE_POOLED];
    const struct runs *fast = &evidence->sides[SIDE_FAST];
    struct verdict verdict = judge_side(evidence, SIDE_POOLED);
    if (fast->count == 0 || fast->ended_differently || fast->output == MATCH_DIFFERENT ||
        evidence->printed_nothing || wall_time_of(pooled) < LEAST_GAIN_OF_FAST * wall_time_of(fast))
        return verdict;

    /* Fast mode looks better. It has to prove that against both of the others. */
    enum change over_pooled = change_of(pooled, fast, LEAST_GAIN_OF_FAST);
    struct verdict of_fast = judge_side(evidence, SIDE_FAST);
    if (over_pooled == GAIN && of_fast.finding == FOUND_FASTER)
        return of_fast;
    if (of_fast.finding == FOUND_UNEXPLAINED && verdict.finding != FOUND_FASTER)
        return of_fast;
    bool may_yet_win = (over_pooled == GAIN || over_pooled == NOISE) &&
                       (of_fast.finding == FOUND_FASTER || of_fast.finding == FOUND_NOISE);
    if (may_yet_win && verdict.finding != FOUND_FASTER && verdict.is_settled)
        return (struct verdict){FOUND_NOISE, SIDE_FAST, of_fast.speedup, .is_settled = false};
    verdict.is_settled &= !may_yet_win;
    return verdict;
}

bool verdict_has_failure(const struct evidence *evidence)
{
    const struct runs *bare = &evidence->sides[SIDE_BARE];
    return bare->status != 0 || bare->ended_differently ||
           evidence->sides[SIDE_POOLED].ended_differently;
}

static bool has_no_reports(const struct evidence *evidence)
{
    return evidence->sides[SIDE_BARE].figures.reports == 0 &&
           evidence->sides[SIDE_POOLED].figures.reports == 0;
}

struct verdict verdict_of(const struct evidence *evidence)
{
    const struct runs *bare = &evidence->sides[SIDE_BARE];
    const struct runs *pooled = &evidence->sides[SIDE_POOLED];
    struct verdict verdict = judge_times(evidence);
    enum finding overriding;
    if (bare->ended_differently)
        overriding = FOUND_BARE_ENDING_VARIES;
    else if (pooled->ended_differently)
        overriding = FOUND_ENDING_DIFFERS;
    else if (bare->status != 0)
        overriding = FOUND_FAILURE;
    else if (pooled->output == MATCH_DIFFERENT)
        overriding = FOUND_OUTPUT_DIFFERS;
    else if (has_no_reports(evidence))
        overriding = FOUND_NO_CUDA;
    else if (verdict.finding == FOUND_FASTER && pooled->output == MATCH_UNKNOWN)
        return (struct verdict){FOUND_BARE_OUTPUT_VARIES, verdict.side, verdict.speedup,
                                verdict.is_settled};
    else
        return verdict;
    return (struct verdict){overriding, SIDE_POOLED, judge_side(evidence, SIDE_POOLED).speedup,
                            .is_settled = true};
}

bool verdict_wants_another_round(const struct evidence *evidence)
{
    size_t rounds = evidence->sides[SIDE_BARE].count;
    if (rounds == 0)
        return true;
    uint64_t timed = 0;
    for (const struct runs *side = evidence->sides; side < evidence->sides + SIDE_COUNT; side++)
        for (size_t i = 0; i < side->count; i++)
            timed += side->wall_times[i];
    uint64_t spent = evidence->warm_up_time + timed;
    if (verdict_has_failure(evidence) || has_no_reports(evidence) || rounds >= MOST_ROUNDS ||
        spent + timed / rounds > TIME_LIMIT)
        return false;
    return !verdict_of(evidence).is_settled || (rounds < FEWEST_ROUNDS && spent < PATIENCE);
}
