#include "report/emitter.h"

#include "os/quote.h"
#include "os/sizes.h"
#include "os/units.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

/* Keys may be added within a version, never changed. */
enum { JSON_VERSION = 1 };

enum { CELL_SIZE = 32, LABEL_WIDTH = 28, COLUMN_WIDTH = 14, COLUMNS = 4 };

enum unit { COUNT, BYTES, TIME, SHARE_OF_ALLOCATIONS };

struct field {
    const char *key;
    const char *label; /* one that ends in a space is completed by "now" or "at exit" */
    size_t offset;
    enum unit unit;
    bool rare; /* the text leaves it out while it is zero */
};

#define AT(member) offsetof(struct stats, member)

static const struct field fields[] = {
    {"allocations", "allocations", AT(allocations), COUNT, false},
    {"frees", "frees", AT(frees), COUNT, false},
    {"failures", "failed allocations", AT(failures), COUNT, true},
    {"hits", "hits", AT(hits), COUNT, false},
    {"hit_rate", "hit rate", AT(hits), SHARE_OF_ALLOCATIONS, false},
    {"cumulative_bytes", "cumulative", AT(cumulative_bytes), BYTES, false},
    {"peak_bytes", "peak live", AT(peak_bytes), BYTES, false},
    {"live_bytes", "live ", AT(live_bytes), BYTES, false},
    {"live_count", "blocks live ", AT(live_count), COUNT, false},
    {"destroyed_bytes", "destroyed by a reset", AT(destroyed_bytes), BYTES, true},
    {"destroyed_count", "blocks destroyed by a reset", AT(destroyed_count), COUNT, true},
    {"peak_reserved_bytes", "peak reserved", AT(peak_reserved_bytes), BYTES, false},
    {"reserved_bytes", "reserved ", AT(reserved_bytes), BYTES, false},
    {"driver_seconds", "time in the driver", AT(driver_time), TIME, false},
    {0},
};

static uint64_t value_of(const struct stats *pool, const struct field *field)
{
    uint64_t value = *(const uint64_t *)((const char *)pool + field->offset);
    if (field->unit != SHARE_OF_ALLOCATIONS || value == 0)
        return value;
    /* In millionths, rounded down, so that 100% means every one. */
    return (uint64_t)((long double)value * 1000000 / (long double)pool->allocations);
}

static void format_tenths(char *cell, uint64_t tenths, const char *suffix)
{
    snprintf(cell, CELL_SIZE, "%" PRIu64 ".%" PRIu64 "%s", tenths / 10, tenths % 10, suffix);
}

static void format_for_text(char *cell, uint64_t value, enum unit unit)
{
    if (unit == BYTES)
        snprintf(cell, CELL_SIZE, "%s", bytes_text(value).text);
    else if (unit == SHARE_OF_ALLOCATIONS)
        format_tenths(cell, value / 1000, "%");
    else if (unit == TIME && value >= 10 * SECOND)
        format_tenths(cell, value / (SECOND / 10), " s");
    else if (unit == TIME)
        format_tenths(cell, value / (MILLISECOND / 10), " ms");
    else
        snprintf(cell, CELL_SIZE, "%" PRIu64, value);
}

static void emit_row(FILE *out, const struct field *field, const struct stats *pools, size_t count,
                     const char *moment)
{
    bool shown = !field->rare;
    for (size_t i = 0; i < count; i++)
        shown |= value_of(&pools[i], field) != 0;
    if (!shown)
        return;

    int length = (int)strlen(field->label);
    fprintf(out, "  %s%-*s", field->label, LABEL_WIDTH - length,
            field->label[length - 1] == ' ' ? moment : "");
    for (size_t i = 0; i < count; i++) {
        char cell[CELL_SIZE];
        format_for_text(cell, value_of(&pools[i], field), field->unit);
        /* The driver serves stream-ordered allocations, out of cupool's sight. */
        bool unknown =
            pools[i].kind == KIND_ASYNC && (field->offset == AT(hits) || field->unit == TIME);
        fprintf(out, " %*s", COLUMN_WIDTH - 1, unknown ? "-" : cell);
    }
    fputc('\n', out);
}

static void emit_table(FILE *out, const struct stats *pools, size_t count, const char *moment)
{
    char cell[CELL_SIZE];
    fprintf(out, "  %*s", LABEL_WIDTH, "");
    for (size_t i = 0; i < count; i++) {
        if (pools[i].device == NO_DEVICE)
            snprintf(cell, sizeof cell, "%s", kind_name(pools[i].kind));
        else
            snprintf(cell, sizeof cell, "%s %d", kind_name(pools[i].kind), pools[i].device);
        fprintf(out, "%*s", COLUMN_WIDTH, cell);
    }
    fputc('\n', out);

    for (const struct field *field = fields; field->key; field++)
        emit_row(out, field, pools, count, moment);
    for (enum bypass reason = BYPASS_NONE + 1; reason < BYPASS_COUNT; reason++) {
        snprintf(cell, sizeof cell, "not pooled: %s", bypass_name(reason));
        struct field field = {NULL, cell, AT(bypassed) + reason * sizeof(uint64_t), COUNT, true};
        emit_row(out, &field, pools, count, moment);
    }
}

static const char *command_of(const struct process *process)
{
    return process->command ? process->command : "";
}

void emit_text(FILE *out, const struct report *report)
{
    const struct process *process = report->process;
    fprintf(out, "cupool: %s (pid %d", command_of(process), process->pid);
    if (process->rank != NO_RANK)
        fprintf(out, ", rank %d", process->rank);
    fputs(" on ", out);
    quote_for_shell(out, process->host);
    fputs(report->running ? ", still running)" : ")", out);
    fputs(report->pool_count > 0 ? "\n" : " made no allocation that cupool serves\n", out);

    for (size_t first = 0; first < report->pool_count; first += COLUMNS)
        emit_table(out, report->pools + first, smaller(COLUMNS, report->pool_count - first),
                   report->running ? "now" : "at exit");
    if (report->timed) {
        char cell[CELL_SIZE];
        format_for_text(cell, report->call_time, TIME);
        fprintf(out, "  time in allocation and free calls %8s\n", cell);
    }
    if (report->checked)
        fprintf(out, "  %-*s%*" PRIu64 "\n", LABEL_WIDTH, "findings of CUPOOL_CHECK", COLUMN_WIDTH,
                report->findings);
}

static void emit_json_index(FILE *out, const char *key, int index)
{
    if (index < 0)
        fprintf(out, "\"%s\": null", key);
    else
        fprintf(out, "\"%s\": %d", key, index);
}

static void emit_json_seconds(FILE *out, uint64_t time)
{
    fprintf(out, "%" PRIu64 ".%09" PRIu64, time / SECOND, time % SECOND);
}

static void emit_json_pool(FILE *out, const struct stats *pool)
{
    fprintf(out, "\n    {\n      \"kind\": \"%s\",\n      ", kind_name(pool->kind));
    emit_json_index(out, "device", pool->device);
    for (const struct field *field = fields; field->key; field++) {
        uint64_t value = value_of(pool, field);
        fprintf(out, ",\n      \"%s\": ", field->key);
        if (field->unit == TIME)
            emit_json_seconds(out, value);
        else if (field->unit == SHARE_OF_ALLOCATIONS)
            fprintf(out, "%" PRIu64 ".%06" PRIu64, value / 1000000, value % 1000000);
        else
            fprintf(out, "%" PRIu64, value);
    }
    fputs(",\n      \"bypassed\": {", out);
    for (enum bypass reason = BYPASS_NONE + 1; reason < BYPASS_COUNT; reason++)
        fprintf(out, "\"%s\": %" PRIu64 "%s", bypass_name(reason), pool->bypassed[reason],
                reason + 1 < BYPASS_COUNT ? ", " : "}\n    }");
}

void emit_json(FILE *out, const struct report *report)
{
    const struct process *process = report->process;
    fprintf(out, "{\n  \"version\": %d,\n  \"pid\": %d,\n  \"host\": ", JSON_VERSION, process->pid);
    quote_for_json(out, process->host);
    fputs(",\n  ", out);
    emit_json_index(out, "rank", process->rank);
    fputs(",\n  \"command\": ", out);
    quote_for_json(out, command_of(process));
    fprintf(out, ",\n  \"final\": %s", report->running ? "false" : "true");
    if (report->timed) {
        fputs(",\n  \"call_seconds\": ", out);
        emit_json_seconds(out, report->call_time);
    }
    if (report->checked)
        fprintf(out, ",\n  \"findings\": %" PRIu64, report->findings);
    fputs(",\n  \"pools\": [", out);
    for (size_t i = 0; i < report->pool_count; i++) {
        fputs(i > 0 ? "," : "", out);
        emit_json_pool(out, &report->pools[i]);
    }
    fputs("\n  ]\n}\n", out);
}
