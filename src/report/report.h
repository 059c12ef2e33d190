/* Takes a report to where CUPOOL_STATS says. No report is lost on the way: processes that were
 * given one path get a file each, and what can't be written goes to stderr. */
#pragma once

#include "options/options.h"
#include "report/emitter.h"

void report_deliver(const struct report *report, const struct report_target *target);
