/* Sizes and durations as people type them. The host program's locale plays no part. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A number of bytes, or a share of some memory whose size is known only later. */
struct amount {
    size_t bytes;
    double percent;
};

size_t amount_of(struct amount amount, size_t memory);

/* Parses a size such as 512M or 5%, with no spaces around it. Leaves `amount` alone on failure. */
bool parse_amount(const char *text, struct amount *amount);

/* Parses a time such as 500ms, with no spaces around it. Leaves `nanoseconds` alone on failure. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/* Whether `text` is one of the space-separated, lower-case `words`, in any ASCII case. */
bool is_one_of(const char *text, const char *words);
