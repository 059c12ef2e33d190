/* Which module was loaded at each address of a traced process. A zeroed space is empty. */
#pragma once

#include "command/reader/reader.h"
#include "containers/range_map.h"

struct module;

struct mapping {
    struct range range;
    uint64_t bias;
    struct module *module;
};

struct address_space {
    struct range_map mappings;
};

/* Puts the module where a RECORD_MODULE says, over whatever was there. */
void address_space_map(struct address_space *space, const struct trace_record *record,
                       struct module *module);

/* NULL if no module is there. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

void address_space_clear(struct address_space *space);
