/* All that `cupool compare` has seen of a program. The verdict is made from this alone. */
#pragma once

#include "command/compare/speedup.h"
#include "stats/stats.h"

enum side {
    SIDE_BARE,
    SIDE_POOLED, /* the mode that the user has chosen, or else the default one */
    SIDE_FAST,   /* fast mode, if the user has chosen none */
    SIDE_COUNT
};

/* Sums over the reports of one run's processes. */
struct figures {
    size_t reports, unfinished, unread;
    uint64_t call_time, allocations, failures, hits, cumulative_bytes;
    uint64_t poolable;                       /* of those allocations */
    uint64_t peak_live[2], peak_reserved[2]; /* on GPUs, and pinned */
    bool has_created_pools;                  /* with cudaMemPoolCreate */
    struct {
        uint64_t allocations, hits, driver_time;
    } kinds[KIND_COUNT];
};

/* How a side's outputs compare with the bare ones, from the best to the worst. */
enum match {
    MATCH_SAME,
    MATCH_BUT_NUMBERS, /* the same, but for numbers that vary among the bare runs too */
    MATCH_UNKNOWN,     /* the bare runs vary in more than numbers, or in many lines */
    MATCH_DIFFERENT,
};

/* The timed runs of one side. */
struct runs {
    const char *name; /* "bare", or the mode's */
    size_t count;
    uint64_t wall_times[MOST_RUNS], call_times[MOST_RUNS];
    enum match output;

    /* Of the last run. No run follows one that has ended differently from the first bare run. */
    int status; /* as from waitpid */
    bool ended_differently;
    struct figures figures;
};

struct evidence {
    struct runs sides[SIDE_COUNT];
    uint64_t warm_up_time;
    int warm_up_status;
    bool printed_nothing;  /* on stdout, so that outputs which match prove nothing */
    const char *framework; /* one with a pool of its own that the program has loaded, or NULL */
};
