/* The calls by which a program starts the driver and finds the rest of it. */
#include "heap/heap.h"
#include "hook/hook.h"
#include "hook/lifetime.h"
#include "hook/route.h"

#include <string.h>

HOOK(cuInit, (unsigned flags), (flags))
{
    CUresult result = real(flags);
    if (result == CUDA_SUCCESS)
        lifetime_reached_cuda();
    return result;
}

static CUresult reroute(CUresult result, const char *name, void **function)
{
    if (result != CUDA_SUCCESS || !function || !*function)
        return result;
    *function = route_to_hook(*function);

    /* Every version of these two is hooked. If one isn't the function that dlsym gives, a tool is
     * handing out wrappers, and cupool would see some of a program's calls but not others. */
    bool must_match = strcmp(name, "cuGetProcAddress") == 0 || strcmp(name, "cuMemFreeHost") == 0;
    if (must_match && !route_is_hook(*function))
        heap_stand_aside();
    return result;
}

HOOK(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags),
     (name, function, version, flags))
{
    return reroute(real(name, function, version, flags), name, function);
}

HOOK(cuGetProcAddress_v2,
     (const char *name, void **function, int version, cuuint64_t flags, void *status),
     (name, function, version, flags, status))
{
    return reroute(real(name, function, version, flags, status), name, function);
}
