#include "containers/range_map.h"

#include <search.h>
#include <stdlib.h>

struct range_entry {
    struct range range;
    void *value;
};

/* Ranges that overlap compare equal. */
static int compare(const void *left, const void *right)
{
    const struct range *a = &((const struct range_entry *)left)->range;
    const struct range *b = &((const struct range_entry *)right)->range;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct range_entry *find_entry(const struct range_map *map, struct range range)
{
    struct range_entry **node =
        range_is_empty(range) ? NULL
                              : tfind(&(struct range_entry){range, NULL}, &map->root, compare);
    return node ? *node : NULL;
}

bool range_map_add(struct range_map *map, struct range range, void *value)
{
    struct range_entry *entry = range_is_empty(range) ? NULL : malloc(sizeof *entry);
    if (!entry)
        return false;
    *entry = (struct range_entry){range, value};
    struct range_entry **node = tsearch(entry, &map->root, compare);
    if (node && *node == entry)
        return true;
    free(entry);
    return false;
}

void *range_map_find(const struct range_map *map, struct range range)
{
    const struct range_entry *entry = find_entry(map, range);
    return entry ? entry->value : NULL;
}

void range_map_remove(struct range_map *map, uint64_t address)
{
    struct range_entry *entry = find_entry(map, (struct range){address, address + 1});
    if (entry)
        tdelete(entry, &map->root, compare);
    free(entry);
}

void range_map_clear(struct range_map *map)
{
    tdestroy(map->root, free);
    map->root = NULL;
}
