"""Memory pools for CUDA programs, and where their memory went.

Under `cupool run python app.py`, stats() reads the pools' figures, trim() gives their idle memory
back, and mark() puts a step in the trace. use_with_cupy() and use_with_pytorch() replace those
frameworks' own allocators, and need no preload. Importing cupool doesn't start CUDA.
"""

from ._errors import Error, NotPreloadedError
from ._files import include_path, library_path, preload_path

__all__ = [
    "CupyPools",
    "Error",
    "Kind",
    "NotPreloadedError",
    "Pools",
    "Stats",
    "include_path",
    "is_preloaded",
    "library_path",
    "mark",
    "preload_path",
    "stats",
    "trim",
    "use_with_cupy",
    "use_with_pytorch",
]

# The cupool command starts through this package, and shouldn't wait for ctypes, dataclasses or
# typing. So what needs those is imported at its first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._frameworks import CupyPools, Pools, use_with_cupy, use_with_pytorch
    from ._process import Kind, is_preloaded, mark, stats, trim
    from ._stats import Stats
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _frameworks, _process, _stats

        defined = vars(_frameworks) | vars(_process) | vars(_stats)
        globals()[name] = defined[name]
        return defined[name]

    def __dir__() -> list[str]:
        return __all__
