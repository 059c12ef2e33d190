#include "driver/registered.h"

#include "driver/context.h"
#include "driver/entries.h"
#include "os/huge_pages.h"

static bool would_look_the_same(unsigned flags)
{
    bool same_address = driver_device_has(
        driver_current_device(), CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
    return same_address && !(flags & CU_MEMHOSTALLOC_WRITECOMBINED);
}

CUresult driver_register(unsigned flags, size_t size, uintptr_t *address)
{
    if (!would_look_the_same(flags))
        return CUDA_ERROR_NOT_SUPPORTED;
    void *pages = huge_pages_map(size);
    if (!pages)
        return CUDA_ERROR_OUT_OF_MEMORY;
    unsigned portable = flags & CU_MEMHOSTALLOC_PORTABLE ? CU_MEMHOSTREGISTER_PORTABLE : 0;
    CUresult result =
        REAL(cuMemHostRegister_v2)(pages, size, portable | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result == CUDA_SUCCESS)
        *address = (uintptr_t)pages;
    else
        huge_pages_unmap(pages, size);
    bool refused = result == CUDA_ERROR_OPERATING_SYSTEM || result == CUDA_ERROR_INVALID_VALUE;
    return refused ? CUDA_ERROR_NOT_SUPPORTED : result;
}

void driver_unregister(CUcontext owner, uintptr_t address, size_t size)
{
    struct visit visit = driver_visit(owner);
    /* While the driver knows the addresses, no one else may get them. */
    if (REAL(cuMemHostUnregister)((void *)address) == CUDA_SUCCESS)
        huge_pages_unmap((void *)address, size);
    driver_leave(visit);
}
