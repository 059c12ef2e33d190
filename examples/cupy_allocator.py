"""CuPy with its device and pinned memory from cupool. It needs no preload."""

import cupool
import cupy
import cupyx

pools = cupool.use_with_cupy()

total = 0
for step in range(100):
    host = cupyx.empty_pinned(100_000, dtype="int64")
    host[:] = step
    total += int((cupy.asarray(host) * 2).sum())

print("total:", total)
for name, stats in (("device", pools.device_stats()), ("pinned", pools.pinned_stats())):
    print(f"{name}: {stats.hits} hits in {stats.allocations}")
