#include "command/analysis/growth_table.h"

#include "command/analysis/place.h"
#include "command/analysis/storage.h"
#include "command/analysis/text.h"
#include "os/units.h"

#include <stdlib.h>

static const char title[] = "Growth: live bytes keep rising";

struct row {
    const struct site_trend *site;
    struct growth growth;
    size_t order;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    if (a->growth.has_stopped != b->growth.has_stopped)
        return a->growth.has_stopped ? 1 : -1;
    if (a->growth.rise.bytes != b->growth.rise.bytes)
        return a->growth.rise.bytes < b->growth.rise.bytes ? 1 : -1;
    return (a->order > b->order) - (a->order < b->order);
}

static struct cell rate_text(double bytes)
{
    return bytes > 0 && bytes < 0x1p64 ? bytes_text((uint64_t)(bytes + 0.5)) : cell_of("-");
}

static uint64_t kept_at(const struct tally *tally, uint64_t moment)
{
    return stack_level_kept(&tally->level, tally->live.bytes,
                            tally->site_trend->trend.last.allocations, moment);
}

struct contribution {
    const struct tally *tally;
    uint64_t bytes;
};

static int compare_contributions(const void *left, const void *right)
{
    const struct contribution *a = left;
    const struct contribution *b = right;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? 1 : -1;
    return (a->tally->stack > b->tally->stack) - (a->tally->stack < b->tally->stack);
}

/* The stack that has added most to the rise, which need not be the one that holds most. In a leak
 * that is spread over many stacks, the largest may be a single buffer that has nothing to do with
 * it. So the largest are passed over while they make up less than a third. */
static const struct tally *cause_of(const struct row *row)
{
    const struct rise *rise = &row->growth.rise;
    struct contribution *list = NULL;
    size_t count = 0;
    uint64_t total = 0;
    for (const struct tally *tally = row->site->tallies; tally; tally = tally->next_of_site) {
        uint64_t bytes = 0;
        for (size_t i = 0; i < rise->part_count; i++)
            bytes += kept_at(tally, rise->parts[i].to) - kept_at(tally, rise->parts[i].from);
        total += bytes;
        if (bytes > 0)
            APPEND(list, count, (struct contribution){tally, bytes});
    }
    if (count == 0)
        return row->site->tallies;
    qsort(list, count, sizeof *list, compare_contributions);
    size_t chosen = 0;
    for (uint64_t sum = list[0].bytes; sum < total / 3;)
        sum += list[++chosen].bytes;
    const struct tally *cause = list[chosen].tally;
    free(list);
    return cause;
}

static json_t *row_of(struct analysis *analysis, struct profile *profile, const struct row *row,
                      uint64_t most)
{
    const struct growth *growth = &row->growth;
    const struct tally *cause = cause_of(row);
    struct cell each_step = rate_text(growth->rise.each_step);
    json_t *place = place_of(&analysis->symbols, profile_stack(profile, cause));
    json_object_set_new(
        place, "cells",
        json_pack("[s s s* s s s]", cause->memory->name, bytes_text(growth->rise.bytes).text,
                  profile->progress.step_name ? each_step.text : NULL,
                  rate_text(growth->rise.each_second).text, text_time(growth->since).text,
                  growth->has_stopped ? text_time(growth->until).text : "the end"));
    json_object_set_new(place, "share", json_real((double)growth->rise.bytes / (double)most));
    json_object_set_new(place, "rise",
                        json_pack("{ss sf sf}", "memory", cause->memory->name, "since",
                                  (double)growth->since, "until", (double)growth->until));
    return place;
}

static bool is_of_python(const struct profile *profile)
{
    for (size_t i = 0; i < profile->stack_count; i++)
        if (profile->stacks[i].python_count > 0)
            return true;
    return false;
}

/* Python frees everything at its end, so the table of leaks would be taken for an all-clear. */
static json_t *table_of_none(void)
{
    return json_pack("{ss s[] s[] ss}", "title", title, "columns", "rows", "foot",
                     "At no site did they rise steadily. For a rare or short leak, --from and --to "
                     "show what an interval left behind.");
}

uint64_t growth_table_most(const struct profile *profile)
{
    uint64_t most = 0;
    struct growth growths[GROWTH_LIMIT];
    FOR_EACH_VALUE (struct site_trend, site, &profile->site_trends)
        for (size_t i = trend_find_growth(&site->trend, &profile->progress, growths); i-- > 0;)
            most = larger(most, growths[i].rise.bytes);
    return most;
}

json_t *growth_table_of(struct analysis *analysis, struct profile *profile)
{
    struct row *rows = NULL;
    size_t count = 0;
    uint64_t most = 0;
    FOR_EACH_VALUE (struct site_trend, site, &profile->site_trends) {
        struct growth growths[GROWTH_LIMIT];
        for (size_t i = trend_find_growth(&site->trend, &profile->progress, growths); i-- > 0;) {
            struct row row = {site, growths[i], count};
            most = larger(most, row.growth.rise.bytes);
            APPEND(rows, count, row);
        }
    }
    if (count == 0)
        return is_of_python(profile) ? table_of_none() : NULL;
    qsort(rows, count, sizeof *rows, compare_rows);

    json_t *list = json_array();
    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++)
        if (i < analysis->top)
            json_array_append_new(list, row_of(analysis, profile, &rows[i], most));
        else
            rest += rows[i].growth.rise.bytes;
    free(rows);
    const char *step = profile->progress.step_name;
    json_t *foot =
        count <= analysis->top
            ? NULL
            : json_sprintf("And %s, with %s.", text_plural(count - analysis->top, "more site").text,
                           bytes_text(rest).text);
    return json_pack("{ss s[s s o* s s s] so so* si}", "title", title, "columns", "memory",
                     "grew by", step ? json_sprintf("per %s", step) : NULL, "per second", "from",
                     "until", "rows", list, "foot", foot, "names", 1);
}
