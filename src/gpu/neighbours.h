/* Asks the same user's other cupool processes on a GPU for their idle memory, or how much that is.
 * Their scavengers answer (heap/sharing.h). Call these without the lock. */
#pragma once

#include "driver/nvml.h"
#include "gpu/board.h"
#include "gpu/contexts.h"

/* One call's tries to get memory from the neighbours. It starts as zeros, if nothing is known of
 * what the call needs; then those on every GPU that the process can see are asked. */
struct plea {
    const struct context *context; /* which is entered */
    size_t size;

    uint64_t deadline;
    bool is_over;
};

/* Asks, and returns whether to try the call again. If that still runs out of memory, ask again: a
 * neighbour may be slow, or be ending, which frees its memory too. It says no once all have given
 * what they had, and after a second at the latest. Where all they have would not be enough, they
 * are left to keep it. */
bool neighbours_plead(struct plea *plea);

/* What they would give back. One that is capturing, or doesn't answer within 20 ms, doesn't count.
 */
size_t neighbours_idle_bytes(const struct device *device);

/* Each with the bytes that it holds. */
void neighbours_list(const struct device *device, struct gpu_processes *neighbours);
