/* CUPOOL_TIME_CALLS: what the hooks measure of the program's allocation and free calls. */
#pragma once

#include "api/callbacks.h"
#include "os/units.h"

#include <stdbool.h>

extern bool call_time_is_measured;

/* Nanoseconds in those calls, summed over threads. */
extern _Atomic uint64_t call_time_total;

#define TIMED(call)                                                 \
    ({                                                              \
        bool timed = call_time_is_measured && !in_callback;         \
        uint64_t began = timed ? read_clock(CLOCK_MONOTONIC) : 0;   \
        CUresult timed_result = (call);                             \
        if (timed)                                                  \
            call_time_total += read_clock(CLOCK_MONOTONIC) - began; \
        timed_result;                                               \
    })
