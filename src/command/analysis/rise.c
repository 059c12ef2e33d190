#include "command/analysis/rise.h"

#include "os/units.h"

#include <stdlib.h>

/* A burst is over this many times as steep as the rest. A buffer that doubles stays below it. */
enum { STEEP = 3 };

/* A rise has at least this many steps, so one step's own climb is no more than such a part. */
enum { FEWEST_STEPS = 5 };

/* Only the site's own allocations count. The rest of a job may be uneven while a leak is steady, as
 * with frees that are saved up, or early steps that do less. */
static double work_between(const struct floor *from, const struct floor *to)
{
    return (double)(to->own_allocations - from->own_allocations);
}

static double bytes_between(const struct floor *from, const struct floor *to)
{
    return (double)(to->bytes - from->bytes);
}

/* Bytes for each unit of work, in the last of the fewest steps. */
static double final_pace(const struct floor *first, const struct floor *last)
{
    const struct floor *from = last - 1;
    while (work_between(from, last) < work_between(first, last) / (double)FEWEST_STEPS)
        from--;
    return bytes_between(from, last) / work_between(from, last);
}

const struct floor *rise_after_steep_start(const struct floor *first, const struct floor *last)
{
    if (last - first <= FEWEST_STEPS)
        return first;
    double steep = (double)STEEP * final_pace(first, last);
    /* A first step may come between two bursts, as between a model and its optimizer's state. */
    double longest_lull = work_between(first, last) / (2 * FEWEST_STEPS);
    const struct floor *end = first;
    for (const struct floor *floor = first + 1; last - floor >= FEWEST_STEPS; floor++)
        if (bytes_between(end, floor) > steep * work_between(end, floor))
            end = floor;
        else if (work_between(end, floor) > longest_lull)
            break;
    return bytes_between(first, end) > bytes_between(end, last) / (double)FEWEST_STEPS ? end
                                                                                       : first;
}

/* Part i runs from ends[i] to ends[i + 1]. */
struct parts {
    const struct floor *ends[RISE_PARTS + 1];
    uint64_t bytes[RISE_PARTS];
    size_t count;
};

static struct parts divide(const struct floor *first, const struct floor *last)
{
    struct parts parts = {.ends = {first}};
    double length = work_between(first, last) / (double)RISE_PARTS;
    for (const struct floor *floor = first + 1; floor <= last; floor++) {
        const struct floor *start = parts.ends[parts.count];
        if (floor < last &&
            (work_between(start, floor) < length || work_between(floor, last) < length))
            continue;
        parts.bytes[parts.count++] = floor->bytes - start->bytes;
        parts.ends[parts.count] = floor;
    }
    return parts;
}

static int descending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a < b) - (a > b);
}

/* The most bytes that a part without a burst has. Only a few parts can have bursts: what comes
 * more often or lasts longer is a leak, and so is a steep rise that is still going on. */
static uint64_t most_without_burst(struct parts parts)
{
    size_t count = parts.count;
    uint64_t at_end = count > 1 ? smaller(parts.bytes[count - 1], parts.bytes[count - 2]) : 0;
    qsort(parts.bytes, count, sizeof *parts.bytes, descending);
    for (size_t bursts = count / FEWEST_STEPS; bursts > 0; bursts--)
        if (parts.bytes[bursts - 1] / STEEP > parts.bytes[bursts] && at_end <= parts.bytes[bursts])
            return parts.bytes[bursts];
    return parts.bytes[0];
}

struct rise rise_measure(const struct floor *first, const struct floor *last,
                         const struct floor *top)
{
    struct parts parts = divide(first, last);
    uint64_t most = most_without_burst(parts);
    struct rise rise = {0};
    uint64_t time = 0;
    uint64_t steps = 0;
    double work = 0;
    for (size_t i = 0; i < parts.count; i++) {
        const struct progress *from = &parts.ends[i]->when;
        const struct progress *to = &parts.ends[i + 1]->when;
        if (parts.bytes[i] > most)
            continue;
        rise.bytes += parts.bytes[i];
        time += to->time - from->time;
        steps += to->step - from->step;
        work += work_between(parts.ends[i], parts.ends[i + 1]);
        /* In the last part, a stack may hold blocks that its step has yet to free. */
        if (i + 1 < parts.count)
            rise.parts[rise.part_count++] = (struct rise_part){from->allocations, to->allocations};
    }
    double bytes = (double)rise.bytes;
    /* A program may mark the end of each step, so that the first has no mark before it. */
    bool same_steps = !first->when.step_name || first->when.step_name == last->when.step_name;
    rise.each_second = time > 0 ? bytes * SECOND / (double)time : 0;
    rise.each_step = same_steps && steps > 0 ? bytes / (double)steps : 0;

    /* Under a burst, the leak is taken to go on at its pace. The top may have a burst too. */
    double pace = work > 0 ? bytes / work : 0;
    double hidden = pace * (work_between(first, last) - work);
    double due = pace * work_between(last, top);
    if (bytes_between(last, top) > (double)STEEP * ((double)most + due) && parts.count > 0)
        hidden += due;
    else
        rise.bytes += top->bytes - last->bytes;
    uint64_t left_out = top->bytes - first->bytes - rise.bytes;
    rise.bytes += hidden < (double)left_out ? (uint64_t)hidden : left_out;
    return rise;
}
