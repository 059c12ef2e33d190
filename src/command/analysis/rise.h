/* Measures a rise of a site's floors, without the bursts in it.
 *
 * A site may be the program's own helper for all its allocations. Then the model that it loads, or
 * a buffer that it makes once, lifts the same floors as the leak does. */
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

struct floor {
    struct progress when;
    uint64_t bytes;
    uint64_t fall; /* what the site had freed since its allocation before */
    uint64_t earlier_peak;
    uint64_t own_allocations; /* the site's, so far */
};

enum { RISE_PARTS = 20 };

struct rise {
    uint64_t bytes;
    double each_second; /* 0 if no time has passed */
    double each_step;   /* 0 without marks */

    /* The parts in which a stack that rose is a cause, by the count of the job's allocations. */
    struct rise_part {
        uint64_t from, to;
    } parts[RISE_PARTS];
    size_t part_count;
};

/* The floor at which a steep start ends, or `first` if there is none. */
const struct floor *rise_after_steep_start(const struct floor *first, const struct floor *last);

/* `top` is the level that has stayed in the end, which is at least that of `last`. The rates leave
 * it out. */
struct rise rise_measure(const struct floor *first, const struct floor *last,
                         const struct floor *top);
