/* Reports from a running process, at an interval and on a signal. One thread writes them all; the
 * signal's handler only wakes it. The thread makes no CUDA call, so it goes on through the
 * program's exit handlers, and nothing waits for it to end. */
#pragma once

#include "report/report.h"

/* Gives the present counters. The caller frees their `pools`. */
typedef struct report report_source(void);

/* Call it after report_prepare. It starts a thread and sets a handler only if the options need
 * them. */
void dumps_start(const struct options *options, enum destination destination,
                 report_source *source);
