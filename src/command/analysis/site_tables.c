#include "command/analysis/site_tables.h"

#include "command/analysis/cautions.h"
#include "command/analysis/place.h"
#include "command/analysis/sites.h"
#include "command/analysis/storage.h"
#include "command/analysis/text.h"
#include "os/units.h"

#include <cuda.h>
#include <inttypes.h>
#include <stdlib.h>

enum topic { FAILED, AT_SHORTAGE, IN_INTERVAL, AT_PEAK, LIVE, DESTROYED, CHURN };

/* The tallies of one site in one memory. */
struct row {
    const struct memory *memory;
    struct total amount;
    uint64_t frees, misses;
    const struct tally *heaviest;
    size_t order;
};

static struct total amount_of(const struct tally *tally, enum topic topic)
{
    /* Elsewhere the inner pool's own blocks are in the same table, and would count twice. */
    if (tally->backs && topic != AT_PEAK)
        return (struct total){0};
    switch (topic) {
    case FAILED:
        return (struct total){tally->largest_failure, tally->failures};
    case AT_SHORTAGE:
        return tally->at[MOMENT_SHORTAGE];
    case IN_INTERVAL:
        return tally->is_in_interval ? tally->at[MOMENT_INTERVAL] : (struct total){0};
    case AT_PEAK:
        return tally->at[MOMENT_PEAK];
    case LIVE:
        return tally->live;
    case DESTROYED:
        return tally->destroyed;
    default:
        return tally->allocated;
    }
}

static uint64_t weight_of(struct total amount, enum topic topic)
{
    return topic == FAILED || topic == CHURN ? amount.count : amount.bytes;
}

static void gather(struct dictionary *rows, struct analysis *analysis, struct profile *profile,
                   const struct memory *memory, enum topic topic)
{
    for (const struct tally *tally = memory->tallies; tally; tally = tally->next_of_memory) {
        struct total amount = amount_of(tally, topic);
        if (amount.count == 0)
            continue;
        struct stack *stack = profile_stack(profile, tally);
        const void *key =
            analysis->by_stack ? stack : (void *)sites_find(&analysis->symbols, stack);
        struct row *row = dictionary_at_pair(rows, (uintptr_t)memory, (uintptr_t)key, sizeof *row);
        if (!row->heaviest)
            *row =
                (struct row){.memory = memory, .heaviest = tally, .order = dictionary_count(rows)};
        if (weight_of(amount, topic) >= weight_of(amount_of(row->heaviest, topic), topic))
            row->heaviest = tally;
        row->amount.bytes = topic == FAILED ? larger(row->amount.bytes, amount.bytes)
                                            : row->amount.bytes + amount.bytes;
        row->amount.count += amount.count;
        row->frees += tally->frees;
        row->misses += tally->misses;
    }
}

static int descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct row *a = left;
    const struct row *b = right;
    enum topic topic = *(enum topic *)context;
    int order = descending(weight_of(a->amount, topic), weight_of(b->amount, topic));
    order = order ? order : descending(a->amount.bytes, b->amount.bytes);
    return order ? order : descending(a->order, b->order);
}

static json_t *columns_of(enum topic topic)
{
    switch (topic) {
    case FAILED:
        return json_pack("[ssss]", "memory", "error", "calls", "largest");
    case AT_PEAK:
        return json_pack("[sss]", "bytes", "share", "blocks");
    case CHURN:
        return json_pack("[ssss]", "memory", "calls", "bytes", "misses");
    default:
        return json_pack("[sss]", "memory", "bytes", "blocks");
    }
}

static json_t *error_of(uint64_t result)
{
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return json_string("out of memory");
    /* PyTorch gets these as it tries out what kinds of handle the machine has. */
    case CUDA_ERROR_NOT_PERMITTED:
        return json_string("not permitted");
    case CUDA_ERROR_NOT_SUPPORTED:
        return json_string("not supported");
    default:
        return json_sprintf("CUresult %" PRIu64, result);
    }
}

static json_t *cells_of(const struct row *row, enum topic topic)
{
    const struct memory *memory = row->memory;
    struct cell bytes = bytes_text(row->amount.bytes);
    struct cell count = text_count(row->amount.count);
    switch (topic) {
    case FAILED:
        return json_pack("[soss]", memory->name, error_of(row->heaviest->last_error), count.text,
                         bytes.text);
    case AT_PEAK:
        return json_pack("[sss]", bytes.text,
                         text_share(row->amount.bytes, memory->peak_bytes).text, count.text);
    case CHURN:
        return json_pack("[ssss]", memory->name, count.text, bytes.text,
                         memory_is_pooled(memory) ? text_count(row->misses).text : "-");
    default:
        return json_pack("[sss]", memory->name, bytes.text, count.text);
    }
}

static json_t *foot_of(const struct analysis *analysis, const struct profile *profile,
                       const struct row *rows, size_t count, enum topic topic)
{
    if (count == 0)
        return json_string(topic == CHURN || cautions_saw_everything(profile)
                               ? "None."
                               : "None among the blocks that the trace has.");
    if (count <= analysis->top)
        return NULL;
    uint64_t rest = 0;
    for (size_t i = analysis->top; i < count; i++)
        rest += weight_of(rows[i].amount, topic);
    const char *noun = analysis->by_stack ? "more stack" : "more site";
    struct cell weight =
        topic == FAILED || topic == CHURN ? text_plural(rest, "call") : bytes_text(rest);
    return json_sprintf("And %s, with %s.", text_plural(count - analysis->top, noun).text,
                        weight.text);
}

/* A call that names no device may have lacked any memory. */
static bool shares_the_shortage(const struct profile *profile, const struct memory *memory)
{
    const struct shortage *shortage = &profile->shortage;
    return memory->device == shortage->device ||
           (shortage->device == NO_DEVICE && !shortage->event.pool);
}

/* Of one memory, or of all if `only` is NULL. */
static json_t *table_of(struct analysis *analysis, struct profile *profile,
                        const struct memory *only, enum topic topic, json_t *title)
{
    struct dictionary gathered = {0};
    if (only)
        gather(&gathered, analysis, profile, only, topic);
    for (size_t i = 0; !only && i < profile->memory_count; i++)
        if (topic != AT_SHORTAGE || shares_the_shortage(profile, profile->memories[i]))
            gather(&gathered, analysis, profile, profile->memories[i], topic);

    struct row *rows = storage_zeroed(dictionary_count(&gathered), sizeof *rows);
    size_t count = 0;
    FOR_EACH_VALUE (struct row, row, &gathered)
        if (topic != CHURN || row->frees > 1)
            rows[count++] = *row;
    dictionary_clear(&gathered);
    qsort_r(rows, count, sizeof *rows, compare_rows, &topic);

    json_t *list = json_array();
    for (size_t i = 0; i < smaller(count, analysis->top); i++) {
        json_t *row = place_of(&analysis->symbols, profile_stack(profile, rows[i].heaviest));
        double most = (double)larger(weight_of(rows[0].amount, topic), 1);
        json_object_set_new(row, "cells", cells_of(&rows[i], topic));
        json_object_set_new(row, "share",
                            json_real((double)weight_of(rows[i].amount, topic) / most));
        json_array_append_new(list, row);
    }
    json_t *foot = foot_of(analysis, profile, rows, count, topic);
    free(rows);
    int names = topic == FAILED ? 2 : topic != AT_PEAK;
    return json_pack("{so so so so* si}", "title", title, "columns", columns_of(topic), "rows",
                     list, "foot", foot, "names", names);
}

static void add_unless_empty(json_t *tables, json_t *table)
{
    if (json_array_size(json_object_get(table, "rows")) > 0)
        json_array_append(tables, table);
    json_decref(table);
}

static void add_to_foot(json_t *table, json_t *sentence)
{
    const char *foot = json_string_value(json_object_get(table, "foot"));
    json_object_set_new(
        table, "foot",
        json_sprintf("%s%s%s", foot ? foot : "", foot ? " " : "", json_string_value(sentence)));
    json_decref(sentence);
}

json_t *site_tables_at_shortage(struct analysis *analysis, struct profile *profile)
{
    const struct shortage *shortage = &profile->shortage;
    const struct trace_event *event = &shortage->event;
    if (shortage->count == 0)
        return NULL;
    char *what = event->pool ? storage_print("for %s of %s", bytes_text(event->size).text,
                                             profile_memory(profile, event->pool)->name)
                             : storage_print("in %s", profile->names[event->name]);
    json_t *title = json_sprintf(
        "Out of memory after %s, %s, at %s. Live then:", text_time(event->time).text, what,
        sites_find(&analysis->symbols, &profile->stacks[event->stack])->location);
    free(what);
    json_t *table = table_of(analysis, profile, NULL, AT_SHORTAGE, title);
    for (size_t i = 0; i < profile->memory_count; i++) {
        const struct memory *memory = profile->memories[i];
        if (!memory_is_pooled(memory) && memory->idle_at_shortage > 0 &&
            shares_the_shortage(profile, memory))
            add_to_foot(table, json_sprintf("%s also held %s that was idle.", memory->name,
                                            bytes_text(memory->idle_at_shortage).text));
    }
    uint64_t later = profile->progress.allocations - shortage->allocations_before;
    if (later > 0)
        add_to_foot(table, json_sprintf("The program went on, and made %s.",
                                        text_plural(later, "more allocation").text));
    return table;
}

json_t *site_tables_in_interval(struct analysis *analysis, struct profile *profile)
{
    const struct interval *interval = &profile->interval;
    if (!interval_is_chosen(interval))
        return NULL;
    uint64_t from = interval->from.reached_at;
    json_t *title =
        json_sprintf("Allocated from %s to %s, and still live at the latter", text_time(from).text,
                     text_time(larger(from, interval->end_time)).text);
    return table_of(analysis, profile, NULL, IN_INTERVAL, title);
}

json_t *site_tables_of(struct analysis *analysis, struct profile *profile)
{
    json_t *tables = json_array();
    add_unless_empty(tables,
                     table_of(analysis, profile, NULL, FAILED, json_string("Failed allocations")));
    for (size_t i = 0; i < profile->memory_count; i++) {
        const struct memory *memory = profile->memories[i];
        json_t *title =
            json_sprintf("At the peak of %s: %s after %s", memory->name,
                         bytes_text(memory->peak_bytes).text, text_time(memory->peak_time).text);
        json_t *table = table_of(analysis, profile, memory, AT_PEAK, title);
        json_object_set_new(table, "folded", json_true());
        add_unless_empty(tables, table);
    }
    json_t *live = json_string(profile->state == TRACE_COMPLETE ? "Leaks: live at exit"
                                                                : "Live where the trace stops");
    json_array_append_new(tables, table_of(analysis, profile, NULL, LIVE, live));
    add_unless_empty(tables, table_of(analysis, profile, NULL, DESTROYED,
                                      json_string("Never freed, and destroyed by a reset")));
    json_array_append_new(tables, table_of(analysis, profile, NULL, CHURN,
                                           json_string("Churn: allocated and freed repeatedly")));
    return tables;
}
