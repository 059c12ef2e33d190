/* Asks the same user's other cupool processes on a GPU for their idle memory, or how much that is.
 * Their scavengers answer (heap/sharing.h). Call these without the lock. */
#pragma once

#include "gpu/board.h"
#include "gpu/devices.h"

/* One call's tries to get memory from the neighbours. Only `device` is set at the start. */
struct plea {
    const struct device *device; /* NULL for every GPU that the process can see */
    uint64_t deadline;
    bool is_over;
};

/* Asks, and returns whether to try the call again. If that still runs out of memory, ask again: a
 * neighbour may be slow, or be ending, which frees its memory too. It says no once all have given
 * what they had, and after a second at the latest. */
bool neighbours_plead(struct plea *plea);

/* What they would give back. One that doesn't answer within 20 ms doesn't count. */
size_t neighbours_idle_bytes(const struct device *device);

struct neighbour {
    int pid;
    char name[SEAT_NAME_SIZE];
    size_t reserved_bytes;
};

/* Fills in those that hold the most, largest first, and returns how many. */
size_t neighbours_largest(const struct device *device, struct neighbour *list, size_t room);
