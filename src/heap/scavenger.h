/* The one background thread. It gets idle memory to other processes when the program makes no more
 * calls: blocks that have decayed, that the headroom needs, or that a neighbour asks for.
 *
 * While the program is launching, device memory goes back beside its work. For the other kinds it
 * marks the context as overdue, and the program's next free does the work. If none comes, it uses
 * moments when the GPU is idle. Only once the host has run out of memory does it "stall" the
 * program: it holds launches back until the GPU has run out of work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What it keeps for each pool. It starts as zeros. */
struct scavenger_timers {
    unsigned ticks_overdue, ticks_since_stall;
    uint64_t stall_timeout; /* grows with each stall that fails */
};

/* It does nothing the second time. Returns whether the thread runs. */
bool scavenger_start_unlocking(void);

/* Call it once the exit has begun. */
void scavenger_stop_unlocking(void);
