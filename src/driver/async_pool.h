/* The driver's stream-ordered pools. No call here waits for the GPU. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

struct async_usage {
    size_t reserved, peak_reserved, used;
};

/* ---- The program's pools. These need no context, disturb no capture, and ignore errors. ---- */

/* NULL if the device has none. */
CUmemoryPool driver_default_pool(int device);

struct async_usage driver_pool_usage(CUmemoryPool pool);
size_t driver_pool_reserved(CUmemoryPool pool);
void driver_set_threshold(CUmemoryPool pool, size_t bytes);
void driver_set_reuse(CUmemoryPool pool, CUmemPool_attribute policy, bool allowed);
void driver_trim_pool(CUmemoryPool pool, size_t bytes_to_keep);

/* What the driver holds on a device for graphs' allocation nodes. False if it won't say. */
bool driver_graph_memory(int device, size_t *bytes);

/* The device that holds an allocation, or -1. */
int driver_device_of(uintptr_t address);

/* ---- A resource's own pool. These need a current context, in relaxed capture mode. ---- */

CUresult driver_create_pool(int device, CUmemoryPool *pool);
CUresult driver_set_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value);
CUresult driver_allocate_async(CUmemoryPool pool, size_t size, CUstream stream, uintptr_t *address);
CUresult driver_free_async(uintptr_t address, CUstream stream);
CUresult driver_destroy_pool(CUmemoryPool pool);
