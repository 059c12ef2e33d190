/* Busy waiting, for waits shorter than the time that a thread takes to sleep and wake. */
#pragma once

#include "os/units.h"

#include <stdbool.h>

struct spin {
    uint64_t longest;
    uint64_t began; /* starts as 0, so that only a thread that has to spin reads the clock */
};

/* Call it in each round of a busy loop. Returns false once `longest` has passed. */
static inline bool spin_again(struct spin *spin)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    if (spin->began == 0)
        spin->began = now;
    return now - spin->began < spin->longest;
}
