// Stands in for libc10_cuda.so.
#include "c10.h"

#include <cstdio>
#include <stdexcept>

extern "C" void use_tensors()
{
    const c10::Device cpu = {0, -1}, first = {1, 0}, second = {1, 1}, other = {12, 0};
    c10::reportMemoryUsageToProfiler((void *)0x100, 64, 64, 0, cpu);
    c10::reportMemoryUsageToProfiler((void *)0x1000, 512, 512, 2048, first);
    c10::reportMemoryUsageToProfiler((void *)0x2000, 5L << 30, 5L << 30, 6L << 30, second);
    c10::reportMemoryUsageToProfiler((void *)0x3000, 512, 512, 2048, other);
    c10::reportMemoryUsageToProfiler((void *)0x1000, -512, 0, 2048, first);
    c10::reportOutOfMemoryToProfiler(1L << 40, 1, 2, cpu);
    c10::reportOutOfMemoryToProfiler(1L << 41, 3, 4, second);
    try {
        c10::reportMemoryUsageToProfiler((void *)0x4000, 13, 13, 2048, first);
    } catch (const std::runtime_error &error) {
        std::printf("caught %s\n", error.what());
    }
    c10::reportMemoryUsageToProfiler((void *)0x4000, -13, 0, 2048, first);
}
