/* CUPOOL_TIME_CALLS: what the hooks measure of the program's allocation and free calls. */
#pragma once

#include "api/callbacks.h"
#include "os/units.h"

#include <stdbool.h>

extern bool watch_times_calls;

/* Nanoseconds in those calls, summed over threads. */
extern _Atomic uint64_t watch_call_time;

#define TIMED(call)                                                 \
    ({                                                              \
        bool timed = watch_times_calls && !in_callback;             \
        uint64_t began = timed ? read_clock(CLOCK_MONOTONIC) : 0;   \
        CUresult timed_result = (call);                             \
        if (timed)                                                  \
            watch_call_time += read_clock(CLOCK_MONOTONIC) - began; \
        timed_result;                                               \
    })
