// Stands in for libc10.so. It prints what it is told, and throws for a block of 13 bytes.
#include "c10.h"

#include <cstdio>
#include <stdexcept>

void c10::reportMemoryUsageToProfiler(void *pointer, int64_t change, size_t allocated,
                                      size_t reserved, Device device)
{
    if (change == 13)
        throw std::runtime_error("unlucky");
    std::printf("usage %p %ld %zu %zu %d:%d\n", pointer, change, allocated, reserved, device.type,
                device.index);
}

void c10::reportOutOfMemoryToProfiler(int64_t size, size_t allocated, size_t reserved,
                                      Device device)
{
    std::printf("out of memory %ld %zu %zu %d:%d\n", size, allocated, reserved, device.type,
                device.index);
}
