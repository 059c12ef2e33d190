/* The one background thread. It gets idle memory to other processes when the program makes no more
 * calls: blocks that have decayed, and any while the device or the host is short of headroom.
 *
 * While the program is launching, it only marks the context as overdue, and the program's next free
 * does the work. If none comes, it uses moments when the GPU is idle. Only for a shortage does it
 * "stall" the program: it holds launches back until the GPU has run out of work. */
#pragma once

#include <stdint.h>

/* What it keeps for each pool. It starts as zeros. */
struct scavenger_timers {
    unsigned ticks_overdue, ticks_since_stall;
    uint64_t stall_timeout; /* grows with each stall that fails */
};

/* It does nothing the second time. */
void scavenger_start_unlocking(void);

/* Call it once the exit has begun. */
void scavenger_stop_unlocking(void);
