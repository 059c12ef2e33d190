/* What the hooks measure of the program's allocation and free calls. */
#pragma once

#include <stdint.h>

/* Nanoseconds in those calls, summed over threads. It grows only with CUPOOL_TIME_CALLS. */
extern _Atomic uint64_t watch_call_time;
