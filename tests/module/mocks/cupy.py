"""The part of CuPy that takes an allocator. It calls the C functions as version 14 does."""

import sys
from ctypes import CFUNCTYPE, c_int, c_size_t, c_void_p
from types import SimpleNamespace


def get_device():
    import driver

    return driver.current_device


class Memory:
    def __init__(self, allocator, size):
        self.allocator, self.device = allocator, get_device()
        self.ptr = (allocator.allocate(allocator.param, size, self.device) or 0) if size else 0

    def __del__(self):
        if self.ptr:
            self.allocator.free(self.allocator.param, self.ptr, self.device)


class CFunctionAllocator:
    def __init__(self, param, malloc_func, free_func, owner):
        self.param = int(param)
        self.allocate = CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_int)(malloc_func)
        self.free = CFUNCTYPE(None, c_void_p, c_void_p, c_int)(free_func)

    def malloc(self, size):
        return Memory(self, size)


class PinnedMemory:
    """CuPy's would pass a pointer that is left at the end to cudaFreeHost."""

    ptr = 0

    def __init_subclass__(cls):
        own, complain = cls.__del__, sys.stderr.write

        def finish(self):
            own(self)
            if self.ptr:
                complain("cudaFreeHost was given the pool's pointer\n")

        cls.__del__ = finish


cuda = SimpleNamespace(
    CFunctionAllocator=CFunctionAllocator,
    PinnedMemory=PinnedMemory,
    PinnedMemoryPointer=lambda mem, offset: SimpleNamespace(mem=mem, ptr=mem.ptr + offset),
    runtime=SimpleNamespace(getDevice=get_device),
    set_allocator=lambda function: setattr(cuda, "alloc", function),
    set_pinned_memory_allocator=lambda function: setattr(cuda, "alloc_pinned_memory", function),
)
