"""What a benchmark run has measured, and its JSON form."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

VERSION = 1


@dataclass
class Cell:
    """One contender on one row. Each list has a value for each run."""

    microseconds: list[float] = field(default_factory=list)
    reserved_bytes: list[int] = field(default_factory=list)
    host_bytes: float = 0  # for each live block
    # From cupool's report, where the row has a process to itself.
    warm_hit_rate: float | None = None
    reserved_over_live: float | None = None

    @property
    def time(self) -> float:
        return statistics.median(self.microseconds)

    @property
    def reserved(self) -> float:
        return statistics.median(self.reserved_bytes)


Row = dict[str, Cell]  # by contender
Table = dict[str, Row]


@dataclass
class Results:
    gpu: str
    runs: int
    tables: dict[str, Table] = field(default_factory=dict)

    @property
    def rows(self) -> Table:
        return {name: row for table in self.tables.values() for name, row in table.items()}

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": VERSION} | asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        tables = {
            title: {
                name: {contender: Cell(**cell) for contender, cell in row.items()}
                for name, row in table.items()
            }
            for title, table in saved["tables"].items()
        }
        return Results(saved["gpu"], saved["runs"], tables)
