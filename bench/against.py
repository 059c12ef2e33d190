"""Times the benchmark's rows under several builds of libcupool.so, by turns in one run.

Each cell has the median microseconds, their range, the MiB reserved, and the median over the first
library's. A cell is marked SLOWER if even its best run is 5% behind that one's worst.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

from results import Cell
from run import CONTENDERS, GROUPS, can_run, launch

Rows = dict[str, dict[Path, Cell]]


def measure(build: Path, group: str, libraries: list[Path], rows: Rows) -> None:
    for mode in (each for each in GROUPS[group].contenders if CONTENDERS[each][1] is not None):
        for library in libraries:
            for line in launch(build, group, mode, library=library.resolve())[0]:
                name, microseconds, reserved, *_ = line.split("\t")
                cell = rows[f"{name} ({mode})"][library]
                cell.microseconds.append(float(microseconds))
                cell.reserved_bytes.append(int(reserved))


def describe(cell: Cell, first: Cell) -> str:
    low, high = min(cell.microseconds), max(cell.microseconds)
    text = f"{cell.time:.4g} ({low:.4g} to {high:.4g}; {cell.reserved / 2**20:.0f})"
    if cell is not first:
        text += f" {cell.time / first.time:.2f}" + " SLOWER" * (
            low > 1.05 * max(first.microseconds)
        )
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, nargs="+", help="the one to compare with, first")
    parser.add_argument("--build", type=Path, default="build", help="with CUPOOL_GPU_PROGRAMS on")
    parser.add_argument("--runs", type=int, default=3, help="how many times to run each (3)")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="GROUP")
    arguments = parser.parse_args()
    libraries: list[Path] = arguments.libraries

    print("| row | " + " | ".join(map(str, libraries)) + " |\n|---" + "|--:" * len(libraries) + "|")
    for group in filter(can_run, arguments.only):
        rows: Rows = defaultdict(lambda: defaultdict(Cell))
        for run in range(arguments.runs):
            measure(arguments.build.resolve(), group, libraries[:: -1 if run % 2 else 1], rows)
        for name, cells in rows.items():
            texts = (describe(cells[library], cells[libraries[0]]) for library in libraries)
            print(f"| {name} | " + " | ".join(texts) + " |")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
