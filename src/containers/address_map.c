/* Open addressing with linear probing. A key of 0 marks an empty slot, so the entry for that key
 * has a slot of its own, after the others. */
#include "containers/address_map.h"

#include "containers/scramble.h"
#include "os/units.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

static uint64_t *slot_at(const struct address_map *map, size_t index)
{
    return map->slots + index * map->slot_words;
}

static size_t home_of(const struct address_map *map, uint64_t key)
{
    return scramble(key, map->seed) & (map->capacity - 1);
}

/* The index of the slot that has the key, or of the empty one where it would go. */
static inline size_t index_for(const struct address_map *map, uint64_t key)
{
    if (key == 0)
        return map->capacity;
    size_t index = home_of(map, key);
    while (*slot_at(map, index) != 0 && *slot_at(map, index) != key)
        index = (index + 1) & (map->capacity - 1);
    return index;
}

static bool is_used(const struct address_map *map, size_t index)
{
    return index == map->capacity ? map->has_zero_key : *slot_at(map, index) != 0;
}

/* Slots are a few words long, for which a call of memcpy costs more than the copy. */
static void copy_slot(const struct address_map *map, uint64_t *to, const uint64_t *from)
{
    for (size_t i = 0; i < map->slot_words; i++)
        to[i] = from[i];
}

static bool grow(struct address_map *map, size_t value_size)
{
    struct address_map grown = *map;
    grown.slot_words = 1 + round_up(value_size, sizeof(uint64_t)) / sizeof(uint64_t);
    grown.capacity = larger(2 * map->capacity, FIRST_CAPACITY);
    grown.slots = calloc(grown.capacity + 1, grown.slot_words * sizeof(uint64_t));
    if (!grown.slots)
        return false;
    grown.seed = map->slots ? map->seed : read_clock(CLOCK_REALTIME);
    for (size_t i = 0; map->slots && i <= map->capacity; i++)
        if (is_used(map, i))
            copy_slot(map, slot_at(&grown, index_for(&grown, *slot_at(map, i))), slot_at(map, i));
    free(map->slots);
    *map = grown;
    return true;
}

void *address_map_find(const struct address_map *map, uint64_t address)
{
    if (map->count == 0)
        return NULL;
    uint64_t *slot = slot_at(map, index_for(map, address));
    return (address == 0 ? map->has_zero_key : *slot != 0) ? slot + 1 : NULL;
}

void *address_map_add(struct address_map *map, uint64_t address, size_t value_size)
{
    if (map->count >= map->capacity / 4 * 3 && !address_map_find(map, address) &&
        !grow(map, value_size))
        return NULL;
    size_t index = index_for(map, address);
    uint64_t *slot = slot_at(map, index);
    if (is_used(map, index))
        return slot + 1;
    *slot = address;
    map->has_zero_key |= address == 0;
    map->count++;
    return memset(slot + 1, 0, value_size);
}

void address_map_remove(struct address_map *map, uint64_t address)
{
    size_t gap = map->count > 0 ? index_for(map, address) : 0;
    if (map->count == 0 || !is_used(map, gap))
        return;
    map->count--;
    if (address == 0) {
        map->has_zero_key = false;
        return;
    }

    /* A search stops at an empty slot, so entries that were pushed past this one move back. */
    size_t mask = map->capacity - 1;
    for (size_t i = (gap + 1) & mask; is_used(map, i); i = (i + 1) & mask) {
        if (((i - home_of(map, *slot_at(map, i))) & mask) >= ((i - gap) & mask)) {
            copy_slot(map, slot_at(map, gap), slot_at(map, i));
            gap = i;
        }
    }
    *slot_at(map, gap) = 0;
}

void *address_map_next(const struct address_map *map, const void *previous)
{
    size_t index =
        previous ? (size_t)((const uint64_t *)previous - 1 - map->slots) / map->slot_words + 1 : 0;
    for (; map->count > 0 && index <= map->capacity; index++)
        if (is_used(map, index))
            return slot_at(map, index) + 1;
    return NULL;
}

void address_map_clear(struct address_map *map)
{
    free(map->slots);
    *map = (struct address_map){0};
}
