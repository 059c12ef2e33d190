/* Finds each function of the driver as it needs it, as JAX's plug-in does. */
#include <cuda.h>
#include <dlfcn.h>

static void *find(const char *name)
{
    void *volatile function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    return function;
}

CUresult start(void)
{
    return ((CUresult (*)(unsigned))find("cuInit"))(0);
}

CUresult take_device(void)
{
    CUcontext context;
    return ((CUresult (*)(CUcontext *, CUdevice))find("cuDevicePrimaryCtxRetain"))(&context, 0);
}
