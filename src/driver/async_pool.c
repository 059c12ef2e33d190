#include "driver/async_pool.h"

#include "driver/entries.h"

/* Measured: in any other mode, even reading an attribute invalidates a global capture. */
#define RELAXED(call)                                                   \
    do {                                                                \
        CUstreamCaptureMode mode = RULE(async_pool_calls_are_relaxed)   \
                                       ? CU_STREAM_CAPTURE_MODE_RELAXED \
                                       : CU_STREAM_CAPTURE_MODE_GLOBAL; \
        REAL(cuThreadExchangeStreamCaptureMode)(&mode);                 \
        call;                                                           \
        REAL(cuThreadExchangeStreamCaptureMode)(&mode);                 \
    } while (0)

CUmemoryPool driver_default_pool(int device)
{
    CUmemoryPool pool = NULL;
    CUresult result;
    RELAXED(result = REAL(cuDeviceGetDefaultMemPool)(&pool, device));
    return result == CUDA_SUCCESS ? pool : NULL;
}

static size_t read_bytes(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    cuuint64_t bytes = 0;
    RELAXED(REAL(cuMemPoolGetAttribute)(pool, attribute, &bytes));
    return bytes;
}

size_t driver_pool_reserved(CUmemoryPool pool)
{
    return read_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}

struct async_usage driver_pool_usage(CUmemoryPool pool)
{
    return (struct async_usage){driver_pool_reserved(pool),
                                read_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH),
                                read_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT)};
}

void driver_set_threshold(CUmemoryPool pool, size_t bytes)
{
    RELAXED(
        REAL(cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){bytes}));
}

void driver_set_reuse(CUmemoryPool pool, CUmemPool_attribute policy, bool allowed)
{
    RELAXED(REAL(cuMemPoolSetAttribute)(pool, policy, &(int){allowed}));
}

void driver_trim_pool(CUmemoryPool pool, size_t bytes_to_keep)
{
    RELAXED(REAL(cuMemPoolTrimTo)(pool, bytes_to_keep));
}

bool driver_graph_memory(int device, size_t *bytes)
{
    cuuint64_t reserved = 0;
    CUresult result;
    RELAXED(result = REAL(cuDeviceGetGraphMemAttribute)(
                device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved));
    *bytes = reserved;
    return result == CUDA_SUCCESS;
}

int driver_device_of(uintptr_t address)
{
    int device;
    CUresult result =
        REAL(cuPointerGetAttribute)(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
    return result == CUDA_SUCCESS ? device : -1;
}

CUresult driver_create_pool(int device, CUmemoryPool *pool)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
    return REAL(cuMemPoolCreate)(pool, &properties);
}

CUresult driver_set_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return REAL(cuMemPoolSetAttribute)(pool, attribute, value);
}

CUresult driver_allocate_async(CUmemoryPool pool, size_t size, CUstream stream, uintptr_t *address)
{
    CUdeviceptr pointer = 0;
    CUresult result = REAL(cuMemAllocFromPoolAsync)(&pointer, size, pool, stream);
    *address = pointer;
    return result;
}

CUresult driver_free_async(uintptr_t address, CUstream stream)
{
    return REAL(cuMemFreeAsync)(address, stream);
}

CUresult driver_destroy_pool(CUmemoryPool pool)
{
    return REAL(cuMemPoolDestroy)(pool);
}
