/* The hooks of cuMemCreate's memory, which stays the driver's. */
#include "external/vmm.h"
#include "driver/clocked.h"
#include "driver/locations.h"
#include "heap/heap.h"
#include "heap/retry.h"
#include "hook/call_time.h"
#include "hook/hook.h"
#include "hook/watch.h"

/* Makes the program's call, with a second try, and adds the driver's part to `time`. */
#define ATTEMPT(time, call) TIMED(WITH_IDLE_MEMORY(CLOCKED(time, call)))

HOOK(cuMemCreate,
     (CUmemGenericAllocationHandle * out, size_t size, const CUmemAllocationProp *properties,
      unsigned long long flags),
     (out, size, properties, flags))
{
    uint64_t time = 0;
    CUresult result = ATTEMPT(time, real(out, size, properties, flags));
    if (in_callback)
        return result;
    heap_watch_exit();
    CUmemLocation location = properties ? properties->location : (CUmemLocation){0};
    enum kind kind = location_is_host(&location) ? KIND_VMM_PINNED : KIND_VMM;
    if (result == CUDA_SUCCESS)
        vmm_note_created(*out, kind, location_device(&location), size, time);
    else
        heap_count_external_failure(kind, location_device(&location), size, result, time);
    return result;
}

HOOK(cuMemImportFromShareableHandle,
     (CUmemGenericAllocationHandle * out, void *shared, CUmemAllocationHandleType type),
     (out, shared, type))
{
    uint64_t time = 0;
    CUresult result =
        WATCHED(HOOK_cuMemImportFromShareableHandle, ATTEMPT(time, real(out, shared, type)));
    if (result == CUDA_SUCCESS && !in_callback)
        vmm_note_imported(*out, time);
    return result;
}

HOOK(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle * out, void *address),
     (out, address))
{
    uint64_t time = 0;
    CUresult result = TIMED(CLOCKED(time, real(out, address)));
    if (result == CUDA_SUCCESS)
        vmm_note_retained(*out, time);
    return result;
}

HOOK(cuMemMap,
     (CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
      unsigned long long flags),
     (address, size, offset, handle, flags))
{
    uint64_t time = 0;
    CUresult result =
        WATCHED(HOOK_cuMemMap, ATTEMPT(time, real(address, size, offset, handle, flags)));
    if (result == CUDA_SUCCESS)
        vmm_note_mapped(handle, address, size, time);
    return result;
}

HOOK(cuMemSetAccess,
     (CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count),
     (address, size, access, count))
{
    uint64_t time = 0;
    CUresult result =
        WATCHED(HOOK_cuMemSetAccess, ATTEMPT(time, real(address, size, access, count)));
    if (result == CUDA_SUCCESS)
        vmm_note_access_set(address, time);
    return result;
}

HOOK(cuMemUnmap, (CUdeviceptr address, size_t size), (address, size))
{
    return TIMED(vmm_unmap(address, size, real));
}

HOOK(cuMemRelease, (CUmemGenericAllocationHandle handle), (handle))
{
    return TIMED(vmm_release(handle, real));
}
