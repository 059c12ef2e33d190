/* The hooks that create and destroy CUDA arrays. */
#include "api/callbacks.h"
#include "driver/clocked.h"
#include "driver/context.h"
#include "heap/heap.h"
#include "heap/retry.h"
#include "hook/call_time.h"
#include "hook/hook.h"

/* Zeros if the call is to go to the driver. */
static union array_shape shape_to_serve(const void *out, const CUDA_ARRAY3D_DESCRIPTOR *descriptor,
                                        unsigned levels)
{
    union array_shape none = {.word = 0};
    union array_shape shape =
        out && descriptor && !in_callback ? array_shape_of(descriptor, levels) : none;
    return shape.word != 0 && heap_serves(KIND_ARRAY, 0, array_size_of(shape)) ? shape : none;
}

/* Measured: unlike an allocation, a call that fails leaves its result as it was. */
static CUresult create(union array_shape shape, void **out)
{
    heap_watch_exit();
    uintptr_t handle;
    CUresult result = TIMED(heap_create_array(shape, &handle));
    if (result == CUDA_SUCCESS)
        *out = (void *)handle;
    else
        heap_note_failure(KIND_ARRAY, array_size_of(shape), result);
    return result;
}

/* `levels` is 0 unless the array is mipmapped. */
static CUresult count_odd_call(void *const *out, const CUDA_ARRAY3D_DESCRIPTOR *descriptor,
                               unsigned levels, CUresult result, uint64_t time)
{
    if (in_callback)
        return result;
    return heap_count_odd_call(
        &(struct odd_call){.kind = KIND_ARRAY,
                           .result = result,
                           .time = time,
                           .address = result == CUDA_SUCCESS && out ? (uintptr_t)*out : 0,
                           .size = descriptor ? array_size_for(descriptor, levels) : 0,
                           .is_mipmapped = levels > 0});
}

#define ODD_CALL(out, descriptor, levels, call)                           \
    ({                                                                    \
        uint64_t time = 0;                                                \
        CUresult result = TIMED(WITH_IDLE_MEMORY(CLOCKED(time, call)));   \
        count_odd_call((void **)(out), descriptor, levels, result, time); \
    })

HOOK(cuArrayCreate_v2, (CUarray * out, const CUDA_ARRAY_DESCRIPTOR *flat), (out, flat))
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor = {0};
    if (flat)
        descriptor = (CUDA_ARRAY3D_DESCRIPTOR){flat->Width,  flat->Height,      0,
                                               flat->Format, flat->NumChannels, 0};
    union array_shape shape = shape_to_serve(out, &descriptor, 0);
    return shape.word != 0 ? create(shape, (void **)out)
                           : ODD_CALL(out, &descriptor, 0, real(out, flat));
}

HOOK(cuArray3DCreate_v2, (CUarray * out, const CUDA_ARRAY3D_DESCRIPTOR *descriptor),
     (out, descriptor))
{
    union array_shape shape = shape_to_serve(out, descriptor, 0);
    return shape.word != 0 ? create(shape, (void **)out)
                           : ODD_CALL(out, descriptor, 0, real(out, descriptor));
}

HOOK(cuMipmappedArrayCreate,
     (CUmipmappedArray * out, const CUDA_ARRAY3D_DESCRIPTOR *descriptor, unsigned levels),
     (out, descriptor, levels))
{
    union array_shape shape = shape_to_serve(out, descriptor, levels);
    return shape.levels > 0
               ? create(shape, (void **)out)
               : ODD_CALL(out, descriptor, levels > 0 ? levels : 1, real(out, descriptor, levels));
}

HOOK_FREE(cuArrayDestroy, (CUarray array), (array))
{
    return TIMED(heap_destroy_array(false, (uintptr_t)array));
}

HOOK_FREE(cuMipmappedArrayDestroy, (CUmipmappedArray array), (array))
{
    return TIMED(heap_destroy_array(true, (uintptr_t)array));
}
