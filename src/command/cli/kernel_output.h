/* What `cupool kernels` prints. JSON keys can be added, and never changed. */
#pragma once

#include "cupool/kernel.h"

struct listed_kernel {
    const cupool_kernel_info *info;
    cupool_occupancy best;
};

struct listing {
    const char *file;
    const cupool_module_info *module;
    struct listed_kernel *kernels;
    size_t count;
};

void print_kernels_as_text(const struct listing *listing);
void print_kernels_as_json(const struct listing *listing);
