/* The sizes of blocks that a pool has given back, as in the ghost lists of the ARC cache.
 *
 * A miss that one of them would have served shows that it was worth keeping, and says why it wasn't
 * kept. A zeroed `struct ghosts` is empty. */
#pragma once

#include "containers/bins.h"
#include "stats/stats.h"

struct ghosts {
    struct bins by_size;
    struct ghost *by_age; /* oldest first */
    unsigned count;
};

/* Only the newest few thousand are remembered. */
void ghosts_add(struct ghosts *ghosts, size_t size, enum miss_reason why_it_went);

struct ghost_match {
    enum miss_reason why_it_went; /* MISS_NONE if no ghost fits */
    bool is_recent;
};

/* Removes the best fit of `least` to `most` bytes. It prefers one that is recent, which means that
 * it went less than `recent` nanoseconds ago. */
struct ghost_match ghosts_take(struct ghosts *ghosts, size_t least, size_t most, uint64_t recent);

void ghosts_clear(struct ghosts *ghosts);
