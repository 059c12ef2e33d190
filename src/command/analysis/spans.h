/* Ranges of code addresses, for looking up many times. libdw's own searches are linear, which is
 * too slow for a library with half a million symbols. */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

struct span {
    uint64_t low, high;
    union {
        const char *name;
        Dwarf_Die die;
    };
    unsigned preference; /* among spans that begin at the same address */
};

struct spans {
    struct span *items;
    size_t count;
};

void spans_add(struct spans *spans, struct span span);
void spans_sort(struct spans *spans);

/* The last span to begin at or before the address, if it reaches that far. */
struct span *spans_find(const struct spans *spans, uint64_t address);
