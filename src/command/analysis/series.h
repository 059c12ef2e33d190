/* A series is the blocks that a history counts together. As a rule, they have one memory and one
 * path through the flame graph.
 *
 * A history's size goes with the number of its series, so that is bounded. The first paths get
 * theirs for nothing. A later stack must first hold a share of its memory's peak, and that share
 * rises as room runs out. Until then, its blocks are among the small stacks of its site or, if
 * there are too many sites too, among the small sites. */
#pragma once

#include "command/analysis/flame.h"
#include "command/analysis/profile.h"

struct series {
    const struct memory *memory;
    const struct site *site; /* NULL for the small sites */
    const struct box *box;   /* NULL for those, and for a site's small stacks */
    uint32_t number;         /* from 0 */
};

/* Set the first member, which is at least 8. */
struct series_table {
    size_t free_count; /* of paths, and again of sites */
    struct series **items;
    size_t count, path_count;
    struct dictionary index, boxes;
    struct dictionary partial_sites;
};

/* For a block that the tally has just counted. */
const struct series *series_of(struct series_table *table, struct symbols *symbols,
                               const struct profile *profile, struct tally *tally);

/* Whether some blocks of the series' site are among the small sites. */
bool series_site_is_partial(const struct series_table *table, const struct series *series);

void series_table_clear(struct series_table *table);
