/* The figures of a pool in the report: one table for the text, the JSON, and whatever reads that
 * JSON back. Numbers are built from integers, because the program's locale may have a decimal
 * comma. */
#pragma once

#include "os/cell.h"
#include "stats/stats.h"

#include <stdbool.h>

/* Keys may be added within a version, never changed. */
#define JSON_VERSION 1

#define WHOLE_SHARE 1000000

enum { FIELD_COUNT = 16 };

enum unit { UNIT_COUNT, UNIT_BYTES, UNIT_TIME, UNIT_SHARE /* of the allocations */ };

struct field {
    const char *key;
    const char *label; /* one that ends in a space is completed by "now" or "at exit" */
    size_t offset;     /* in struct stats */
    enum unit unit;
    bool rare; /* text leaves it out while it is zero */
};

extern const struct field fields[FIELD_COUNT];

uint64_t field_value(const struct field *field, const struct stats *pool);
bool field_is_known(const struct field *field, enum kind kind);

/* Whether a report of an earlier release may lack it. */
bool field_is_optional(const struct field *field);

struct cell field_label(const struct field *field, const char *moment);
struct cell field_text(uint64_t value, enum unit unit);

/* In parts of WHOLE_SHARE, rounded down, so that 100% means all. */
uint64_t share_of(uint64_t part, uint64_t whole);

/* As in "device 0" or "pinned". */
struct cell memory_name(enum kind kind, int device);
