/* Runs a trace through the heap, on a stand-in for the driver. A process can do so once. */
#pragma once

#include "options/options.h"
#include "reader/reader.h"
#include "stats/stats.h"

/* One kind on one device. Only the counters that a replay can tell are set in `recorded`. */
struct comparison {
    struct comparison *next;
    struct stats recorded, replayed;
};

struct setting {
    char *recorded; /* NULL if it wasn't set */
    bool differs;   /* in meaning, from the replay's */
};

struct replay_result {
    struct setting *settings; /* one for each row of option_table */
    struct comparison *comparisons;
    struct options options;
    bool had_async, had_threads;
};

/* The settings are those of the environment, and then those that the trace has recorded. The result
 * lasts until the process ends. */
cupool_status replay_trace(struct reader *reader, const struct replay_result **out);
