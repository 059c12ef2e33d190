"""The figures of a pool."""

import ctypes
import dataclasses
from collections.abc import Callable

from . import _native


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} TiB"


@dataclasses.dataclass(frozen=True, repr=False)
class Stats:
    """The figures of a pool at one moment, under the names that the JSON report gives them."""

    live_bytes: int
    """What the program has allocated and not freed, as requested."""
    live_count: int
    """How many blocks that is."""
    peak_bytes: int
    """The most bytes that were live at once."""
    reserved_bytes: int
    """What cupool holds from the driver, live or idle."""
    peak_reserved_bytes: int
    """The most bytes that were reserved at once."""
    cumulative_bytes: int
    """The bytes of all allocations so far."""
    allocations: int
    frees: int
    hits: int
    """The allocations that were served without the driver."""
    failures: int
    """The allocation calls that gave an error."""

    @property
    def hit_rate(self) -> float:
        """The share of allocations that were hits, from 0 to 1."""
        return self.hits / self.allocations if self.allocations else 0.0

    def __repr__(self) -> str:
        fields = (
            f"{name}={size_text(value) if name.endswith('_bytes') else value}"
            for name, value in dataclasses.asdict(self).items()
        )
        return f"Stats({', '.join(fields)})"


def read_stats(library: ctypes.CDLL, function: Callable[..., int], *subject: object) -> Stats:
    """`function` is a cupool_*_statistic, and `subject` is its arguments before the statistic."""

    def read(statistic: int) -> int:
        value = ctypes.c_uint64()
        _native.check(library, function(*subject, statistic, ctypes.byref(value)))
        return value.value

    return Stats(**{name: read(number) for name, number in _native.STATISTICS.items()})
