/* NVIDIA's static libraries can't run on the simulated driver. These have their shape: no debug
 * information, and a public function over inner ones with hashed names, any names or none. */
#include <cuda.h>

static int libcudart_static_5f0c1ab29e(void **pointer, size_t size)
{
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 1;
    return (int)cuMemAlloc((CUdeviceptr *)pointer, size);
}

/* The test removes this symbol. */
static int nameless(void **pointer, size_t size)
{
    return libcudart_static_5f0c1ab29e(pointer, size);
}

int cudaMalloc(void **pointer, size_t size)
{
    return nameless(pointer, size);
}

static int make_workspace(void)
{
    void *workspace;
    return cudaMalloc(&workspace, 2 << 20);
}

int cublasCreate_v2(void)
{
    return make_workspace();
}
