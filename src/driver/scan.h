/* Looks through GPU memory for a byte that has changed, with the kernel of kernels/find_damage.ptx.
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* One for each context, for one thread at a time. It starts as zeros, and dies with the context. */
struct scanner {
    CUfunction kernel;
    CUdeviceptr result;
    _Atomic(CUstream) stream; /* for driver_fill() too */
    bool reaches_managed;     /* with no harm to a thread that is using that on the CPU */
};

/* It may wait for the context's work, and so invalidate a capture. */
CUresult driver_open_scanner(CUcontext context, struct scanner *scanner);

/* Gives the offset of the first byte that isn't `byte`, or `size`. It waits for its own kernel
 * alone. */
CUresult driver_scan(CUcontext context, const struct scanner *scanner, uintptr_t address,
                     size_t size, unsigned char byte, size_t *offset);
