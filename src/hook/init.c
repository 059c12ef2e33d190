/* The call by which a program starts the driver. */
#include "hook/hook.h"
#include "hook/lifetime.h"

#include <cuda.h>

HOOK(cuInit, (unsigned flags), (flags))
{
    CUresult result = real(flags);
    if (result == CUDA_SUCCESS)
        lifetime_reached_cuda();
    return result;
}
