#include "driver/scan.h"

#include "driver/context.h"
#include "driver/entries.h"
#include "os/units.h"

enum { THREADS = 256, BYTES_A_THREAD = 16, MOST_BLOCKS = 2048 };

extern const char scan_ptx[];

static CUresult load(struct scanner *scanner)
{
    scanner->reaches_managed =
        driver_device_has(driver_current_device(), CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);

    CUmodule module;
    CUstream stream = NULL;
    CUresult result = REAL(cuModuleLoadData)(&module, scan_ptx);
    if (result == CUDA_SUCCESS)
        result = REAL(cuModuleGetGlobal_v2)(&scanner->result, NULL, module, "first_damage");
    if (result == CUDA_SUCCESS)
        result = REAL(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING);
    scanner->stream = stream;
    return result == CUDA_SUCCESS
               ? REAL(cuModuleGetFunction)(&scanner->kernel, module, "find_damage")
               : result;
}

CUresult driver_open_scanner(CUcontext context, struct scanner *scanner)
{
    struct visit visit = driver_visit(context);
    CUresult result = visit.pushed == CUDA_SUCCESS ? load(scanner) : visit.pushed;
    driver_leave(visit);
    return result;
}

CUresult driver_scan(CUcontext context, const struct scanner *scanner, uintptr_t address,
                     size_t size, unsigned char byte, size_t *offset)
{
    uint64_t end = address + size;
    uint64_t found = UINT64_MAX;
    unsigned expected = byte;
    unsigned blocks = (unsigned)smaller(size / BYTES_A_THREAD / THREADS + 1, MOST_BLOCKS);
    CUstream stream = scanner->stream;

    struct visit visit = driver_visit(context);
    CUresult result = REAL(cuLaunchKernel)(scanner->kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream,
                                           (void *[]){&address, &end, &expected}, NULL);
    if (result == CUDA_SUCCESS)
        result = REAL(cuMemcpyDtoHAsync_v2)(&found, scanner->result, sizeof found, stream);
    if (result == CUDA_SUCCESS)
        result = REAL(cuStreamSynchronize)(stream);
    if (result == CUDA_SUCCESS && found != UINT64_MAX)
        result = REAL(cuMemsetD8Async)(scanner->result, 0xff, sizeof found, stream);
    driver_leave(visit);
    *offset = smaller(found - address, size);
    return result;
}
