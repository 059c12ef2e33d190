/* The driver's stream-ordered pools. None of these calls needs a context, waits for the GPU or
 * disturbs a capture, and cupool goes on whether or not they succeed. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

struct async_usage {
    size_t reserved, peak_reserved, used;
};

/* NULL if the device has none. */
CUmemoryPool driver_default_pool(int device);

struct async_usage driver_pool_usage(CUmemoryPool pool);
void driver_set_threshold(CUmemoryPool pool, size_t bytes);
void driver_set_reuse(CUmemoryPool pool, CUmemPool_attribute policy, bool allowed);
void driver_trim_pool(CUmemoryPool pool, size_t bytes_to_keep);

/* The device that holds an allocation, or -1. */
int driver_device_of(uintptr_t address);
