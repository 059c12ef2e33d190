/* Says who else holds a GPU's memory, for the out-of-memory message. */
#pragma once

#include "gpu/devices.h"

struct holders_text {
    char text[512]; /* sentences, each behind a space; or empty */
};

/* `used_bytes` is what is in use on the device, and `own_bytes` the part that cupool holds for this
 * process. Call it without the lock. */
struct holders_text holders_describe(const struct device *device, size_t used_bytes,
                                     size_t own_bytes);
