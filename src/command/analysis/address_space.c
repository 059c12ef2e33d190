#include "command/analysis/address_space.h"

#include "command/analysis/storage.h"

#include <stdlib.h>

/* Adds the part of `mapping` from `start` to `end`, unless that is empty. */
static void add_part(struct address_space *space, struct mapping mapping, uint64_t start,
                     uint64_t end)
{
    mapping.range = (struct range){start, end};
    if (range_is_empty(mapping.range))
        return;
    struct mapping *part = storage_zeroed(1, sizeof *part);
    *part = mapping;
    storage_check(range_map_add(&space->mappings, part->range, part) ? part : NULL);
}

static void unmap(struct address_space *space, struct range range)
{
    for (struct mapping *old; (old = range_map_find(&space->mappings, range));) {
        range_map_remove(&space->mappings, old->range.start);
        add_part(space, *old, old->range.start, range.start);
        add_part(space, *old, range.end, old->range.end);
        free(old);
    }
}

void address_space_map(struct address_space *space, const struct trace_record *record,
                       struct module *module)
{
    struct range range = {record->module.lowest, record->module.lowest + record->module.size};
    unmap(space, range);
    add_part(space, (struct mapping){range, record->module.bias, module}, range.start, range.end);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    return range_map_find(&space->mappings, (struct range){address, address + 1});
}

void address_space_clear(struct address_space *space)
{
    unmap(space, (struct range){0, UINT64_MAX});
}
