/* The hooks that answer questions about memory. The driver always answers first, so that errors are
 * its own; then the parts that would show a rounded block or a slab are put right. */
#include "heap/heap.h"
#include "hook/hook.h"
#include "os/debug.h"

HOOK(cuMemGetInfo_v2, (size_t *free_bytes, size_t *total), (free_bytes, total))
{
    if (RULE(a_query_is_prepared))
        heap_prepare_memory_query();
    CUresult result = real(free_bytes, total);
    if (result == CUDA_SUCCESS && free_bytes)
        *free_bytes = heap_correct_free_memory(*free_bytes);
    return result;
}

HOOK(cuMemGetAddressRange_v2, (CUdeviceptr * base, size_t *size, CUdeviceptr address),
     (base, size, address))
{
    struct extent extent;
    CUresult result = real(base, size, heap_look_up(address, INTENT_READ, &extent));
    if (result != CUDA_SUCCESS || extent.size == 0)
        return result;
    if (base)
        *base = extent.base;
    if (size && RULE(a_range_has_the_requested_size))
        *size = extent.size;
    return result;
}

/* RDMA libraries key their registrations on these two. */
static bool identifies(CUpointer_attribute attribute)
{
    return attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID ||
           attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS;
}

static void correct(CUpointer_attribute attribute, void *value, const struct extent *extent)
{
    if (extent->size == 0)
        return;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(CUdeviceptr *)value = extent->base;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = extent->size;
    else if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID && extent->buffer_id != 0)
        *(unsigned long long *)value = extent->buffer_id;
}

HOOK(cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr address),
     (value, attribute, address))
{
    struct extent extent;
    enum intent intent = identifies(attribute) ? INTENT_IDENTIFY : INTENT_READ;
    CUresult result = real(value, attribute, heap_look_up(address, intent, &extent));
    if (result == CUDA_SUCCESS)
        correct(attribute, value, &extent);
    return result;
}

HOOK(cuPointerGetAttributes,
     (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address),
     (count, attributes, values, address))
{
    enum intent intent = INTENT_READ;
    for (unsigned i = 0; attributes && i < count; i++)
        if (identifies(attributes[i]))
            intent = INTENT_IDENTIFY;

    struct extent extent;
    uintptr_t shown = heap_look_up(address, intent, &extent);
    CUresult result = real(count, attributes, values, shown);
    for (unsigned i = 0; result == CUDA_SUCCESS && attributes && i < count; i++) {
        correct(attributes[i], values[i], &extent);
        /* Measured: for memory that it doesn't know, the driver echoes the address here. */
        if (attributes[i] == CU_POINTER_ATTRIBUTE_HOST_POINTER && shown != address)
            *(CUdeviceptr *)values[i] = address;
    }
    return result;
}
