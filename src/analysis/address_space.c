#include "analysis/address_space.h"

#include "analysis/storage.h"

#include <search.h>
#include <stdlib.h>

/* Mappings that overlap are equal. None in the tree do. */
static int compare(const void *left, const void *right)
{
    const struct mapping *a = left;
    const struct mapping *b = right;
    return (a->low >= b->high) - (b->low >= a->high);
}

static struct mapping *find(const struct address_space *space, const struct mapping *range)
{
    struct mapping **node = tfind(range, &space->tree, compare);
    return node ? *node : NULL;
}

static void insert(struct address_space *space, struct mapping mapping)
{
    if (mapping.low >= mapping.high)
        return;
    struct mapping *kept = storage_zeroed(1, sizeof *kept);
    *kept = mapping;
    storage_check(tsearch(kept, &space->tree, compare));
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    for (struct mapping *old; mapping.low < mapping.high && (old = find(space, &mapping));) {
        tdelete(old, &space->tree, compare);
        insert(space, (struct mapping){old->low, mapping.low, old->bias, old->module});
        insert(space, (struct mapping){mapping.high, old->high, old->bias, old->module});
        free(old);
    }
    insert(space, mapping);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    return find(space, &(struct mapping){.low = address, .high = address + 1});
}

void address_space_clear(struct address_space *space)
{
    tdestroy(space->tree, free);
    space->tree = NULL;
}
