/* The slices of time that a history is cut into, and how they merge to stay few.
 *
 * A slice begins at a multiple of the width, or at one of the program's marks. Time in which
 * nothing happened has none. A slice holds sums that tell exactly what each series did in it, and
 * merging two gives the sums that one longer slice would have had. So only the resolution is ever
 * lost. */
#pragma once

#include "command/analysis/dictionary.h"
#include "command/analysis/series.h"

/* A sum is a total, which is negative as a two's complement. */
enum sum_kind {
    SUM_ALLOCATED, /* whether or not it was freed again */
    SUM_RISE,      /* the change from the slice's start to the peak of the series' memory in it */
    SUM_CHANGE,    /* plus n: the change in the live blocks that were allocated n slices earlier */
};

/* A memory's first highest level in a slice, which may be the one at its start. */
struct slice_peak {
    uint64_t bytes, time;
    uint64_t highest; /* what a condensed trace says that it has left out, or 0 */
    uint64_t moves;   /* how often the peak has moved on */
    bool is_claim;    /* an inner pool took a block then, so it wins over an equal, earlier peak */
};

struct slice_mark {
    uint64_t name; /* its number in the trace */
    uint64_t number;
    uint64_t place; /* among the marks of its name that the trace has, from 0 */
};

struct time_slice {
    uint64_t start;
    uint32_t serial; /* how many slices were begun before it */
    bool has_mark;
    struct slice_mark mark;
    struct address_map sums;  /* by series << 32 | kind */
    struct address_map peaks; /* by the memory's address */
};

struct slices {
    struct time_slice *items;
    size_t count, sum_limit;
    uint32_t next_serial;
    uint64_t width;
    struct dictionary mark_names;
    unsigned name_stride_bits;
    bool lacks_marks;
};

struct slices slices_create(size_t sum_limit);

void slices_add_sum(struct time_slice *slice, uint32_t series, uint32_t kind, struct total amount);

/* Fills in the mark's place. Returns whether a slice is to begin at it. */
bool slices_count_mark(struct slices *slices, struct slice_mark *mark);

/* Merges slices until they are within the limits. The last one must have all its sums. */
void slices_fit(struct slices *slices, const struct series_table *series);

/* For an event at this time, which is a mark unless `mark` is NULL. */
void slices_begin(struct slices *slices, uint64_t time, const struct slice_mark *mark);

/* How many slices before the last is the one that now includes the slice of this serial. */
uint32_t slices_age(const struct slices *slices, uint32_t serial);

void slices_clear(struct slices *slices);
