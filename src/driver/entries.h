/* The driver functions that cupool calls for itself, under their exported names. The signatures
 * are spelled out because no one cuda.h declares them all. Private to driver/. */
#pragma once

#include "os/debug.h"
#include "os/lock.h"

#include <cuda.h>
#include <stdatomic.h>

#define DRIVER_ENTRIES(ENTRY)                                                                     \
    ENTRY(cuArray3DCreate_v2, CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *)                         \
    ENTRY(cuArrayDestroy, CUarray)                                                                \
    ENTRY(cuCtxGetCacheConfig, CUfunc_cache *)                                                    \
    ENTRY(cuCtxGetCurrent, CUcontext *)                                                           \
    ENTRY(cuCtxGetDevice, CUdevice *)                                                             \
    ENTRY(cuCtxPopCurrent_v2, CUcontext *)                                                        \
    ENTRY(cuCtxPushCurrent_v2, CUcontext)                                                         \
    ENTRY(cuCtxSynchronize, void)                                                                 \
    ENTRY(cuDeviceGetAttribute, int *, CUdevice_attribute, CUdevice)                              \
    ENTRY(cuDeviceGetCount, int *)                                                                \
    ENTRY(cuDeviceGetDefaultMemPool, CUmemoryPool *, CUdevice)                                    \
    ENTRY(cuDeviceGetGraphMemAttribute, CUdevice, CUgraphMem_attribute, void *)                   \
    ENTRY(cuDevicePrimaryCtxGetState, CUdevice, unsigned *, int *)                                \
    ENTRY(cuDevicePrimaryCtxRelease_v2, CUdevice)                                                 \
    ENTRY(cuDevicePrimaryCtxRetain, CUcontext *, CUdevice)                                        \
    ENTRY(cuDeviceTotalMem_v2, size_t *, CUdevice)                                                \
    ENTRY(cuEventCreate, CUevent *, unsigned)                                                     \
    ENTRY(cuEventDestroy_v2, CUevent)                                                             \
    ENTRY(cuEventQuery, CUevent)                                                                  \
    ENTRY(cuEventRecord, CUevent, CUstream)                                                       \
    ENTRY(cuEventSynchronize, CUevent)                                                            \
    ENTRY(cuGetErrorName, CUresult, const char **)                                                \
    ENTRY(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
          unsigned, CUstream, void **, void **)                                                   \
    ENTRY(cuMemAllocFromPoolAsync, CUdeviceptr *, size_t, CUmemoryPool, CUstream)                 \
    ENTRY(cuMemAllocManaged, CUdeviceptr *, size_t, unsigned)                                     \
    ENTRY(cuMemAlloc_v2, CUdeviceptr *, size_t)                                                   \
    ENTRY(cuMemFreeAsync, CUdeviceptr, CUstream)                                                  \
    ENTRY(cuMemFreeHost, void *)                                                                  \
    ENTRY(cuMemFree_v2, CUdeviceptr)                                                              \
    ENTRY(cuMemGetAddressRange_v2, CUdeviceptr *, size_t *, CUdeviceptr)                          \
    ENTRY(cuMemGetAllocationPropertiesFromHandle, CUmemAllocationProp *,                          \
          CUmemGenericAllocationHandle)                                                           \
    ENTRY(cuMemGetInfo_v2, size_t *, size_t *)                                                    \
    ENTRY(cuMemHostAlloc, void **, size_t, unsigned)                                              \
    ENTRY(cuMemHostRegister_v2, void *, size_t, unsigned)                                         \
    ENTRY(cuMemHostUnregister, void *)                                                            \
    ENTRY(cuMemPoolCreate, CUmemoryPool *, const CUmemPoolProps *)                                \
    ENTRY(cuMemPoolDestroy, CUmemoryPool)                                                         \
    ENTRY(cuMemPoolGetAttribute, CUmemoryPool, CUmemPool_attribute, void *)                       \
    ENTRY(cuMemPoolSetAttribute, CUmemoryPool, CUmemPool_attribute, void *)                       \
    ENTRY(cuMemPoolTrimTo, CUmemoryPool, size_t)                                                  \
    ENTRY(cuMemcpyDtoHAsync_v2, void *, CUdeviceptr, size_t, CUstream)                            \
    ENTRY(cuMemsetD8Async, CUdeviceptr, unsigned char, size_t, CUstream)                          \
    ENTRY(cuMipmappedArrayCreate, CUmipmappedArray *, const CUDA_ARRAY3D_DESCRIPTOR *, unsigned)  \
    ENTRY(cuMipmappedArrayDestroy, CUmipmappedArray)                                              \
    ENTRY(cuModuleGetFunction, CUfunction *, CUmodule, const char *)                              \
    ENTRY(cuModuleGetGlobal_v2, CUdeviceptr *, size_t *, CUmodule, const char *)                  \
    ENTRY(cuModuleLoadData, CUmodule *, const void *)                                             \
    ENTRY(cuPointerGetAttribute, void *, CUpointer_attribute, CUdeviceptr)                        \
    ENTRY(cuStreamAttachMemAsync, CUstream, CUdeviceptr, size_t, unsigned)                        \
    ENTRY(cuStreamCreate, CUstream *, unsigned)                                                   \
    ENTRY(cuStreamDestroy_v2, CUstream)                                                           \
    ENTRY(cuStreamGetCtx, CUstream, CUcontext *)                                                  \
    ENTRY(cuStreamIsCapturing, CUstream, CUstreamCaptureStatus *)                                 \
    ENTRY(cuStreamSynchronize, CUstream)                                                          \
    ENTRY(cuStreamWaitEvent, CUstream, CUevent, unsigned)                                         \
    ENTRY(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode *)                               \
    /* Optional: new in CUDA 11.4, 12.0, 12.4 and 12.5. */                                        \
    ENTRY(cuDeviceGetUuid_v2, CUuuid *, CUdevice)                                                 \
    ENTRY(cuCtxGetId, CUcontext, unsigned long long *)                                            \
    ENTRY(cuStreamGetId, CUstream, unsigned long long *)                                          \
    ENTRY(cuStreamGetGreenCtx, CUstream, void **)                                                 \
    ENTRY(cuCtxRecordEvent, CUcontext, CUevent)                                                   \
    ENTRY(cuCtxWaitEvent, CUcontext, CUevent)

struct driver_entries {
#define DECLARE(name, ...) CUresult (*_Atomic to_##name)(__VA_ARGS__);
    DRIVER_ENTRIES(DECLARE)
#undef DECLARE
};

extern struct driver_entries driver_entries;

/* Whether the driver has a function, which only the optional ones need be asked. */
#define HAS(name) (atomic_load_explicit(&driver_entries.to_##name, memory_order_relaxed) != NULL)

/* The function, to call. Any call may wait for the GPU, or come back into a hook through a tool. */
#define REAL(name)                \
    (ASSERT(lock_none_is_held()), \
     atomic_load_explicit(&driver_entries.to_##name, memory_order_relaxed))
