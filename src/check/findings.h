/* Tells the user of a bug that CUPOOL_CHECK has found. */
#pragma once

#include "trace/events.h"

/* The trace gets every finding, and stderr the first of each bug for each allocating stack. `when`
 * completes "found ...". */
void findings_report(const struct finding *finding, const char *when);

/* It needs no lock. */
uint64_t findings_count(void);
