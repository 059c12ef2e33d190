/* Records what cupool/trace.h reports. The hooks of PyTorch and CuPy come through those functions
 * too. Nothing is kept about an inner pool's blocks: the command pairs them up. */
#pragma once

#include "cupool/trace.h"

#include <stdbool.h>

/* Whether CUPOOL_TRACE names a file. It may be called before CUDA, and so the trace, has started.
 */
bool trace_is_asked_for(void);

/* Says that the program has a pool whose blocks aren't reported. It takes the lock itself. */
void trace_unseen_pool(const char *pool);
