/* Runs a trace through the heap, on a fake driver. The heap is global, so a process can replay only
 * one trace. If the host runs out of memory, the process ends (allocators.c). */
#pragma once

#include "command/reader/reader.h"
#include "options/options.h"
#include "stats/stats.h"

/* The counters of one kind of memory on one device. `recorded` has only those that the trace shows:
 * allocations, hits, failures and peak reserved bytes. */
struct comparison {
    struct comparison *next;
    struct stats recorded, replayed;
};

struct setting {
    char *recorded; /* NULL if it wasn't set */
    bool differs;   /* whether the replay used a value that means something else */
};

struct replay_result {
    struct setting *settings; /* one for each row of option_table */
    struct comparison *comparisons;
    enum mode recorded_mode;
    struct options options;
    bool had_async, had_arrays, had_other_kinds, had_inner_pools, had_threads;
    bool was_condensed; /* from `condensed_at` on, where the replay stopped */
    uint64_t condensed_at;
};

/* An option has its value from the environment if it is set there, or else from the trace. The
 * result lasts until the process ends. */
cupool_status replay_trace(struct reader *reader, const struct replay_result **out);
