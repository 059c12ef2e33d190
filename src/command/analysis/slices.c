#include "command/analysis/slices.h"

#include "command/analysis/storage.h"
#include "os/units.h"

#include <stdlib.h>

enum { MOST_SLICES = 2048, FEWEST_SLICES = 4 };

/* Doubling it leads to whole milliseconds, which are easy to read and to give to --from. */
#define FIRST_WIDTH (MILLISECOND / 64)

struct mark_name {
    uint64_t seen;
    unsigned stride_bits;
    size_t kept; /* only while marks are thinned */
};

struct slices slices_create(size_t sum_limit)
{
    return (struct slices){.sum_limit = sum_limit, .width = FIRST_WIDTH};
}

void slices_add_sum(struct time_slice *slice, uint32_t series, uint32_t kind, struct total amount)
{
    if (amount.bytes == 0 && amount.count == 0)
        return;
    uint64_t key = (uint64_t)series << 32 | kind;
    struct total *sum = storage_check(address_map_add(&slice->sums, key, sizeof *sum));
    sum->bytes += amount.bytes;
    sum->count += amount.count;
    if (sum->bytes == 0 && sum->count == 0)
        address_map_remove(&slice->sums, key);
}

static struct mark_name *name_of(struct slices *slices, const struct slice_mark *mark)
{
    return dictionary_at_pair(&slices->mark_names, mark->name, 0, sizeof(struct mark_name));
}

static bool is_multiple(uint64_t number, unsigned bits)
{
    return bits < 64 && number % (UINT64_C(1) << bits) == 0;
}

static bool keeps_mark(struct slices *slices, const struct slice_mark *mark)
{
    bool keeps = is_multiple(mark->place, name_of(slices, mark)->stride_bits) &&
                 is_multiple(mark->name, slices->name_stride_bits);
    slices->lacks_marks |= !keeps;
    return keeps;
}

bool slices_count_mark(struct slices *slices, struct slice_mark *mark)
{
    mark->place = name_of(slices, mark)->seen++;
    return keeps_mark(slices, mark);
}

/* Halves the marks of the commonest names, so that epochs outlast steps. If no name is common, it
 * halves the names. */
static void thin_marks(struct slices *slices)
{
    size_t most = 0;
    for (size_t i = 0; i < slices->count; i++)
        if (slices->items[i].has_mark)
            most = larger(most, ++name_of(slices, &slices->items[i].mark)->kept);
    slices->name_stride_bits += most == 1;
    for (size_t i = 0; i < slices->count; i++) {
        if (!slices->items[i].has_mark)
            continue;
        struct mark_name *name = name_of(slices, &slices->items[i].mark);
        name->stride_bits += name->kept > larger(most / 2, 1);
        name->kept = 0;
    }
}

static bool peak_is_beaten(const struct time_slice *earlier, const struct time_slice *later,
                           uint64_t memory)
{
    const struct slice_peak *first = address_map_find(&earlier->peaks, memory);
    const struct slice_peak *second = address_map_find(&later->peaks, memory);
    return second && (!first || second->bytes > first->bytes ||
                      (second->bytes == first->bytes && second->is_claim));
}

static void merge_peaks(struct time_slice *into, const struct time_slice *from)
{
    for (const struct slice_peak *peak = NULL; (peak = address_map_next(&from->peaks, peak));) {
        uint64_t memory = address_map_key(peak);
        bool wins = peak_is_beaten(into, from, memory);
        struct slice_peak *kept =
            storage_check(address_map_add(&into->peaks, memory, sizeof *kept));
        uint64_t highest = larger(kept->highest, peak->highest);
        if (wins)
            *kept = *peak;
        kept->highest = highest;
    }
}

/* Slices that become one. */
struct merge {
    const struct series_table *series;
    const size_t *new_index; /* of each old slice */
    struct time_slice merged;
    struct address_map winners; /* by memory: the old index of the slice that has the peak */
};

/* The rise to the merged peak is all that changed in the slices before the peak's, and that slice's
 * own rise. */
static void merge_sums(struct merge *merge, const struct time_slice *from, size_t index)
{
    for (const struct total *sum = NULL; (sum = address_map_next(&from->sums, sum));) {
        uint32_t series = (uint32_t)(address_map_key(sum) >> 32);
        uint32_t kind = (uint32_t)address_map_key(sum);
        const size_t *winner =
            address_map_find(&merge->winners, (uintptr_t)merge->series->items[series]->memory);
        if (kind == SUM_RISE ? index == *winner : kind >= SUM_CHANGE && index < *winner)
            slices_add_sum(&merge->merged, series, SUM_RISE, *sum);
        if (kind >= SUM_CHANGE)
            kind = SUM_CHANGE + (uint32_t)(merge->new_index[index] -
                                           merge->new_index[index - (kind - SUM_CHANGE)]);
        if (kind != SUM_RISE)
            slices_add_sum(&merge->merged, series, kind, *sum);
    }
}

static void clear_slice(struct time_slice *slice)
{
    address_map_clear(&slice->sums);
    address_map_clear(&slice->peaks);
}

static struct time_slice merge_run(struct merge merge, struct time_slice *items, size_t first,
                                   size_t end)
{
    merge.merged = items[first];
    merge.merged.sums = merge.merged.peaks = (struct address_map){0};
    for (size_t i = first; i < end; i++) {
        for (const void *peak = NULL; (peak = address_map_next(&items[i].peaks, peak));)
            if (peak_is_beaten(&merge.merged, &items[i], address_map_key(peak)))
                *(size_t *)storage_check(
                    address_map_add(&merge.winners, address_map_key(peak), sizeof i)) = i;
        merge_peaks(&merge.merged, &items[i]);
    }
    for (size_t i = first; i < end; i++) {
        merge_sums(&merge, &items[i], i);
        clear_slice(&items[i]);
    }
    address_map_clear(&merge.winners);
    return merge.merged;
}

/* Undoes the cuts that the present width and strides don't make. */
static void merge_slices(struct slices *slices, const struct series_table *series)
{
    struct time_slice *items = slices->items;
    size_t count = slices->count;
    size_t *new_index = storage_zeroed(count, sizeof *new_index);
    for (size_t i = 0; i < count; i++) {
        struct time_slice *slice = &items[i];
        slice->has_mark = slice->has_mark && keeps_mark(slices, &slice->mark);
        if (!slice->has_mark)
            slice->start -= slice->start % slices->width;
        if (i > 0)
            new_index[i] =
                new_index[i - 1] + (slice->has_mark || slice->start > items[i - 1].start);
    }
    slices->count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && new_index[end] == new_index[first])
            end++;
        items[slices->count++] =
            merge_run((struct merge){.series = series, .new_index = new_index}, items, first, end);
    }
    free(new_index);
}

void slices_fit(struct slices *slices, const struct series_table *series)
{
    while (slices->count > FEWEST_SLICES) {
        size_t sums = 0;
        size_t marks = 0;
        for (size_t i = 0; i < slices->count; i++) {
            sums += slices->items[i].sums.count + slices->items[i].peaks.count + 1;
            marks += slices->items[i].has_mark;
        }
        if (slices->count <= MOST_SLICES && sums <= slices->sum_limit)
            return;
        if (marks > slices->count / 2)
            thin_marks(slices);
        else
            slices->width *= 2;
        merge_slices(slices, series);
    }
}

void slices_begin(struct slices *slices, uint64_t time, const struct slice_mark *mark)
{
    struct time_slice slice = {.start = time, .serial = slices->next_serial++, .has_mark = mark};
    if (mark)
        slice.mark = *mark;
    /* If the width has just grown, the last slice may already have the multiple. */
    uint64_t multiple = time - time % slices->width;
    if (!mark && (slices->count == 0 || multiple > slices->items[slices->count - 1].start))
        slice.start = multiple;
    APPEND(slices->items, slices->count, slice);
}

uint32_t slices_age(const struct slices *slices, uint32_t serial)
{
    size_t low = 0;
    for (size_t high = slices->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (slices->items[middle].serial <= serial)
            low = middle;
        else
            high = middle;
    }
    return (uint32_t)(slices->count - 1 - low);
}

void slices_clear(struct slices *slices)
{
    for (size_t i = 0; i < slices->count; i++)
        clear_slice(&slices->items[i]);
    free(slices->items);
    dictionary_clear(&slices->mark_names);
}
