/* The figures of the report, for pooled and external memory alike. heap.h has the callers'
 * side.
 */
#pragma once

#include "gpu/devices.h"
#include "stats/stats.h"

/* Those of the program's own calls. `device` may be NULL for host memory. NULL if there are none.
 */
struct stats *counters_of(enum kind kind, const struct device *device);

/* The device that an allocation of this kind would be on now. NULL for host memory. */
const struct device *counters_current_device_unlocking(enum kind kind);

/* Copies the counters of each kind and device in use, and returns how many. It needs no host
 * memory. */
size_t counters_copy(struct stats *list, size_t capacity);
