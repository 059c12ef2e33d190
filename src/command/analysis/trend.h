/* Tells whether a site's live bytes keep rising, in one pass and in bounded space.
 *
 * The level is sampled just before each of the site's allocations, so the frees at a job's end
 * play no part. A sample that no later one has come down to is a floor: memory that has stayed.
 * A site that leaks adds floors all through its time. One that frees what it allocates keeps only
 * those of its last step, and one that is full adds no more.
 *
 * The clock for this is the count of the job's allocations, since a job may spend most of its time
 * starting up or waiting. */
#pragma once

#include "command/analysis/rise.h"

/* Zeroed, it is ready. */
struct trend {
    uint64_t live, peak;
    uint64_t high; /* just after the latest allocation */
    uint64_t first_allocation, own_allocations;
    struct progress last; /* at the latest allocation */
    uint64_t spacing;     /* the fewest allocations between floors, once there have been too many */
    struct floor *floors;
    size_t floor_count;
};

void trend_add(struct trend *trend, uint64_t bytes, const struct progress *now);
void trend_subtract(struct trend *trend, uint64_t bytes);

struct growth {
    uint64_t since, until; /* times */
    bool has_stopped;
    struct rise rise; /* without bursts, or the bytes that a step frees again */
};

enum { GROWTH_LIMIT = 2 };

/* Returns how many times the site has grown steadily: twice if a long and steep rise has given way
 * to a slower one. `end` is the job's last allocation. */
size_t trend_find_growth(const struct trend *trend, const struct progress *end,
                         struct growth growths[GROWTH_LIMIT]);

void trend_clear(struct trend *trend);
