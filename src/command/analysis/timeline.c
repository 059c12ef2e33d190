#include "command/analysis/timeline.h"

#include "command/analysis/storage.h"
#include "os/units.h"

#include <stdbool.h>
#include <stdlib.h>

struct slice {
    struct level highest, last;
};

static uint64_t number_of(const struct timeline *timeline, const struct slice *slice)
{
    return slice->last.time >> timeline->width_bits;
}

static bool merge_into_last(struct timeline *timeline, const struct slice *slice)
{
    struct slice *last = timeline->count > 0 ? &timeline->slices[timeline->count - 1] : NULL;
    if (!last || number_of(timeline, last) != number_of(timeline, slice))
        return false;
    if (slice->highest.live > last->highest.live) {
        last->highest.time = slice->highest.time;
        last->highest.live = slice->highest.live;
    }
    last->highest.reserved = larger(last->highest.reserved, slice->highest.reserved);
    last->last = slice->last;
    return true;
}

static void widen_slices(struct timeline *timeline, size_t slice_limit)
{
    while (timeline->count > slice_limit) {
        size_t count = timeline->count;
        timeline->width_bits++;
        timeline->count = 0;
        for (size_t i = 0; i < count; i++)
            if (!merge_into_last(timeline, &timeline->slices[i]))
                timeline->slices[timeline->count++] = timeline->slices[i];
    }
}

void timeline_add(struct timeline *timeline, struct level level)
{
    struct slice slice = {level, level};
    if (merge_into_last(timeline, &slice))
        return;
    APPEND(timeline->slices, timeline->count, slice);
    widen_slices(timeline, TIMELINE_SLICE_LIMIT);
}

struct level *timeline_steps(const struct timeline *timeline, size_t slice_limit, size_t *count)
{
    struct timeline copy = *timeline;
    copy.slices = storage_zeroed(copy.count, sizeof *copy.slices);
    for (size_t i = 0; i < copy.count; i++)
        copy.slices[i] = timeline->slices[i];
    widen_slices(&copy, slice_limit);

    struct level *steps = storage_zeroed(2 * copy.count, sizeof *steps);
    *count = 0;
    for (size_t i = 0; i < copy.count; i++) {
        const struct slice *slice = &copy.slices[i];
        steps[(*count)++] = slice->highest;
        /* A slice's last level is drawn only if a quiet stretch follows. Otherwise it lasts only a
         * moment, and would be noise. */
        bool gap_follows =
            i + 1 == copy.count || number_of(&copy, slice + 1) > number_of(&copy, slice) + 1;
        if (gap_follows && (slice->last.live != slice->highest.live ||
                            slice->last.reserved != slice->highest.reserved))
            steps[(*count)++] = slice->last;
    }
    timeline_clear(&copy);
    return steps;
}

void timeline_clear(struct timeline *timeline)
{
    free(timeline->slices);
    *timeline = (struct timeline){0};
}
