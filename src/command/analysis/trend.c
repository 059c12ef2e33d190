#include "command/analysis/trend.h"

#include "command/analysis/storage.h"
#include "os/units.h"

#include <stdlib.h>

enum { FLOOR_LIMIT = 128 };

/* A rise is steady if no stretch of it without a new floor is longer than this part. A level that
 * only varies at random passes for that in fewer than one case of a thousand. */
enum { STEADY_PARTS = 5 };

static bool is_spaced(const struct trend *trend, uint64_t allocations)
{
    return trend->floor_count == 0 ||
           allocations - trend->floors[trend->floor_count - 1].when.allocations >= trend->spacing;
}

static void thin_out(struct trend *trend)
{
    size_t count = trend->floor_count;
    uint64_t span = trend->floors[count - 1].when.allocations - trend->floors[0].when.allocations;
    trend->spacing = span / (FLOOR_LIMIT / 2) + 1;
    trend->floor_count = 0;
    for (size_t i = 0; i < count; i++)
        if (is_spaced(trend, trend->floors[i].when.allocations))
            trend->floors[trend->floor_count++] = trend->floors[i];
}

static void sample(struct trend *trend, const struct progress *now)
{
    size_t count = trend->floor_count;
    while (trend->floor_count > 0 && trend->floors[trend->floor_count - 1].bytes >= trend->live)
        trend->floor_count--;
    if (trend->floor_count == 0)
        trend->spacing = 0;
    if (trend->floor_count == count && !is_spaced(trend, now->allocations))
        return;
    if (trend->floor_count == FLOOR_LIMIT)
        thin_out(trend);
    APPEND(trend->floors, trend->floor_count,
           (struct floor){*now, trend->live, trend->high - trend->live, trend->peak,
                          trend->own_allocations});
}

void trend_add(struct trend *trend, uint64_t bytes, const struct progress *now)
{
    if (trend->floor_count == 0)
        trend->first_allocation = now->allocations;
    trend->own_allocations++;
    sample(trend, now);
    trend->high = trend->live += bytes;
    trend->peak = larger(trend->peak, trend->live);
    trend->last = *now;
}

void trend_subtract(struct trend *trend, uint64_t bytes)
{
    trend->live -= bytes;
}

/* The first floor from which the rise is steady, or NULL. */
static const struct floor *start_of_rise(const struct trend *trend)
{
    const struct floor *start = NULL;
    uint64_t next = trend->last.allocations;
    uint64_t longest_gap = 0;
    for (size_t i = trend->floor_count; i-- > 0;) {
        uint64_t at = trend->floors[i].when.allocations;
        longest_gap = larger(longest_gap, next - at);
        next = at;
        if (longest_gap > 0 && longest_gap <= (trend->last.allocations - at) / STEADY_PARTS)
            start = &trend->floors[i];
    }
    return start;
}

/* How much of the job a rise has taken. */
struct stretch {
    uint64_t allocations, frees, time;
};

static struct stretch stretch_between(const struct progress *from, const struct progress *to)
{
    return (struct stretch){to->allocations - from->allocations, to->frees - from->frees,
                            to->time - from->time};
}

static bool is_still_rising(const struct trend *trend, struct stretch rise,
                            const struct progress *end)
{
    return end->allocations - trend->last.allocations <= rise.allocations / 2 &&
           end->time - trend->last.time <= rise.time / 2 &&
           (rise.allocations >= end->allocations / 20 || rise.time >= end->time / 20);
}

/* A job that loads its data rises and stops too, but frees little meanwhile. */
static bool was_a_long_loop(struct stretch rise, const struct progress *end)
{
    return rise.frees >= rise.allocations / 2 &&
           (rise.allocations >= end->allocations / 4 || rise.time >= end->time / 2);
}

/* A step's own climb is steady too, but gets no higher than earlier steps did. */
static bool is_one_step(const struct trend *trend, const struct floor *start, struct stretch rise)
{
    return rise.allocations < (trend->last.allocations - trend->first_allocation) / 2 &&
           trend->high <= start->earlier_peak;
}

/* What a step frees again, going by the rise's second half. */
static uint64_t longest_fall(const struct trend *trend, const struct floor *start)
{
    uint64_t middle =
        start->when.allocations + (trend->last.allocations - start->when.allocations) / 2;
    uint64_t fall = 0;
    for (size_t i = trend->floor_count - 1; trend->floors[i].when.allocations > middle; i--)
        fall = larger(fall, trend->floors[i].fall);
    return fall;
}

/* What has stayed in the end, or would have if the job had gone on. */
static uint64_t final_level(const struct trend *trend, const struct floor *last, uint64_t fall)
{
    bool ends_with_leaked_block = last > trend->floors &&
                                  last->when.allocations == trend->last.allocations &&
                                  trend->high - last->bytes == last->bytes - last[-1].bytes;
    return ends_with_leaked_block
               ? trend->high
               : larger(larger(excess(trend->high, fall), last->bytes), trend->live);
}

size_t trend_find_growth(const struct trend *trend, const struct progress *end,
                         struct growth growths[GROWTH_LIMIT])
{
    const struct floor *start = start_of_rise(trend);
    if (!start)
        return 0;
    struct stretch stretch = stretch_between(&start->when, &trend->last);
    bool has_stopped = !is_still_rising(trend, stretch, end);
    if (is_one_step(trend, start, stretch) || (has_stopped && !was_a_long_loop(stretch, end)))
        return 0;
    uint64_t fall = longest_fall(trend, start);
    /* Floors after the last long fall are within the last step, and may not have stayed. */
    const struct floor *last = &trend->floors[trend->floor_count - 1];
    while (last->fall < fall - fall / 2)
        last--;
    const struct floor *later = rise_after_steep_start(start, last);
    struct floor top = {.when = trend->last,
                        .bytes = final_level(trend, last, fall),
                        .own_allocations = trend->own_allocations};
    growths[0] = (struct growth){later->when.time, trend->last.time, has_stopped,
                                 rise_measure(later, last, &top)};
    if (later - start < STEADY_PARTS ||
        !was_a_long_loop(stretch_between(&start->when, &later->when), end))
        return 1;
    growths[1] = (struct growth){start->when.time, later->when.time, true,
                                 rise_measure(start, later, later)};
    return 2;
}

void trend_clear(struct trend *trend)
{
    free(trend->floors);
}
