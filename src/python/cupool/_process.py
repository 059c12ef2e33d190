"""The process as a whole, and the pools that the preload gives it."""

from typing import Literal

from . import _native
from ._errors import NotPreloadedError
from ._stats import Stats, read_stats

Kind = Literal["device", "pinned", "managed", "async", "async_pinned", "async_managed", "array"]


def not_preloaded(function: str) -> NotPreloadedError:
    return NotPreloadedError(
        f"cupool.{function}() needs the preload, and this process was started without it. Start it "
        "with `cupool run python app.py`, or with cupool.preload_path() in LD_PRELOAD. For a "
        "notebook, start Jupyter itself that way."
    )


def is_preloaded() -> bool:
    """Whether this process was started with the preload, as `cupool run` starts it."""
    return _native.preload() is not None


def stats(kind: Kind = "device", device: int | None = None) -> Stats:
    """The report's figures as they stand, for one kind of memory. It needs the preload.

    With no device, each figure is the sum over all of them. Pinned memory has no device.
    """
    if kind not in _native.KINDS:
        raise ValueError(f"{kind!r} is not a kind of memory; try {', '.join(_native.KINDS)}")
    index = _native.NO_DEVICE if device is None else _native.device_index(device)
    preload = _native.preload()
    if not preload:
        raise not_preloaded("stats")
    return read_stats(preload, preload.cupool_process_statistic, _native.KINDS[kind], index)


def trim() -> None:
    """Gives cupool's idle memory back to the driver, and waits for the GPU if there is any.

    It needs the preload, or else pools from use_with_cupy() or use_with_pytorch().
    """
    if preload := _native.preload():
        preload.cupool_trim()
    elif _native.api_is_loaded():
        _native.api().cupool_trim()
    else:
        raise not_preloaded("trim")


def mark(name: str) -> None:
    """Notes in the trace that the program has reached a point, such as the end of a step.

    It does nothing unless the run is traced, so it can stay in a program. The marks of each name
    are numbered from 1: use a few constant names.
    """
    # A bad name is refused in any run, so that tracing doesn't make a working program fail.
    if not isinstance(name, str):
        raise TypeError(f"a mark's name must be a str, not {type(name).__name__}")
    if "\0" in name:
        raise ValueError(f"a mark's name can't hold a null character, as {name!r} does")
    if preload := _native.preload():
        preload.cupool_trace_mark(name.encode(errors="backslashreplace"))
