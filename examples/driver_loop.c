/* An ordinary driver-API program that knows nothing of cupool. Each round stages data through fresh
 * pinned, device and managed buffers. It forgets to free one table, which the report shows.
 *
 *   cc driver_loop.c -I/usr/local/cuda/include -lcuda -o driver_loop && ./driver_loop */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static void check(CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "CUDA error %d\n", result);
    exit(1);
}

static unsigned long stage(size_t count)
{
    size_t bytes = count * sizeof(unsigned);
    unsigned *pinned;
    CUdeviceptr device;
    CUdeviceptr managed;
    check(cuMemAllocHost((void **)&pinned, bytes));
    check(cuMemAlloc(&device, bytes));
    check(cuMemAllocManaged(&managed, bytes, CU_MEM_ATTACH_GLOBAL));

    for (size_t i = 0; i < count; i++)
        pinned[i] = (unsigned)(i * count);
    check(cuMemcpyHtoD(device, pinned, bytes));
    check(cuMemcpyDtoH((void *)managed, device, bytes));
    unsigned long sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += ((unsigned *)managed)[i];

    check(cuMemFree(managed));
    check(cuMemFree(device));
    check(cuMemFreeHost(pinned));
    return sum;
}

int main(void)
{
    CUcontext context;
    CUdeviceptr table;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuMemAlloc(&table, 3 << 20));

    unsigned long checksum = 0;
    for (size_t round = 0; round < 200; round++)
        checksum = checksum * 31 + stage(100000 + round % 5 * 50000);
    printf("checksum %lx\n", checksum);
    return 0;
}
