/* Keeps one copy of each distinct text, with a number that is the caller's to use. Entries never
 * move and are never removed.
 *
 * The caller does the locking. A zeroed map is empty. */
#pragma once

#include <stdint.h>

struct text_entry {
    const char *text; /* ends with a NUL */
    uint64_t value;   /* 0 in a new entry */
};

struct text_map {
    struct text_node *nodes;
};

/* The entry for the text, cut to `limit` bytes. NULL if the host is out of memory. */
struct text_entry *text_map_add(struct text_map *map, const char *text, unsigned limit);
