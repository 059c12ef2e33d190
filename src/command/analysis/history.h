/* What each series allocated, freed and held over time, so that the page can show any range of it.
 * It is made in the profile's one pass, in bounded space. slices.h and series.h say what is given
 * up for that.
 *
 * The functions that take a profile add to its history, at the time of its latest event. */
#pragma once

#include "command/analysis/slices.h"

/* What a live block has to remember. */
struct origin {
    uint32_t series, slice_serial;
};

struct history {
    struct series_table series;
    struct slices slices;
    struct activity *activities; /* by series, in the last slice */
    size_t activity_count;
    uint32_t *active; /* the series that have any */
    size_t active_count;
};

/* The histories of one page share its room. */
struct history *history_create(size_t histories_in_page);

/* These two follow the tally's own count of the block. */
struct origin history_allocate(struct profile *profile, struct symbols *symbols,
                               struct tally *tally, uint64_t size);
void history_lend(struct profile *profile, struct symbols *symbols, struct tally *lent,
                  uint64_t size, struct origin *origin);

/* This comes before the tally's count. */
void history_free(struct profile *profile, uint64_t size, struct origin origin);

/* For what a condensed trace has in the place of the blocks that it leaves out. */
void history_churn(struct profile *profile, struct symbols *symbols, struct tally *tally,
                   struct total amount);
void history_highest(struct profile *profile, const struct memory *memory, uint64_t bytes);

void history_mark(struct profile *profile, uint64_t name, uint64_t number);

/* Call it after the last event. */
void history_finish(struct history *history);

/* It takes NULL too. */
void history_destroy(struct history *history);
