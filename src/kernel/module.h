/* The kernel analyzer's handles. Everything in them is read when the module loads and never
 * changes, which is why threads share them with no lock.
 *
 * A load goes: module.c, compile.c (source only), image.c, driver/modules.c. */
#pragma once

#include "driver/modules.h"
#include "kernel/names.h"

struct cupool_kernel {
    cupool_kernel_info info;
    struct names names;
    char *mangled_name; /* a copy, since the driver's is freed with the context */
    const struct gpu *gpu;
};

struct cupool_module {
    cupool_module_info info;
    struct gpu gpu;
    cupool_kernel *kernels;
    char *log;
};
