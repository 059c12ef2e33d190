#include "driver/memory.h"

#include "driver/context.h"
#include "driver/entries.h"

size_t driver_alignment(size_t size)
{
    return size > DRIVER_CHUNK / 2 ? DRIVER_CHUNK : DRIVER_GRAIN;
}

size_t driver_footprint(size_t size)
{
    if (size > DRIVER_CHUNK)
        return round_up(size, DRIVER_CHUNK);
    return DRIVER_CHUNK / (DRIVER_CHUNK / round_up(size, DRIVER_GRAIN));
}

CUresult driver_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address)
{
    CUresult result;
    if (kind == KIND_PINNED) {
        void *pointer = NULL;
        result = REAL(cuMemHostAlloc)(&pointer, size, flags);
        *address = (uintptr_t)pointer;
    } else {
        CUdeviceptr pointer = 0;
        result = kind == KIND_MANAGED ? REAL(cuMemAllocManaged)(&pointer, size, flags)
                                      : REAL(cuMemAlloc_v2)(&pointer, size);
        *address = pointer;
    }
    return result;
}

CUresult driver_free(enum kind kind, uintptr_t address)
{
    return kind == KIND_PINNED ? REAL(cuMemFreeHost)((void *)address) : REAL(cuMemFree_v2)(address);
}

void driver_release(CUcontext owner, enum kind kind, uintptr_t address)
{
    struct visit visit = driver_visit(owner);
    driver_free(kind, address);
    driver_leave(visit);
}

CUresult driver_free_decoy(CUcontext owner)
{
    uintptr_t decoy;
    struct visit visit = driver_visit(owner);
    CUresult result = driver_allocate(KIND_PINNED, 0, 1, &decoy);
    driver_leave(visit);
    if (result != CUDA_SUCCESS)
        return result;

    result = driver_free(KIND_PINNED, decoy);
    if (result != CUDA_SUCCESS)
        driver_release(owner, KIND_PINNED, decoy);
    return result;
}

CUresult driver_wait_beside_capture(CUcontext context)
{
    struct visit visit = driver_visit(context);
    CUresult result = driver_free_decoy(context);
    driver_leave(visit);
    return result;
}

size_t driver_free_memory(CUcontext context)
{
    size_t free_bytes;
    size_t total;
    struct visit visit = driver_visit(context);
    CUresult result = REAL(cuMemGetInfo_v2)(&free_bytes, &total);
    driver_leave(visit);
    return result == CUDA_SUCCESS ? free_bytes : SIZE_MAX;
}

static CUresult create_once(_Atomic(CUstream) *stream)
{
    if (*stream)
        return CUDA_SUCCESS;
    CUstream created;
    CUresult result = REAL(cuStreamCreate)(&created, CU_STREAM_NON_BLOCKING);
    if (result == CUDA_SUCCESS && !atomic_compare_exchange_strong(stream, &(CUstream){0}, created))
        REAL(cuStreamDestroy_v2)(created);
    return result;
}

CUresult driver_open_stream(CUcontext context, _Atomic(CUstream) *stream)
{
    struct visit visit = driver_visit(context);
    CUresult result = create_once(stream);
    driver_leave(visit);
    return result;
}

CUresult driver_release_on_stream(CUcontext owner, CUstream stream, uintptr_t address)
{
    struct visit visit = driver_visit(owner);
    CUresult result = REAL(cuMemFreeAsync)(address, stream);
    driver_leave(visit);
    return result;
}

void driver_finish_releases(CUcontext owner, CUstream stream)
{
    struct visit visit = driver_visit(owner);
    REAL(cuStreamSynchronize)(stream);
    driver_leave(visit);
}

CUresult driver_fill(CUcontext context, _Atomic(CUstream) *stream, uintptr_t address,
                     unsigned char byte, size_t size)
{
    struct visit visit = driver_visit(context);
    CUresult result = create_once(stream);
    if (result == CUDA_SUCCESS)
        result = REAL(cuMemsetD8Async)(address, byte, size, *stream);
    if (result == CUDA_SUCCESS)
        result = REAL(cuStreamSynchronize)(*stream);
    driver_leave(visit);
    return result;
}

size_t driver_offset_of(uintptr_t address)
{
    CUdeviceptr base;
    return REAL(cuMemGetAddressRange_v2)(&base, &(size_t){0}, address) == CUDA_SUCCESS
               ? address - base
               : 0;
}
