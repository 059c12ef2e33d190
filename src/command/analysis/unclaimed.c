#include "command/analysis/unclaimed.h"

#include "command/analysis/storage.h"
#include "command/reader/no_memory.h"
#include "os/units.h"

#include <stdlib.h>

struct entry {
    uint64_t start;
    struct block_key key;
};

static struct range range_of(uint64_t start, uint64_t size)
{
    return (struct range){start, start + smaller(size, UINT64_MAX - start)};
}

bool unclaimed_take(struct unclaimed *unclaimed, uint64_t start, uint64_t size,
                    struct block_key *key)
{
    struct range range = range_of(start, size);
    struct entry *entry = range_is_empty(range) ? NULL : range_map_find(&unclaimed->ranges, range);
    if (!entry)
        return false;
    *key = entry->key;
    range_map_remove(&unclaimed->ranges, entry->start);
    free(entry);
    return true;
}

static void forget(struct unclaimed *unclaimed, uint64_t start, uint64_t size)
{
    struct block_key key;
    while (unclaimed_take(unclaimed, start, size, &key))
        continue;
}

void unclaimed_add(struct unclaimed *unclaimed, uint64_t start, uint64_t size, struct block_key key)
{
    struct range range = range_of(start, size);
    if (range_is_empty(range))
        return;
    forget(unclaimed, start, size);
    struct entry *entry = storage_zeroed(1, sizeof *entry);
    *entry = (struct entry){start, key};
    if (!range_map_add(&unclaimed->ranges, range, entry))
        no_memory_exit();
}

void unclaimed_clear(struct unclaimed *unclaimed)
{
    forget(unclaimed, 0, UINT64_MAX);
}
