/* The hooks that allocate and free. Arguments that the heap doesn't serve go to the driver. */
#include "driver/memory.h"
#include "api/callbacks.h"
#include "driver/clocked.h"
#include "driver/context.h"
#include "external/registrations.h"
#include "heap/heap.h"
#include "heap/retry.h"
#include "hook/call_time.h"
#include "hook/hook.h"
#include "os/debug.h"
#include "os/units.h"

#include <string.h>

static CUresult allocate(enum kind kind, unsigned flags, size_t size, CUdeviceptr *out)
{
    heap_watch_exit();
    uintptr_t address;
    CUresult result = in_callback ? WITH_IDLE_MEMORY(driver_allocate(kind, flags, size, &address))
                                  : TIMED(heap_allocate(kind, flags, size, &address));
    if (result != CUDA_SUCCESS && !in_callback)
        heap_note_failure(kind, size, result);
    *out = address;
    return result;
}

/* `out` is where the call has put its block, as a CUdeviceptr or a pointer. */
static CUresult count_odd_call(enum kind kind, size_t size, const void *out, CUresult result,
                               uint64_t time)
{
    struct odd_call call = {.kind = kind, .result = result, .time = time, .size = size};
    if (result == CUDA_SUCCESS && out && !in_callback)
        memcpy(&call.address, out, sizeof call.address);
    return heap_count_odd_call(&call);
}

#define ODD_CALL(kind, size, out, call)                \
    ({                                                 \
        uint64_t time = 0;                             \
        CUresult result = TIMED(CLOCKED(time, call));  \
        count_odd_call(kind, size, out, result, time); \
    })

static CUresult allocate_pinned(unsigned flags, size_t size, void **out)
{
    CUdeviceptr address;
    CUresult result = allocate(KIND_PINNED, flags, size, &address);
    *out = (void *)(uintptr_t)address;
    return result;
}

HOOK(cuMemAlloc_v2, (CUdeviceptr * out, size_t size), (out, size))
{
    if (!out || !heap_serves(KIND_DEVICE, 0, size))
        return ODD_CALL(KIND_DEVICE, size, out, real(out, size));
    return allocate(KIND_DEVICE, 0, size, out);
}

HOOK(cuMemAllocPitch_v2,
     (CUdeviceptr * out, size_t *pitch, size_t width, size_t height, unsigned element),
     (out, pitch, width, height, element))
{
    size_t alignment = RULE(the_pitch_is_the_drivers) ? driver_pitch_alignment() : 256;
    size_t size;
    if (!out || !pitch || (element != 4 && element != 8 && element != 16) || alignment == 0 ||
        !heap_serves(KIND_DEVICE, 0, width) ||
        __builtin_mul_overflow(round_up(width, alignment), height, &size) ||
        !heap_serves(KIND_DEVICE, 0, size)) {
        uint64_t time = 0;
        CUresult result = TIMED(CLOCKED(time, real(out, pitch, width, height, element)));
        size_t row = result == CUDA_SUCCESS && pitch ? *pitch : width;
        return count_odd_call(KIND_DEVICE, row * height, out, result, time);
    }
    *pitch = size / height;
    return allocate(KIND_DEVICE, 0, size, out);
}

HOOK(cuMemAllocManaged, (CUdeviceptr * out, size_t size, unsigned flags), (out, size, flags))
{
    if (!out || !heap_serves(KIND_MANAGED, flags, size))
        return ODD_CALL(KIND_MANAGED, size, out, real(out, size, flags));
    return allocate(KIND_MANAGED, flags, size, out);
}

HOOK(cuMemAllocHost_v2, (void **out, size_t size), (out, size))
{
    if (!out || !heap_serves(KIND_PINNED, 0, size))
        return ODD_CALL(KIND_PINNED, size, out, real(out, size));
    return allocate_pinned(0, size, out);
}

HOOK(cuMemHostAlloc, (void **out, size_t size, unsigned flags), (out, size, flags))
{
    if (!out || !heap_serves(KIND_PINNED, flags, size))
        return ODD_CALL(KIND_PINNED, size, out, real(out, size, flags));
    return allocate_pinned(flags, size, out);
}

HOOK_FREE(cuMemFree_v2, (CUdeviceptr address), (address))
{
    return TIMED(heap_free(KIND_DEVICE, address));
}

HOOK_FREE(cuMemFreeHost, (void *pointer), (pointer))
{
    return TIMED(heap_free(KIND_PINNED, (uintptr_t)pointer));
}

/* Measured: the driver refuses both for its own pinned memory, and would not for a registered slab.
 */
static CUresult register_memory(CUresult (*real)(void *, size_t, unsigned), void *pointer,
                                size_t size, unsigned flags)
{
    uint64_t time = 0;
    CUresult result = heap_has_registered((uintptr_t)pointer)
                          ? CUDA_ERROR_INVALID_VALUE
                          : TIMED(WITH_IDLE_MEMORY(CLOCKED(time, real(pointer, size, flags))));
    if (in_callback)
        return result;
    heap_watch_exit();
    if (result == CUDA_SUCCESS)
        heap_count_registration((uintptr_t)pointer, size, time);
    else if (result != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        heap_count_external_failure(KIND_REGISTERED, NO_DEVICE, size, result, time);
    return result;
}

HOOK(cuMemHostRegister, (void *pointer, size_t size, unsigned flags), (pointer, size, flags))
{
    return register_memory(real, pointer, size, flags);
}

HOOK(cuMemHostRegister_v2, (void *pointer, size_t size, unsigned flags), (pointer, size, flags))
{
    return register_memory(real, pointer, size, flags);
}

HOOK(cuMemHostUnregister, (void *pointer), (pointer))
{
    if (heap_has_registered((uintptr_t)pointer) && RULE(slabs_can_not_be_unregistered))
        return CUDA_ERROR_INVALID_VALUE;
    return TIMED(registrations_end(pointer, real));
}
