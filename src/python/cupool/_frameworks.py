"""cupool's pools in place of CuPy's and PyTorch's own allocators.

Both get each device's current resource, which the C library creates at its first allocation. So
plugging in starts no CUDA, and touches no device that the program doesn't use.
"""

import ctypes
import dataclasses
import functools
import threading
from collections.abc import Callable

from . import _native
from ._errors import Error
from ._files import library_path
from ._stats import Stats, read_stats

CURRENT_RESOURCE = 0  # NULL, to cupool_cupy_allocate
NO_INITIAL_SIZE = NO_LIMIT = 0

pinned_pool = ctypes.c_void_p()
pinned_pool_lock = threading.Lock()


def resource_stats(resource: ctypes.c_void_p) -> Stats:
    return read_stats(_native.api(), _native.api().cupool_resource_statistic, resource)


class Pools:
    """The pools that serve a framework, one on each device."""

    def __init__(self, current_device: Callable[[], int]) -> None:
        self._current_device = current_device

    def device_stats(self, device: int | None = None) -> Stats:
        """The figures of a device's pool, by default the current one's. It starts CUDA there."""
        index = _native.device_index(self._current_device() if device is None else device)
        api, pool = _native.api(), ctypes.c_void_p()
        _native.check(api, api.cupool_get_current_resource(index, ctypes.byref(pool)))
        try:
            return resource_stats(pool)
        finally:
            api.cupool_resource_destroy(pool)


class CupyPools(Pools):
    """CuPy also has a pool of pinned memory."""

    def pinned_stats(self) -> Stats:
        """The figures of the pinned pool, which all devices share."""
        if not pinned_pool:
            return Stats(*(0 for _ in dataclasses.fields(Stats)))
        return resource_stats(pinned_pool)


def start_pinned_pool() -> ctypes.c_void_p:
    """The pool lasts as long as the process, since arrays are freed until Python's very end."""
    api = _native.api()
    with pinned_pool_lock:
        if not pinned_pool:
            handle = ctypes.byref(pinned_pool)
            _native.check(api, api.cupool_pinned_pool_create(NO_INITIAL_SIZE, NO_LIMIT, handle))
    return pinned_pool


def use_with_cupy() -> CupyPools:
    """Makes CuPy take its device and pinned memory from cupool. It needs no preload.

    Arrays that exist already stay in CuPy's own pools. A second call is harmless.
    """
    import cupy

    api = _native.api()
    allocator = cupy.cuda.CFunctionAllocator(
        CURRENT_RESOURCE,
        _native.address_of("cupool_cupy_allocate"),
        _native.address_of("cupool_cupy_free"),
        api,
    )

    def allocate(size: int) -> object:
        # CFunctionAllocator would hand a failed allocation's NULL to a kernel.
        memory = allocator.malloc(size)
        if size > 0 and not memory.ptr:
            raise MemoryError(_native.last_error(api))
        return memory

    class Pinned(cupy.cuda.PinnedMemory):  # type: ignore[misc]
        # Looked up now, since a module's names may be gone when Python frees its last arrays.
        _free = staticmethod(functools.partial(api.cupool_cupy_pinned_free, pinned_pool))

        def __init__(self, size: int) -> None:
            self.size = size
            self.ptr = api.cupool_cupy_pinned_allocate(start_pinned_pool(), size) or 0
            if size > 0 and not self.ptr:
                raise MemoryError(_native.last_error(api))

        def __del__(self) -> None:
            # CuPy's class would pass a pointer that is left here to cudaFreeHost.
            pointer, self.ptr = self.ptr, 0
            self._free(pointer)

    cupy.cuda.set_allocator(allocate)
    cupy.cuda.set_pinned_memory_allocator(
        lambda size: cupy.cuda.PinnedMemoryPointer(Pinned(size), 0)
    )
    return CupyPools(cupy.cuda.runtime.getDevice)


@functools.cache  # PyTorch changes its allocator only once
def use_with_pytorch() -> Pools:
    """Makes PyTorch take its device memory from cupool. It needs no preload.

    Call it before PyTorch starts CUDA, as its first tensor on the GPU does. A second call is
    harmless.
    """
    import torch

    if not torch.version.cuda:
        raise Error(f"PyTorch {torch.__version__} was built without CUDA, so it can't use cupool")
    plug_in = torch.cuda.memory.CUDAPluggableAllocator(
        library_path(), "cupool_torch_allocate", "cupool_torch_free"
    )
    plug_in.allocator().set_record_stream_fn(_native.address_of("cupool_torch_record_stream"))
    plug_in.allocator().set_reset_fn(_native.address_of("cupool_trim"))  # for empty_cache()
    try:
        torch.cuda.memory.change_current_allocator(plug_in)
    except RuntimeError as error:
        raise Error(
            "PyTorch has already started CUDA or been given an allocator, and can't change it now; "
            "call cupool.use_with_pytorch() first, before any tensor is on the GPU"
        ) from error
    return Pools(torch.cuda.current_device)
