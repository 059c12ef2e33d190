#include "analysis/spread.h"

#include "analysis/terminal.h"
#include "analysis/text.h"
#include "os/units.h"

#include <stdlib.h>
#include <string.h>

#define REPORT_VERSION 1

enum unit { COUNT, BYTES, SECONDS, SHARE };

static const struct figure_row {
    const char *key, *label;
    enum unit unit;
    bool rare;        /* left out while it is zero */
    bool pooled_only; /* the driver serves async allocations, out of cupool's sight */
} figures[SPREAD_FIGURE_COUNT] = {
    {"allocations", "allocations", COUNT, false, false},
    {"frees", "frees", COUNT, false, false},
    {"failures", "failed allocations", COUNT, true, false},
    {"hits", "hits", COUNT, false, true},
    {"hit_rate", "hit rate", SHARE, false, true},
    {"cumulative_bytes", "cumulative", BYTES, false, false},
    {"peak_bytes", "peak live", BYTES, false, false},
    {"live_bytes", "live at exit", BYTES, false, false},
    {"live_count", "blocks live at exit", COUNT, false, false},
    {"destroyed_bytes", "destroyed by a reset", BYTES, true, false},
    {"destroyed_count", "blocks destroyed by a reset", COUNT, true, false},
    {"peak_reserved_bytes", "peak reserved", BYTES, false, false},
    {"reserved_bytes", "reserved at exit", BYTES, false, false},
    {"driver_seconds", "time in the driver", SECONDS, false, true},
};

static double number_at(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return json_is_number(number) ? json_number_value(number) : -1;
}

static void name_holder(struct range *range, const json_t *report, const json_t *pool)
{
    const char *key = number_at(report, "rank") >= 0 ? "rank" : "pid";
    double device = number_at(pool, "device");
    snprintf(range->holder, sizeof range->holder,
             device < 0 ? "%s %.10g" : "%s %.10g, device %.10g", key, number_at(report, key),
             device);
}

static cupool_status add_pool(struct spread *spread, const json_t *report, const json_t *pool,
                              const char *path)
{
    const char *name = json_string_value(json_object_get(pool, "kind"));
    if (!name)
        return cupool_fail(CUPOOL_ERROR_FILE, "%s is damaged: a pool has no kind", path);
    enum kind kind = 0;
    while (kind < KIND_COUNT && strcmp(name, kind_name(kind)) != 0)
        kind++;
    if (kind == KIND_COUNT)
        return CUPOOL_OK;

    spread->pools[kind]++;
    for (size_t i = 0; i < SPREAD_FIGURE_COUNT; i++) {
        const struct figure_row *row = &figures[i];
        if (!json_object_get(pool, row->key) || (row->pooled_only && kind == KIND_ASYNC))
            continue;
        double value = number_at(pool, row->key);
        if (value < 0 || value * (row->unit == SECONDS ? (double)SECOND : 1) > 0x1p63)
            return cupool_fail(CUPOOL_ERROR_FILE, "%s is damaged: %s is not a possible number",
                               path, row->key);
        struct range *range = &spread->ranges[kind][i];
        if (range->count == 0 || value < range->least)
            range->least = value;
        if (range->count == 0 || value > range->most) {
            range->most = value;
            name_holder(range, report, pool);
        }
        range->sum += value;
        range->count++;
    }
    return CUPOOL_OK;
}

static cupool_status add_report(struct spread *spread, const json_t *report, const char *path)
{
    const json_t *pools = json_object_get(report, "pools");
    double version = number_at(report, "version");
    if (version > REPORT_VERSION)
        return cupool_fail(CUPOOL_ERROR_FILE,
                           "%s has version %g, and this cupool reads reports of version %d; use a "
                           "newer one",
                           path, version, REPORT_VERSION);
    if (version != REPORT_VERSION || !json_is_array(pools))
        return cupool_fail(CUPOOL_ERROR_FILE,
                           "%s is JSON, but not a cupool report: it needs a version and pools",
                           path);
    spread->reports++;
    spread->running += json_is_false(json_object_get(report, "final"));
    cupool_status status = CUPOOL_OK;
    for (size_t i = 0; status == CUPOOL_OK && i < json_array_size(pools); i++)
        status = add_pool(spread, report, json_array_get(pools, i), path);
    return status;
}

cupool_status spread_add(struct spread *spread, FILE *file, const char *path)
{
    json_error_t error;
    json_t *report = json_loadf(file, JSON_DECODE_INT_AS_REAL, &error);
    if (!report) {
        char *reason = text_printable(error.text, strlen(error.text));
        cupool_fail(CUPOOL_ERROR_FILE, "%s is damaged at byte %d: %s", path, error.position,
                    reason);
        free(reason);
        return CUPOOL_ERROR_FILE;
    }
    cupool_status status = add_report(spread, report, path);
    json_decref(report);
    return status;
}

static json_t *cell_of(double value, enum unit unit)
{
    if (unit == BYTES)
        return json_string(text_bytes((uint64_t)(value + 0.5)).text);
    if (unit == SECONDS)
        return json_string(text_time((uint64_t)(value * SECOND)).text);
    if (unit == SHARE)
        return json_string(text_share(value, 1).text);
    if (value < 1000 && value != (double)(unsigned)value)
        return json_sprintf("%.1f", value);
    return json_string(text_count((uint64_t)(value + 0.5)).text);
}

static json_t *rows_of(const struct range *ranges)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < SPREAD_FIGURE_COUNT; i++) {
        const struct range *range = &ranges[i];
        enum unit unit = figures[i].unit;
        if (range->count == 0 || (figures[i].rare && range->most == 0))
            continue;
        json_t *cells =
            json_pack("[sooo s*]", figures[i].label, cell_of(range->least, unit),
                      cell_of(range->sum / (double)range->count, unit), cell_of(range->most, unit),
                      range->most > range->least ? range->holder : NULL);
        json_array_append_new(rows, json_pack("{so}", "cells", cells));
    }
    return rows;
}

void spread_print(FILE *out, const struct spread *spread)
{
    fprintf(out, "%s\n", text_plural(spread->reports, "report").text);
    if (spread->running > 0)
        fprintf(out,
                "In %zu of them the process was still running, so \"at exit\" means when it last "
                "wrote.\n",
                spread->running);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (spread->pools[kind] == 0)
            continue;
        json_t *title =
            json_sprintf("%s: %s", kind_name(kind), text_plural(spread->pools[kind], "pool").text);
        json_t *table =
            json_pack("{so s[sssss] so si}", "title", title, "columns", "", "minimum", "mean",
                      "maximum", "maximum in", "rows", rows_of(spread->ranges[kind]), "names", 1);
        terminal_table(out, table, false);
        json_decref(table);
    }
}
