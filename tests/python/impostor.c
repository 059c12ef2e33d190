/* impostor VERSION: looks like a Python of that version, with code objects of the size of 3.12's.
 */
#include <cuda.h>
#include <stdlib.h>

#ifndef VERSION_FUNCTION
#define VERSION_FUNCTION Py_GetVersion
#endif

static const char *version;
size_t PyCode_Type[8] = {[4] = 192};

const char *VERSION_FUNCTION(void)
{
    return version;
}

int Py_IsInitialized(void)
{
    abort();
}

void *PyGILState_GetThisThreadState(void)
{
    abort();
}

int main(int count, char **arguments)
{
    version = arguments[count - 1];
    CUcontext context;
    CUdeviceptr block;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuMemAlloc(&block, 1);
    cuMemAlloc(&block, 2);
}
