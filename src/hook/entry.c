/* The calls by which a program starts the driver and finds the rest of it. */
#include "hook/hook.h"
#include "hook/lifetime.h"
#include "hook/route.h"

#include <cuda.h>

HOOK(cuInit, (unsigned flags), (flags))
{
    CUresult result = real(flags);
    if (result == CUDA_SUCCESS)
        lifetime_reached_cuda();
    return result;
}

static CUresult reroute(CUresult result, void **function)
{
    if (result == CUDA_SUCCESS && function)
        *function = route_to_hook(*function);
    return result;
}

HOOK(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags),
     (name, function, version, flags))
{
    return reroute(real(name, function, version, flags), function);
}

HOOK(cuGetProcAddress_v2,
     (const char *name, void **function, int version, cuuint64_t flags, void *status),
     (name, function, version, flags, status))
{
    return reroute(real(name, function, version, flags, status), function);
}
