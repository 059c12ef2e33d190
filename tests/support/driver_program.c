#include "support/driver_program.h"

#include <string.h>
#include <unistd.h>

void must(int result, const char *call, const char *file, int line)
{
    if (result == 0)
        return;
    printf("%s:%d: %s gave %d\n", basename(file), line, call, result);
    fflush(stdout);
    _exit(1);
}

CUcontext use_device(int device)
{
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, device));
    MUST(cuCtxSetCurrent(context));
    return context;
}

CUresult try_allocate(enum kind kind, size_t size, CUdeviceptr *address)
{
    if (kind == KIND_DEVICE)
        return cuMemAlloc(address, size);
    if (kind == KIND_MANAGED)
        return cuMemAllocManaged(address, size, CU_MEM_ATTACH_GLOBAL);
    void *pointer = (void *)*address;
    CUresult result = cuMemHostAlloc(&pointer, size, 0);
    *address = (uintptr_t)pointer;
    return result;
}

CUresult try_free(enum kind kind, CUdeviceptr address)
{
    return kind == KIND_PINNED ? cuMemFreeHost((void *)address) : cuMemFree(address);
}

CUdeviceptr allocate(enum kind kind, size_t size)
{
    CUdeviceptr address = 0;
    MUST(try_allocate(kind, size, &address));
    return address;
}

void warm(enum kind kind, size_t size)
{
    /* Large blocks take the bare driver long, and need no more than three for the thread cache. */
    const char *setting = getenv("TEST_WARM_PAIRS");
    size_t pairs = setting ? strtoul(setting, NULL, 10) : 1;
    for (size_t i = 0; i < (size > 16 * MIB ? smaller(pairs, 3) : pairs); i++)
        MUST(try_free(kind, allocate(kind, size)));
}

CUdeviceptr allocate_reused(enum kind kind, size_t size)
{
    warm(kind, size);
    return allocate(kind, size);
}

CUstream new_stream(void)
{
    CUstream stream;
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

void paint(CUdeviceptr address, unsigned char byte, size_t size)
{
    MUST(cuMemsetD8Async(address, byte, size, CU_STREAM_PER_THREAD));
    MUST(cuStreamSynchronize(CU_STREAM_PER_THREAD));
}

bool holds(enum kind kind, CUdeviceptr address, unsigned char byte, size_t size)
{
    unsigned char *copy = kind == KIND_DEVICE ? malloc(size) : NULL;
    if (copy)
        MUST(cuMemcpyDtoH(copy, address, size));
    const unsigned char *bytes = copy ? copy : (const unsigned char *)address;
    bool same = bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0;
    free(copy);
    return same;
}

static void nap(void *unused)
{
    (void)unused;
    sleep_for(SECOND / 20);
}

void delay(CUstream stream)
{
    MUST(cuLaunchHostFunc(stream, nap, NULL));
}

size_t free_memory(void)
{
    size_t free_bytes;
    size_t total;
    MUST(cuMemGetInfo(&free_bytes, &total));
    return free_bytes;
}

size_t total_memory(void)
{
    size_t total;
    MUST(cuDeviceTotalMem(&total, 0));
    return total;
}
