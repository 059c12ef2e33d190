/* Which module lay at each address of a traced process. A later one covers an earlier one. */
#pragma once

#include <stdint.h>

struct mapping {
    uint64_t low, high, bias;
    struct module *module;
};

struct address_space {
    void *tree;
};

void address_space_map(struct address_space *space, struct mapping mapping);
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
void address_space_clear(struct address_space *space);
