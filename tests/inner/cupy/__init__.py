"""A stand-in for CuPy, whose pool calls its hooks as those of versions 13 and 14 do."""

import ctypes
import itertools

from cupy.cuda import memory

addresses = itertools.count(0x1000, 0x1000)


def tell(method, **keywords):
    for hook in memory.hooks().values():
        getattr(hook, method)(device_id=0, **keywords)


class Array:
    address = 0

    def __init__(self, size, error=None):
        ctypes.CDLL("libcuda.so.1").cuInit(0)
        self.size = -(-size // 512) * 512
        tell("malloc_preprocess", size=size, mem_size=self.size)
        try:
            if error:
                raise error
            self.address = next(addresses) if size else 0
        finally:
            tell("malloc_postprocess", size=size, mem_size=self.size, mem_ptr=self.address)

    def __del__(self):
        if self.address:
            for method in ("free_preprocess", "free_postprocess"):
                tell(method, mem_size=self.size, mem_ptr=self.address)
