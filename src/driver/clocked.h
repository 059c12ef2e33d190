/* The time that the program's own calls spend in the driver. */
#pragma once

#include "os/units.h"

#include <cuda.h>

/* Makes the call, and adds its nanoseconds to the variable `time`. */
#define CLOCKED(time, call)                                   \
    ({                                                        \
        uint64_t clocked_from = read_clock(CLOCK_MONOTONIC);  \
        CUresult clocked_result = (call);                     \
        (time) += read_clock(CLOCK_MONOTONIC) - clocked_from; \
        clocked_result;                                       \
    })
