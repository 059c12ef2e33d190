/* A hash table from an address, or any other 64-bit key, to a value of a fixed size.
 *
 * Values lie in the table itself, so an entry costs no allocation and little more than its own
 * bytes: a trace may have tens of millions of live blocks, and uthash takes over 100 bytes for
 * each. In return, a pointer to a value lasts only until the next entry is added or removed.
 *
 * The caller does the locking. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_map {
    uint64_t *slots; /* each is a key and then its value */
    size_t slot_words, capacity, count;
    uint64_t seed;
    bool has_zero_key;
};

/* The value, or NULL. */
void *address_map_find(const struct address_map *map, uint64_t address);

/* The value, which is zeroed if it is new. NULL if the host is out of memory. `value_size` is the
 * same for all of a map's entries. */
void *address_map_add(struct address_map *map, uint64_t address, size_t value_size);

/* Does nothing if there is no such entry. */
void address_map_remove(struct address_map *map, uint64_t address);

/* Visits the values in no particular order: pass NULL first, then the previous answer. */
void *address_map_next(const struct address_map *map, const void *previous);

/* The address whose value this is. */
static inline uint64_t address_map_key(const void *value)
{
    return ((const uint64_t *)value)[-1];
}

/* Leaves the map empty, with no memory. */
void address_map_clear(struct address_map *map);
