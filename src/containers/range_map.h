/* A tree from ranges of addresses, which don't overlap, to pointers. The caller does the locking,
 * and owns what the pointers lead to. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From `start` up to, but not including, `end`. */
struct range {
    uint64_t start, end;
};

struct range_map {
    void *root;
};

static inline bool range_is_empty(struct range range)
{
    return range.start >= range.end;
}

/* Returns false, and adds nothing, if the range is empty or overlaps another, or if the host is out
 * of memory. */
bool range_map_add(struct range_map *map, struct range range, void *value);

/* The value of any one range that overlaps this one, or NULL. */
void *range_map_find(const struct range_map *map, struct range range);

/* Removes the range that holds the address, if there is one. */
void range_map_remove(struct range_map *map, uint64_t address);

/* Leaves the map empty. */
void range_map_clear(struct range_map *map);
