/* How much faster one series of runs is than another, and how sure that is. It is only arithmetic.
 *
 * Every time of one series is divided by every time of the other. The most extreme of those ratios
 * are dropped, as many as the Mann-Whitney test allows at 99%, and the rest give the range. That
 * assumes nothing about the shape of the noise, and one stray run can't make a gain. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MOST_RUNS = 100 };

struct speedup {
    double ratio;     /* of the medians; above 1 is faster */
    double low, high; /* the range that the noise leaves */
};

/* Here and below, `count` is from 1 to MOST_RUNS. */
uint64_t median_of(const uint64_t *times, size_t count);

struct speedup speedup_of(const uint64_t *before, const uint64_t *after, size_t count);
