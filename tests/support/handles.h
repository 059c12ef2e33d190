/* For test programs that use cuMemCreate's memory and graphs' allocation nodes. */
#pragma once

#include "support/driver_program.h"

static inline CUmemAllocationProp on_device(int device)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

static inline CUmemGenericAllocationHandle create_handle(size_t size,
                                                         CUmemAllocationProp properties)
{
    CUmemGenericAllocationHandle handle;
    MUST(cuMemCreate(&handle, size, &properties, 0));
    return handle;
}

static inline CUdeviceptr reserve_addresses(size_t size)
{
    CUdeviceptr address;
    MUST(cuMemAddressReserve(&address, size, 0, 0, 0));
    return address;
}

/* Maps it for device 0. */
static inline void map_handle(CUdeviceptr address, size_t size, CUmemGenericAllocationHandle handle)
{
    CUmemAccessDesc access = {on_device(0).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    MUST(cuMemMap(address, size, 0, handle, 0) || cuMemSetAccess(address, size, &access, 1));
}

/* A graph that allocates that much, and frees it. */
static inline CUgraphExec capture_pair(size_t size, CUstream stream)
{
    CUdeviceptr block;
    CUgraph graph;
    CUgraphExec executable;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemAllocAsync(&block, size, stream) || cuMemFreeAsync(block, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiateWithFlags(&executable, graph, 0) || cuGraphDestroy(graph));
    return executable;
}

static inline CUmemoryPool create_device_pool(int device)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = on_device(device).location};
    CUmemoryPool pool;
    MUST(cuMemPoolCreate(&pool, &properties));
    return pool;
}
