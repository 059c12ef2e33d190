/* Live and reserved bytes over time, in bounded space. Time is cut into slices whose width doubles
 * whenever there are too many, and a slice keeps its highest level and its last. So a short trace
 * is exact, and a long one loses no peak. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { TIMELINE_SLICE_LIMIT = 16384 };

struct level {
    uint64_t time, live, reserved;
};

struct timeline {
    struct slice *slices; /* only those in which something happened */
    size_t count;
    unsigned width_bits;
};

void timeline_add(struct timeline *timeline, struct level level);

/* The steps to draw, from at most `slice_limit` slices. The caller frees them. */
struct level *timeline_steps(const struct timeline *timeline, size_t slice_limit, size_t *count);

void timeline_clear(struct timeline *timeline);
