/* Takes the process's reports to where CUPOOL_STATS says. No report is lost on the way: processes
 * that were given one path get a file each, and what can't be written goes to stderr. */
#pragma once

#include "options/options.h"
#include "report/emitter.h"

enum destination {
    TO_NOWHERE,
    TO_STREAM, /* each report follows the last */
    TO_FILE,   /* each replaces the last */
};

/* Comes first, once in each process. */
enum destination report_prepare(const struct report_target *target, const struct process *process);

/* Both are thread-safe, and drop a running report once the final one is on its way. The second is
 * for one that no one has asked for just now: of all its failures, only the first gets a line. */
void report_deliver(const struct report *report);
void report_refresh(const struct report *report);
