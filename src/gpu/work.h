/* Whether the GPU may still be using a context's memory. The heap asks here, and goes to fences.h
 * by itself only where work_is_only_owners() holds.
 *
 * The work that counts is what the driver's own free would wait for: that of the owning context,
 * and that of the contexts on other devices that can reach the memory. All of those can reach
 * memory with `host_access`; only peers can reach the rest. */
#pragma once

#include "gpu/contexts.h"

/* Whether only the owner's own work counts. */
bool work_is_only_owners(const struct context *owner, bool host_access);

#define WORK_NO_TIMEOUT UINT64_MAX

/* Whether the work so far finishes within the timeout, which may be 0. It is false during a
 * capture, and for an owner that has failed. The owner must be entered or closed. A driver that
 * can't poll takes any timeout but 0 for none. */
bool work_finishes_unlocking(struct context *owner, bool host_access, uint64_t timeout);

/* Waits for the work of this context alone, even during a capture. Returns false if it couldn't. */
bool work_drain_unlocking(struct context *context);
