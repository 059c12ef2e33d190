#include "stats/fields.h"

#include "os/units.h"

#include <inttypes.h>
#include <string.h>

#define AT(member) offsetof(struct stats, member)

const struct field fields[FIELD_COUNT] = {
    {"allocations", "allocations", AT(allocations), UNIT_COUNT, false},
    {"frees", "frees", AT(frees), UNIT_COUNT, false},
    {"failures", "failed allocations", AT(failures), UNIT_COUNT, true},
    {"hits", "hits", AT(hits), UNIT_COUNT, false},
    {"hit_rate", "hit rate", AT(hits), UNIT_SHARE, false},
    {"cumulative_bytes", "cumulative", AT(cumulative_bytes), UNIT_BYTES, false},
    {"peak_bytes", "peak live", AT(peak_bytes), UNIT_BYTES, false},
    {"live_bytes", "live ", AT(live_bytes), UNIT_BYTES, false},
    {"live_count", "blocks live ", AT(live_count), UNIT_COUNT, false},
    {"destroyed_bytes", "destroyed by a reset", AT(destroyed_bytes), UNIT_BYTES, true},
    {"destroyed_count", "blocks destroyed by a reset", AT(destroyed_count), UNIT_COUNT, true},
    {"peak_reserved_bytes", "peak reserved", AT(peak_reserved_bytes), UNIT_BYTES, false},
    {"reserved_bytes", "reserved ", AT(reserved_bytes), UNIT_BYTES, false},
    {"peak_created_reserved_bytes", "peak in created pools", AT(peak_created_reserved_bytes),
     UNIT_BYTES, true},
    {"created_reserved_bytes", "in created pools ", AT(created_reserved_bytes), UNIT_BYTES, true},
    {"driver_seconds", "time in the driver", AT(driver_time), UNIT_TIME, false},
};

uint64_t share_of(uint64_t part, uint64_t whole)
{
    return whole > 0 ? (uint64_t)((long double)smaller(part, whole) * WHOLE_SHARE / whole) : 0;
}

uint64_t field_value(const struct field *field, const struct stats *pool)
{
    uint64_t value = *(const uint64_t *)((const char *)pool + field->offset);
    return field->unit == UNIT_SHARE ? share_of(value, pool->allocations) : value;
}

static bool is_about_created_pools(const struct field *field)
{
    return field->offset == AT(created_reserved_bytes) ||
           field->offset == AT(peak_created_reserved_bytes);
}

bool field_is_known(const struct field *field, enum kind kind)
{
    if (field->offset == AT(reserved_bytes) || field->offset == AT(peak_reserved_bytes))
        return kind_has_reserved_bytes(kind);
    if (is_about_created_pools(field))
        return kind == KIND_ASYNC;
    if (field->offset == AT(hits))
        return !kind_is_external(kind);
    return field->unit != UNIT_TIME || !kind_is_async(kind);
}

bool field_is_optional(const struct field *field)
{
    return is_about_created_pools(field);
}

struct cell field_label(const struct field *field, const char *moment)
{
    return cell_of("%s%s", field->label,
                   field->label[strlen(field->label) - 1] == ' ' ? moment : "");
}

static struct cell in_tenths(uint64_t tenths, const char *suffix)
{
    return cell_of("%" PRIu64 ".%" PRIu64 "%s", tenths / 10, tenths % 10, suffix);
}

struct cell field_text(uint64_t value, enum unit unit)
{
    if (unit == UNIT_BYTES)
        return bytes_text(value);
    if (unit == UNIT_SHARE)
        return in_tenths(value / (WHOLE_SHARE / 1000), "%");
    if (unit == UNIT_TIME && value >= 10 * SECOND)
        return in_tenths(value / (SECOND / 10), " s");
    if (unit == UNIT_TIME)
        return in_tenths(value / (MILLISECOND / 10), " ms");
    return cell_of("%" PRIu64, value);
}

struct cell memory_name(enum kind kind, int device)
{
    return cell_of(device == NO_DEVICE ? "%s" : "%s %d", kind_name(kind), device);
}
