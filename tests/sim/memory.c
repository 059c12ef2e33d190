/* The simulated allocation calls. */
#include "sim/sim.h"

static CUresult allocate(enum kind kind, unsigned flags, bool valid, size_t size, CUdeviceptr *out)
{
    if (out)
        *out = 0;
    ENTER(NEED_CONTEXT);
    TRY(capture_forbid_unsafe_call());
    REQUIRE(out && valid && (size > 0 || kind == KIND_PINNED));
    uintptr_t address = 0;
    CUresult result = size > 0 ? card_allocate(kind, flags, size, &address) : CUDA_SUCCESS;
    *out = address;
    return result;
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t size)
{
    return allocate(KIND_DEVICE, 0, true, size, out);
}

CUresult cuMemAllocPitch(CUdeviceptr *out, size_t *pitch, size_t width, size_t height,
                         unsigned element)
{
    size_t size = 0;
    bool valid = pitch &&
                 (element == 4 || element == 8 || element == 16 || getenv("SIM_LENIENT")) &&
                 !__builtin_mul_overflow(round_up(width, 512), height, &size);
    if (pitch)
        *pitch = valid && size > 0 ? round_up(width, 512) : 0;
    return allocate(KIND_DEVICE, 0, valid, size, out);
}

CUresult cuMemAllocManaged(CUdeviceptr *out, size_t size, unsigned flags)
{
    bool valid = flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST;
    return allocate(KIND_MANAGED, flags, valid, size, out);
}

CUresult cuMemHostAlloc(void **out, size_t size, unsigned flags)
{
    CUdeviceptr address;
    CUresult result = allocate(KIND_PINNED, flags, out && flags < (getenv("SIM_LENIENT") ? 16 : 8),
                               size, &address);
    if (out)
        *out = (void *)address;
    return result;
}

CUresult cuMemAllocHost(void **out, size_t size)
{
    return cuMemHostAlloc(out, size, 0);
}

static struct allocation *allocation_at(uintptr_t address, bool pinned)
{
    struct allocation *allocation = card_find(address, 1);
    return allocation && allocation->address == address && !registered_find(address) &&
                   !vmm_find(address) && (allocation->mapping->kind == KIND_PINNED) == pinned
               ? allocation
               : NULL;
}

/* Waits for the owner, and for any other device that can reach the memory. */
CUresult wait_for_users(struct mapping mapping)
{
    CUcontext owner = mapping.context;
    if (!owner)
        return CUDA_SUCCESS;
    owner->freeing++;
    CUcontext context;
    LL_FOREACH (sim_contexts, context)
        if (context == owner ||
            (context->device != owner->device &&
             (mapping.kind != KIND_DEVICE || owner->peers >> context->device & 1)))
            streams_drain(context, false);
    owner->freeing--;
    sim_notify();
    return owner->fault;
}

static void release_or_keep(struct allocation *allocation)
{
    if (allocation->mapping->kind == KIND_ASYNC)
        pool_release(allocation);
    else
        card_release(allocation);
}

static CUresult release(uintptr_t address, bool pinned)
{
    ENTER(NEED_HEALTH);
    TRY(capture_forbid_unsafe_call());
    if (address == 0 || (!pinned && graph_free(0, address)))
        return CUDA_SUCCESS;
    REQUIRE(allocation_at(address, pinned));
    TRY(wait_for_users(*allocation_at(address, pinned)->mapping));
    REQUIRE(allocation_at(address, pinned));
    release_or_keep(allocation_at(address, pinned));
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    return release(address, false);
}

CUresult cuMemFreeHost(void *pointer)
{
    return release((uintptr_t)pointer, true);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER(NEED_CONTEXT);
    bool captured = stream_named(stream)->capture != CU_STREAM_CAPTURE_STATUS_NONE;
    if (graph_free(captured ? stream_named(stream)->graph : 0, address))
        return CUDA_SUCCESS;
    struct allocation *allocation = allocation_at(address, false);
    REQUIRE(allocation);
    const struct mapping *mapping = allocation->mapping;
    REQUIRE(mapping->kind == KIND_ASYNC || !captured);
    if (mapping->kind == KIND_MANAGED)
        return CUDA_ERROR_NOT_SUPPORTED;
    /* Only a created pool frees late, so that tests of a default one can count at once. */
    if (mapping->kind == KIND_ASYNC && mapping->flags >= MAX_DEVICES)
        return stream_submit(stream, (struct work){.address = address});
    stream_drain(stream_named(stream));
    /* The stream's work, or another thread meanwhile, may have freed it. */
    allocation = allocation_at(address, false);
    REQUIRE(allocation);
    release_or_keep(allocation);
    return CUDA_SUCCESS;
}

CUresult free_async_ptsz(CUdeviceptr address, CUstream stream) __asm__("cuMemFreeAsync_ptsz");
CUresult free_async_ptsz(CUdeviceptr address, CUstream stream)
{
    return cuMemFreeAsync(address, stream ? stream : CU_STREAM_PER_THREAD);
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total)
{
    ENTER(NEED_CONTEXT);
    *free_bytes = card_free(sim_current()->device);
    *total = sim_device_memory;
    return CUDA_SUCCESS;
}
