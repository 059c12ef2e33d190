"""Reads the preload's figures and trims its pools: cupool run python live_statistics.py"""

import cupool
import cupy


def show(when: str) -> None:
    stats = cupool.stats()
    print(f"{when}: {stats.live_bytes >> 20} MiB live, {stats.reserved_bytes >> 20} MiB reserved")


cupy.cuda.set_allocator(None)  # CuPy's own pool would keep the freed array
array = cupy.zeros(64 << 20, dtype="uint8")
show("allocated")
del array
show("freed")
cupool.trim()
show("trimmed")
