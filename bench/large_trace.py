"""Times `cupool report` on traces of ten million events. It needs no GPU.

python3 bench/large_trace.py [--cupool build/cupool] [--events N]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from trace_records import HEADER, record

STACKS, DEPTH, LIVE_IN_CHURN = 2000, 40, 100_000
BIAS, FIRST_BLOCK = 0x550000000000, 0x7F0000000000


def records(events: int, most_live: int) -> Iterator[bytes]:
    """Once `most_live` blocks are live, a random one is freed before each allocation."""
    dice = random.Random(1)
    yield HEADER + record(1, 1, 0, 0, b"host", b"./app")
    yield record(3, BIAS, 1 << 20, BIAS, b"", b"/app")
    for _ in range(STACKS):
        yield record(4, DEPTH, *(BIAS + dice.randrange(1, 20_000) for _ in range(DEPTH)))
    yield record(5, 0, 1, 0, 1, 80 << 30, 0, 80 << 30)

    live, freed = 0, None
    for _ in range(events):
        if live == most_live:
            live, freed = live - 1, dice.randrange(live)
            yield record(33, 900, 1, 1, FIRST_BLOCK + freed * 4096, 4096, 0, 0)
        else:
            address = FIRST_BLOCK + (live if freed is None else freed) * 4096
            live += 1
            yield record(32, 900, 1, 1, address, 4096, dice.randrange(STACKS) + 1, freed is None)
    yield record(41, 0, 1, 0)


def measure(cupool: str, trace: Path) -> str:
    outputs = [f"--html={trace}.html", f"--perfetto={trace}.json"]
    start = time.monotonic()
    child = subprocess.Popen([cupool, "report", str(trace), *outputs], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.monotonic() - start
    if status != 0:
        raise SystemExit("cupool report failed")
    sizes = [
        f"{os.path.getsize(f'{trace}{end}') / 2**20:.1f} MiB" for end in ("", ".html", ".json")
    ]
    return " | ".join([f"{seconds:.1f} s", f"{usage.ru_maxrss >> 10} MiB", *sizes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cupool", default="build/cupool")
    parser.add_argument("--events", type=int, default=10_000_000)
    options = parser.parse_args()
    print("| blocks live | time | peak memory | trace | page | Perfetto |\n" + "|--:" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "large.trace")
        for most_live in (LIVE_IN_CHURN, options.events):
            with trace.open("wb") as file:
                file.writelines(records(options.events, most_live))
            print(f"| {most_live:,} | {measure(options.cupool, trace)} |", flush=True)


if __name__ == "__main__":
    main()
