/* Traces the tensors in PyTorch's pool.
 *
 * Its caching allocator, in libc10_cuda.so, tells the profiler in libc10.so of every block, whether
 * or not a profiler is on. The preload exports those two functions, and passes each call on.
 *
 * The allocator calls them with its device's mutex held, so a free is recorded before the block's
 * next allocation. The size is the one that it has just added to memory_allocated(), or taken from
 * it. With other parameters the functions would have other names, and so wouldn't be hooked. */
#pragma once

#include <stdbool.h>

/* c10::reportMemoryUsageToProfiler and c10::reportOutOfMemoryToProfiler */
#define PYTORCH_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define PYTORCH_OUT_OF_MEMORY "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

bool pytorch_is_hook(const void *function);
