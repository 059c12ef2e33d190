"""The C functions that the package calls, as include/cupool/ declares them."""

import ctypes
import functools
import operator
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p

from ._errors import Error
from ._files import library_path

OK = 0
NO_DEVICE = -1
KINDS = {
    "device": 0,
    "pinned": 1,
    "managed": 2,
    "async": 3,
    "async_pinned": 4,
    "async_managed": 5,
    "array": 6,
}
STATISTICS = {
    "live_count": 0,
    "live_bytes": 1,
    "peak_bytes": 2,
    "cumulative_bytes": 3,
    "reserved_bytes": 4,
    "peak_reserved_bytes": 5,
    "allocations": 6,
    "frees": 7,
    "hits": 8,
    "failures": 9,
}

# The result, and then the arguments.
SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "cupool_cupy_pinned_allocate": (c_void_p, [c_void_p, c_size_t]),
    "cupool_cupy_pinned_free": (None, [c_void_p, c_void_p]),
    "cupool_error_message": (c_char_p, []),
    "cupool_get_current_resource": (c_int, [c_int, POINTER(c_void_p)]),
    "cupool_is_preloaded": (c_bool, []),
    "cupool_pinned_pool_create": (c_int, [c_size_t, c_size_t, POINTER(c_void_p)]),
    "cupool_process_statistic": (c_int, [c_int, c_int, c_int, POINTER(c_uint64)]),
    "cupool_resource_destroy": (None, [c_void_p]),
    "cupool_resource_statistic": (c_int, [c_void_p, c_int, POINTER(c_uint64)]),
    "cupool_trace_mark": (None, [c_char_p]),
    "cupool_trim": (None, []),
}


def declare(library: ctypes.CDLL) -> ctypes.CDLL:
    for name, (result, arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


@functools.cache
def preload() -> ctypes.CDLL | None:
    """The libcupool.so that this process was started with, wherever that is installed."""
    process = ctypes.CDLL(None)
    is_there = hasattr(process, "cupool_is_preloaded") and declare(process).cupool_is_preloaded()
    return process if is_there else None


@functools.cache
def api() -> ctypes.CDLL:
    """libcupool-api.so.1. Under the preload, a lookup in it gives the preload's own function."""
    return declare(ctypes.CDLL(library_path()))


def api_is_loaded() -> bool:
    return api.cache_info().currsize > 0


def address_of(name: str) -> int | None:
    return ctypes.cast(api()[name], c_void_p).value


def last_error(library: ctypes.CDLL) -> str:
    message: bytes = library.cupool_error_message()
    return message.decode(errors="replace")


def check(library: ctypes.CDLL, status: int) -> None:
    if status != OK:
        raise Error(last_error(library))


def device_index(device: int) -> int:
    """ctypes would silently wrap a number that an int can't hold."""
    index = operator.index(device)
    if index < 0 or c_int(index).value != index:
        raise ValueError(f"{index} is not a device's index; CUDA counts them from 0")
    return index
