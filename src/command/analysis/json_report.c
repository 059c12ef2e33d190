#include "command/analysis/json_report.h"

#include "command/analysis/storage.h"
#include "command/analysis/text.h"
#include "os/units.h"
#include "stats/fields.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool json_report_follows(FILE *file)
{
    /* Only the first significant byte is examined, since ungetc can put back only one. */
    int byte = getc(file);
    while (byte > 0 && strchr("\xef\xbb\xbf \t\r\n", byte))
        byte = getc(file);
    if (byte != EOF)
        ungetc(byte, file);
    return byte == '{';
}

/* -1 if there is none. */
static double number_at(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return json_is_number(number) ? json_number_value(number) : -1;
}

static int index_at(const json_t *object, const char *key)
{
    double index = number_at(object, key);
    return index >= 0 && index <= INT_MAX ? (int)index : -1;
}

static cupool_status take(const json_t *object, const char *key, enum unit unit, uint64_t *value,
                          const char *path)
{
    long double number = number_at(object, key) * (long double)(unit == UNIT_TIME ? SECOND : 1);
    if (number < 0 || number > 0x1p63)
        return cupool_fail(CUPOOL_ERROR_FILE, "%s is damaged: %s is not a possible number", path,
                           key);
    *value = (uint64_t)(number + 0.5);
    return CUPOOL_OK;
}

static cupool_status take_pool(struct json_report *report, const json_t *object, const char *path)
{
    const char *name = json_string_value(json_object_get(object, "kind"));
    if (!name)
        return cupool_fail(CUPOOL_ERROR_FILE, "%s is damaged: a pool has no kind", path);
    struct stats pool = {.device = index_at(object, "device")};
    while (pool.kind < KIND_COUNT && strcmp(name, kind_name(pool.kind)) != 0)
        pool.kind++;
    if (pool.kind == KIND_COUNT)
        return CUPOOL_OK;

    cupool_status status = CUPOOL_OK;
    /* Shares are not read, since they are computed from the counts. */
    for (const struct field *field = fields; status == CUPOOL_OK && field < fields + FIELD_COUNT;
         field++)
        if (field->unit != UNIT_SHARE &&
            (!field_is_optional(field) || json_object_get(object, field->key)))
            status = take(object, field->key, field->unit,
                          (uint64_t *)((char *)&pool + field->offset), path);
    APPEND(report->pools, report->pool_count, pool);
    return status;
}

static cupool_status take_report(struct json_report *report, const json_t *object, const char *path)
{
    const json_t *pools = json_object_get(object, "pools");
    double version = number_at(object, "version");
    if (version > JSON_VERSION)
        return cupool_fail(CUPOOL_ERROR_FILE,
                           "%s has version %g, and this cupool reads reports of version %d; use a "
                           "newer one",
                           path, version, JSON_VERSION);
    if (version != JSON_VERSION || !json_is_array(pools))
        return cupool_fail(CUPOOL_ERROR_FILE,
                           "%s is JSON, but not a cupool report: it needs a version and pools",
                           path);
    report->pid = index_at(object, "pid");
    report->rank = index_at(object, "rank");
    report->running = json_is_false(json_object_get(object, "final"));
    report->checked = json_object_get(object, "findings");
    cupool_status status =
        report->checked ? take(object, "findings", UNIT_COUNT, &report->findings, path) : CUPOOL_OK;
    if (status == CUPOOL_OK && json_object_get(object, "unchecked_blocks"))
        status = take(object, "unchecked_blocks", UNIT_COUNT, &report->unchecked_blocks, path);
    if (status == CUPOOL_OK && json_object_get(object, "call_seconds"))
        status = take(object, "call_seconds", UNIT_TIME, &report->call_time, path);
    for (size_t i = 0; status == CUPOOL_OK && i < json_array_size(pools); i++)
        status = take_pool(report, json_array_get(pools, i), path);
    return status;
}

cupool_status json_report_read(struct json_report *report, FILE *file, const char *path)
{
    *report = (struct json_report){0};
    long start = ftell(file);
    json_error_t error;
    json_t *object = json_loadf(file, JSON_DECODE_INT_AS_REAL, &error);
    if (!object) {
        char *reason = text_printable(error.text, strlen(error.text));
        cupool_fail(CUPOOL_ERROR_FILE, "%s is damaged at byte %ld: %s", path,
                    error.position + (start > 0 ? start : 0), reason);
        free(reason);
        return CUPOOL_ERROR_FILE;
    }
    cupool_status status = take_report(report, object, path);
    json_decref(object);
    return status;
}
