/* Finds a moment when the users of a pool have no work and can get none.
 *
 * A release while a kernel runs would block the program's launches until that kernel ends, and for
 * good if the kernel waits for one of them. So the hooks count launches, and cupool holds new ones
 * back for the short time that a release takes on an idle GPU. */
#pragma once

#include "heap/state.h"

/* All three take a pool of an entered context, and may unlock. If they return true, launches are
 * held back until launches_resume(). The first never waits, the second gives the GPU a moment, and
 * the third holds launches for up to `patience`, for the work to drain. */
bool launches_hold_if_idle_now(const struct pool *pool);
bool launches_hold_if_idle(const struct pool *pool);
bool launches_hold_until_idle(const struct pool *pool, uint64_t patience);

void launches_resume(void);
