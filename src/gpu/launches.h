/* The launch gate. It finds a moment when the GPU has no work on some memory, and can get none.
 *
 * The driver's free blocks every launch until the running kernels have ended, and so for good if a
 * kernel waits for a later launch. cupool must not cause that by releasing idle memory. So the
 * hooks count launches, and cupool holds new ones back for the short time that a release takes on
 * an idle GPU. */
#pragma once

#include "gpu/contexts.h"

/* These bracket a call that gives the GPU work. Call them without the lock. */
void launch_begin(void);
void launch_end(void);

/* How many have begun. It needs no lock. */
uint64_t launches_so_far(void);

/* An event may need this long to pass even through an idle GPU. */
#define IDLE_GPU_LATENCY (500 * MICROSECOND)

/* If the work on the memory (see work.h) finishes within the timeout, and no launch begins
 * meanwhile, this holds launches back until launches_resume() and returns true. */
bool launches_hold_if_idle_unlocking(struct context *owner, bool host_access, uint64_t timeout);

/* The same, but launches are held back while it waits too, so that a busy GPU runs out of work. */
bool launches_hold_until_idle_unlocking(struct context *owner, bool host_access, uint64_t timeout);

void launches_resume(void);
