/* The thread of a traced run. Ten times a second it writes out what the trace has held back, and
 * samples NVML's figure (heap/charges.h). It takes a last sample as the process exits. */
#pragma once

/* It does nothing unless there is a trace. Call it once. */
void sampler_start(void);

/* Follows the creation of a context. Exit handlers run in reverse, so the thread then ends before
 * any that NVML or the driver has registered by now. */
void sampler_watch_exit(void);
