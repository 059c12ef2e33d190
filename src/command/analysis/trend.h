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

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How far a job has got. Its steps are the marks of the name that it has used most. */
struct progress {
    uint64_t allocations, frees, time;
    const char *step_name; /* NULL before any mark */
    uint64_t step;
};

/* Zeroed, it is ready. */
struct trend {
    uint64_t live, peak;
    uint64_t high; /* just after the latest allocation */
    uint64_t first_allocation;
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
    uint64_t from, to;  /* bytes, without those that a step frees again */
    double each_second; /* 0 if no time has passed */
    double each_step;   /* 0 without marks */
};

/* Returns whether the site has grown steadily. `end` is the job's last allocation. */
bool trend_find_growth(const struct trend *trend, const struct progress *end,
                       struct growth *growth);

void trend_clear(struct trend *trend);
