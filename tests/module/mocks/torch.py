"""The part of PyTorch that takes an allocator. It calls the C functions as version 2.11 does."""

from ctypes import CDLL, CFUNCTYPE, c_int, c_size_t, c_void_p, cast
from types import SimpleNamespace

__version__ = "2.11.0"
version = SimpleNamespace(cuda="13.0")
state = SimpleNamespace(allocator=None, is_initialized=False)


def current_device():
    import driver

    return driver.current_device


class CUDAPluggableAllocator:
    def __init__(self, path, allocate, free):
        allocate, free = (cast(CDLL(path)[name], c_void_p).value for name in (allocate, free))
        self.allocate = CFUNCTYPE(c_void_p, c_size_t, c_int, c_void_p)(allocate)
        self.free = CFUNCTYPE(None, c_void_p, c_size_t, c_int, c_void_p)(free)

    def allocator(self):
        return self

    def set_record_stream_fn(self, address):
        self.record_stream = CFUNCTYPE(None, c_void_p, c_void_p)(address)

    def set_reset_fn(self, address):
        self.reset = CFUNCTYPE(None)(address)


def change_current_allocator(allocator):
    if state.is_initialized:
        raise RuntimeError("Can't swap an already initialized allocator")
    state.allocator, state.is_initialized = allocator, True


class Tensor:
    def __init__(self, size):
        state.is_initialized = True
        self.allocator, self.size, self.device = state.allocator, size, current_device()
        if self.allocator:
            self.pointer = self.allocator.allocate(size, self.device, None)

    def record_stream(self, stream):
        self.allocator.record_stream(self.pointer, stream)

    def __del__(self):
        if self.allocator:
            self.allocator.free(self.pointer, self.size, self.device, None)


cuda = SimpleNamespace(
    current_device=current_device,
    empty_cache=lambda: state.allocator.reset(),
    memory=SimpleNamespace(
        CUDAPluggableAllocator=CUDAPluggableAllocator,
        change_current_allocator=change_current_allocator,
    ),
)
