#include "command/analysis/history_json.h"

#include "command/analysis/storage.h"

#include <stdlib.h>

struct numbers {
    char *text;
    size_t length;
};

static void put(struct numbers *numbers, uint64_t number)
{
    uint64_t rest = (int64_t)number < 0 ? -number * 2 + 1 : number * 2;
    for (; rest >= 32; rest /= 32)
        APPEND(numbers->text, numbers->length, (char)('_' + rest % 32));
    APPEND(numbers->text, numbers->length, (char)('?' + rest));
}

static json_t *text_of(struct numbers numbers)
{
    json_t *text = json_stringn(numbers.text ? numbers.text : "", numbers.length);
    free(numbers.text);
    return text;
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = address_map_key(*(const void *const *)left);
    uint64_t b = address_map_key(*(const void *const *)right);
    return (a > b) - (a < b);
}

static json_t *sums_of(const struct slices *slices)
{
    struct numbers numbers = {0};
    for (size_t i = 0; i < slices->count; i++) {
        const struct total **sums = NULL;
        size_t count = 0;
        for (const struct total *sum = NULL; (sum = address_map_next(&slices->items[i].sums, sum));)
            APPEND(sums, count, sum);
        if (sums)
            qsort(sums, count, sizeof *sums, compare_keys);
        put(&numbers, count);
        for (size_t j = 0, series = 0; j < count; j++) {
            uint64_t key = address_map_key(sums[j]);
            put(&numbers, (key >> 32) - series);
            put(&numbers, (uint32_t)key);
            put(&numbers, sums[j]->count);
            put(&numbers, sums[j]->bytes);
            series = key >> 32;
        }
        free(sums);
    }
    return text_of(numbers);
}

static json_t *peaks_of(const struct profile *profile)
{
    struct numbers numbers = {0};
    const struct slices *slices = &profile->history->slices;
    for (size_t i = 0; i < slices->count; i++) {
        const struct time_slice *slice = &slices->items[i];
        put(&numbers, slice->peaks.count);
        for (size_t memory = 0; memory < profile->memory_count; memory++) {
            const struct slice_peak *peak =
                address_map_find(&slice->peaks, (uintptr_t)profile->memories[memory]);
            if (!peak)
                continue;
            put(&numbers, memory);
            put(&numbers, peak->bytes);
            put(&numbers, peak->time - slice->start);
            put(&numbers, peak->highest);
            put(&numbers, peak->is_claim);
        }
    }
    return text_of(numbers);
}

/* Numbers the keys from 0, in the order of their first use. */
static size_t index_of(struct dictionary *indexes, const void *key, size_t key_size)
{
    size_t *number = dictionary_at(indexes, key, key_size, sizeof *number);
    if (*number == 0)
        *number = dictionary_count(indexes);
    return *number - 1;
}

static json_t *boxes_of(const struct series_table *table, json_t *labels)
{
    struct numbers numbers = {0};
    struct dictionary indexes = {0};
    FOR_EACH_VALUE (struct box, box, &table->boxes) {
        struct label label = box->label;
        put(&numbers, label.parent ? label.parent->number : 0);
        label.parent = NULL;
        size_t index = index_of(&indexes, &label, sizeof label);
        put(&numbers, index);
        if (index == json_array_size(labels))
            json_array_append_new(labels,
                                  json_pack("{ss ss ss}", "function", label.name, "location",
                                            label.location, "role", label.role));
    }
    dictionary_clear(&indexes);
    return text_of(numbers);
}

static json_t *series_list_of(const struct profile *profile, json_t *sites)
{
    const struct series_table *table = &profile->history->series;
    json_t *list = json_array();
    struct dictionary indexes = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct series *series = table->items[i];
        const struct site *site = series->site;
        json_int_t memory = 0;
        while (profile->memories[memory] != series->memory)
            memory++;
        uintptr_t key = (uintptr_t)site;
        json_int_t index = site ? (json_int_t)index_of(&indexes, &key, sizeof key) : -1;
        if (site && (size_t)index == json_array_size(sites))
            json_array_append_new(sites, json_pack("{ss* ss ss*}", "function", site->function,
                                                   "location", site->location, "via", site->via));
        json_array_append_new(list, json_pack("[IIIb]", memory, index,
                                              (json_int_t)(series->box ? series->box->number : 0),
                                              series_site_is_partial(table, series)));
    }
    dictionary_clear(&indexes);
    return list;
}

json_t *history_json(const struct profile *profile)
{
    const struct slices *slices = &profile->history->slices;
    json_t *starts = json_array();
    json_t *marks = json_array();
    for (size_t i = 0; i < slices->count; i++) {
        const struct time_slice *slice = &slices->items[i];
        json_array_append_new(starts, json_real((double)slice->start));
        if (slice->has_mark)
            json_array_append_new(marks, json_pack("[Isf]", (json_int_t)i,
                                                   profile->names[slice->mark.name],
                                                   (double)slice->mark.number));
    }
    json_t *labels = json_array();
    json_t *sites = json_array();
    return json_pack("{sf sb so so so so so so so so}", "width", (double)slices->width,
                     "lacksMarks", slices->lacks_marks, "starts", starts, "marks", marks, "labels",
                     labels, "boxes", boxes_of(&profile->history->series, labels), "sites", sites,
                     "series", series_list_of(profile, sites), "peaks", peaks_of(profile), "sums",
                     sums_of(slices));
}
