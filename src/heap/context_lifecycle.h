/* How the heap follows contexts, from first sight to teardown. A context that is destroyed, reset
 * or released for the last time takes its pools' blocks with it. heap.h has the hooks' side. */
#pragma once

#include "driver/context.h"
#include "gpu/contexts.h"

/* The record of the current context, which is added if need be. NULL if the host is out of memory
 * or the driver won't say. */
struct context *context_for_unlocking(const struct current *current);

/* Tears down each primary context that was reset out of the hooks' sight, as it is without the
 * preload. That shows only in its id. */
void contexts_drop_dead_primaries_unlocking(void);
