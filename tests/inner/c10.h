// What a preload sees of PyTorch: two functions of its profiler, which its allocators call.
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10
{

struct Device {
    int8_t type, index;
};

void reportMemoryUsageToProfiler(void *pointer, int64_t change, size_t allocated, size_t reserved,
                                 Device device);
void reportOutOfMemoryToProfiler(int64_t size, size_t allocated, size_t reserved, Device device);

} // namespace c10
