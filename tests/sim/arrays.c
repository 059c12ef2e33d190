/* Simulated CUDA arrays. They take memory, but hold no data. */
#include "sim/sim.h"

struct CUarray_st {
    CUarray next;
    CUcontext context; /* NULL once it is destroyed */
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    size_t size;
    CUarray level; /* of a mipmapped one; it stands for them all */
};

/* Destroyed ones stay, to give their error. */
static CUarray arrays;

static CUresult create(CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *descriptor, size_t size)
{
    TRY(card_take(sim_current()->device, size));
    *out = malloc(sizeof **out);
    **out = (struct CUarray_st){arrays, sim_current(), *descriptor, size, NULL};
    arrays = *out;
    sim_counts.array_bytes += size;
    return CUDA_SUCCESS;
}

static void release(CUarray array)
{
    card_give(array->context->device, array->size);
    sim_counts.array_bytes -= array->size;
    array->context = NULL;
}

void arrays_release_context(CUcontext context)
{
    for (CUarray array = arrays; array; array = array->next)
        if (array->context == context)
            release(array);
}

CUresult cuArray3DCreate(CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    ENTER(NEED_CONTEXT);
    TRY(capture_forbid_unsafe_call());
    REQUIRE(out && descriptor && descriptor->Width > 0 && descriptor->Width <= 131072 &&
            descriptor->NumChannels != 3);
    size_t size = descriptor->Width * larger(descriptor->Height, 1) * larger(descriptor->Depth, 1) *
                  descriptor->NumChannels * sizeof(float);
    size = descriptor->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING) ? 0 : size;
    TRY(create(out, descriptor, size > MIB ? round_up(size, CHUNK) : size));
    sim_counts.allocations++;
    return CUDA_SUCCESS;
}

CUresult cuArrayCreate(CUarray *out, const CUDA_ARRAY_DESCRIPTOR *flat)
{
    REQUIRE(flat);
    return cuArray3DCreate(out, &(CUDA_ARRAY3D_DESCRIPTOR){flat->Width, flat->Height, 0,
                                                           flat->Format, flat->NumChannels, 0});
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *out, const CUDA_ARRAY3D_DESCRIPTOR *descriptor,
                                unsigned levels)
{
    (void)levels;
    TRY(cuArray3DCreate((CUarray *)out, descriptor));
    ENTER(NEED_CONTEXT);
    return create(&(*(CUarray *)out)->level, descriptor, 0);
}

CUresult cuMipmappedArrayGetLevel(CUarray *out, CUmipmappedArray array, unsigned level)
{
    (void)level;
    *out = ((CUarray)array)->level;
    return CUDA_SUCCESS;
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray array)
{
    ENTER(NEED_INIT);
    *descriptor = array->descriptor;
    return array->context ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult destroy(CUarray array, CUresult if_destroyed)
{
    ENTER(NEED_HEALTH);
    TRY(capture_forbid_unsafe_call());
    if (!array || !array->context)
        return array ? if_destroyed : CUDA_ERROR_INVALID_HANDLE;
    TRY(wait_for_users(
        (struct mapping){.context = array->context, .device = array->context->device}));
    if (array->context)
        release(array);
    return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray array)
{
    return destroy(array, CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
    return destroy((CUarray)array, CUDA_ERROR_INVALID_CONTEXT);
}
