/* From source to an image: out of the cache, or else by NVRTC. */
#pragma once

#include "driver/modules.h"
#include "kernel/job.h"

/* `name` is the source's path, beside which its headers are found. `compiler` may be NULL. */
cupool_status compile(const cupool_compiler *compiler, const struct gpu *gpu, const char *name,
                      const char *source, struct compiled *compiled);
