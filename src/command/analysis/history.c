#include "command/analysis/history.h"

#include "command/analysis/storage.h"
#include "os/units.h"

#include <stdlib.h>

/* For a whole page, and the least for one of its histories. A sum takes about 6 bytes there. */
enum { PAGE_SUMS = 1000000, FEWEST_SUMS = 4000, PAGE_SERIES = 2048, FEWEST_SERIES = 64 };

/* The rise is found as a tally's `at` is: before the net change moves, it is copied if the peak has
 * moved since. */
struct activity {
    bool is_listed;
    struct total allocated, net, rise;
    struct total stayed; /* the part of the net change that is in blocks from this slice */
    uint64_t peak_moves_seen;
};

struct history *history_create(size_t histories_in_page)
{
    struct history *history = storage_zeroed(1, sizeof *history);
    history->series.free_count = larger(PAGE_SERIES / histories_in_page, FEWEST_SERIES);
    history->slices = slices_create(larger(PAGE_SUMS / histories_in_page, FEWEST_SUMS));
    return history;
}

static void add(struct total *total, struct total amount)
{
    total->bytes += amount.bytes;
    total->count += amount.count;
}

static struct time_slice *last_slice(const struct history *history)
{
    return &history->slices.items[history->slices.count - 1];
}

static void save_rise(struct activity *activity, const struct slice_peak *peak)
{
    if (activity->peak_moves_seen != peak->moves)
        activity->rise = activity->net;
    activity->peak_moves_seen = peak->moves;
}

void history_finish(struct history *history)
{
    for (size_t i = 0; i < history->active_count; i++) {
        uint32_t series = history->active[i];
        struct activity *activity = &history->activities[series];
        struct time_slice *slice = last_slice(history);
        const struct memory *memory = history->series.items[series]->memory;
        save_rise(activity, address_map_find(&slice->peaks, (uintptr_t)memory));
        slices_add_sum(slice, series, SUM_ALLOCATED, activity->allocated);
        slices_add_sum(slice, series, SUM_RISE, activity->rise);
        slices_add_sum(slice, series, SUM_CHANGE, activity->stayed);
        *activity = (struct activity){0};
    }
    history->active_count = 0;
    slices_fit(&history->slices, &history->series);
}

static void begin_slice(struct profile *profile, const struct slice_mark *mark)
{
    history_finish(profile->history);
    slices_begin(&profile->history->slices, profile->duration, mark);
}

/* The memory's peak in the slice of the present time. `live` is its level before the event. */
static struct slice_peak *present_peak(struct profile *profile, const struct memory *memory,
                                       uint64_t live)
{
    struct history *history = profile->history;
    uint64_t width = history->slices.width;
    if (history->slices.count == 0 ||
        profile->duration / width > last_slice(history)->start / width)
        begin_slice(profile, NULL);
    struct time_slice *slice = last_slice(history);
    struct slice_peak *peak = address_map_find(&slice->peaks, (uintptr_t)memory);
    if (!peak) {
        peak = storage_check(address_map_add(&slice->peaks, (uintptr_t)memory, sizeof *peak));
        *peak = (struct slice_peak){.bytes = live, .time = slice->start};
    }
    return peak;
}

static struct activity *activity_of(struct history *history, uint32_t series,
                                    const struct slice_peak *peak)
{
    while (history->activity_count <= series)
        APPEND(history->activities, history->activity_count, (struct activity){0});
    struct activity *activity = &history->activities[series];
    if (!activity->is_listed)
        APPEND(history->active, history->active_count, series);
    activity->is_listed = true;
    save_rise(activity, peak);
    return activity;
}

struct origin history_allocate(struct profile *profile, struct symbols *symbols,
                               struct tally *tally, uint64_t size)
{
    struct history *history = profile->history;
    uint64_t live = tally->memory->live.bytes;
    struct slice_peak *peak = present_peak(profile, tally->memory, live - size);
    uint32_t series = series_of(&history->series, symbols, profile, tally)->number;
    struct activity *activity = activity_of(history, series, peak);
    add(&activity->allocated, (struct total){size, 1});
    add(&activity->net, (struct total){size, 1});
    add(&activity->stayed, (struct total){size, 1});
    if (live > peak->bytes)
        *peak = (struct slice_peak){live, profile->duration, peak->highest, peak->moves + 1, false};
    return (struct origin){series, last_slice(history)->serial};
}

static void change(struct history *history, struct origin origin, struct total amount,
                   const struct slice_peak *peak)
{
    struct activity *activity = activity_of(history, origin.series, peak);
    struct time_slice *slice = last_slice(history);
    add(&activity->net, amount);
    if (origin.slice_serial == slice->serial)
        add(&activity->stayed, amount);
    else
        slices_add_sum(slice, origin.series,
                       SUM_CHANGE + slices_age(&history->slices, origin.slice_serial), amount);
}

void history_free(struct profile *profile, uint64_t size, struct origin origin)
{
    const struct memory *memory = profile->history->series.items[origin.series]->memory;
    change(profile->history, origin, (struct total){-size, -UINT64_C(1)},
           present_peak(profile, memory, memory->live.bytes));
}

/* The block keeps its age, and its allocation stays with the stack that grew the pool. */
void history_lend(struct profile *profile, struct symbols *symbols, struct tally *lent,
                  uint64_t size, struct origin *origin)
{
    struct history *history = profile->history;
    struct slice_peak *peak = present_peak(profile, lent->memory, lent->memory->live.bytes);
    change(history, *origin, (struct total){-size, -UINT64_C(1)}, peak);
    origin->series = series_of(&history->series, symbols, profile, lent)->number;
    change(history, *origin, (struct total){size, 1}, peak);
    if (lent->memory->live.bytes == peak->bytes) {
        peak->moves++;
        peak->is_claim = true;
    }
}

void history_churn(struct profile *profile, struct symbols *symbols, struct tally *tally,
                   struct total amount)
{
    struct history *history = profile->history;
    struct slice_peak *peak = present_peak(profile, tally->memory, tally->memory->live.bytes);
    struct activity *activity =
        activity_of(history, series_of(&history->series, symbols, profile, tally)->number, peak);
    add(&activity->allocated, amount);
}

void history_highest(struct profile *profile, const struct memory *memory, uint64_t bytes)
{
    struct slice_peak *peak = present_peak(profile, memory, memory->live.bytes);
    peak->highest = larger(peak->highest, bytes);
}

void history_mark(struct profile *profile, uint64_t name, uint64_t number)
{
    struct slice_mark mark = {.name = name, .number = number};
    if (slices_count_mark(&profile->history->slices, &mark))
        begin_slice(profile, &mark);
}

void history_destroy(struct history *history)
{
    if (!history)
        return;
    series_table_clear(&history->series);
    slices_clear(&history->slices);
    free(history->activities);
    free(history->active);
    free(history);
}
