"""Times `cupool report` and its page on traces of ten million events. It needs Chromium and no GPU.

python3 bench/large_trace.py [--cupool build/cupool] [--events N] [--keep FOLDER]

All times are CPU times. The browser's are of the page's thread, and include layout.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from browser import Browser
from trace_records import HEADER, record

STACKS, DEPTH, LIVE_IN_CHURN = 2000, 40, 100_000
BIAS, FIRST_BLOCK = 0x550000000000, 0x7F0000000000
COLUMNS = ["text", "with the page", "its memory", "page", "load", "select", "search", "slices"]


def start(stacks: int, is_python: bool) -> Iterator[bytes]:
    """Each native stack is a site of its own. The Python ones have 1,000 sites between them."""
    dice = random.Random(1)
    yield HEADER + record(1, 1, 0, 0, b"host", b"./app")
    yield record(3, BIAS, 1 << 20, BIAS, b"", b"/app")
    yield record(6, "step") + record(6, "/job/train.py")
    for _ in range(stacks):
        if is_python:
            lines = [dice.randrange(1000), *(dice.randrange(2) + 2 * n for n in range(1, DEPTH))]
            yield record(4, 0, 0, DEPTH, *(field for n in lines for field in (1, 2, n + 1, 0)))
        else:
            yield record(4, DEPTH, *(BIAS + dice.randrange(1, 20_000) for _ in range(DEPTH)))
    yield record(5, 0, 1, 0, 1, 80 << 30, 0, 80 << 30)


def allocation(block: int, stack: int) -> bytes:
    return record(32, 900, 1, 1, FIRST_BLOCK + block * 4096, 4096, stack + 1, 0)


def free(block: int) -> bytes:
    return record(33, 900, 1, 1, FIRST_BLOCK + block * 4096, 4096, 0, 0)


def at_random(events: int, most_live: int, stacks: int = STACKS) -> Iterator[bytes]:
    """Once `most_live` blocks are live, a random one is freed before each allocation."""
    dice = random.Random(1)
    yield from start(stacks, is_python=stacks > STACKS)
    live, freed = 0, None
    for _ in range(events):
        if live == most_live:
            live, freed = live - 1, dice.randrange(live)
            yield free(freed)
        else:
            yield allocation(live if freed is None else freed, dice.randrange(stacks))
            live += 1


def in_steps(events: int, is_condensed: bool = False) -> Iterator[bytes]:
    """Each stack has a block in each step, and one block of a step stays."""
    yield from start(STACKS, is_python=True)
    if is_condensed:
        step = [
            record(47, 10**9, 1),
            *(record(48, 0, 1, 1, n + 1, 9, 9999, 0) for n in range(STACKS)),
        ]
    else:
        step = [*(allocation(n, n) for n in range(STACKS)), *map(free, range(STACKS))]
    whole = b"".join(step)
    for number in range(1, events // len(step) + 1):
        yield whole + allocation(STACKS + number, 0) + record(45, 900, 1, 1, number)


def report(cupool: str, *words: Path | str) -> tuple[float, int]:
    child = subprocess.Popen([cupool, "report", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit("cupool report failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def use_page(page: Path) -> list[str]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        browser = Browser(folder)
        browser.call("Performance.enable", timeDomain="threadTicks")

        def spent() -> float:
            browser.settle()
            metrics = browser.call("Performance.getMetrics")["metrics"]
            return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

        def median_of(action: Callable[[int], None]) -> float:
            times = []
            for n in range(5):
                before = spent()
                action(n)
                times.append(spent() - before)
            return statistics.median(times)

        browser.open(page, height=1000)
        times = [
            spent(),
            median_of(lambda n: browser.drag(".overview", 100 + 50 * n, 900)),
            median_of(lambda n: browser.enter("nav input", str(n + 1))),
        ]
        slices = browser.evaluate("page.explorer.history.starts.length")
        browser.close()
    return [*(f"{seconds:.2f} s" for seconds in times), f"{slices:,}"]


def measure(cupool: str, traces: list[Path]) -> list[str]:
    page = traces[0].with_suffix(".html")
    text, _ = report(cupool, *traces)
    seconds, mib = report(cupool, *traces, "--html", page)
    size = f"{page.stat().st_size / 2**20:.1f} MiB"
    return [f"{text:.1f} s", f"{seconds:.1f} s", f"{mib} MiB", size, *use_page(page)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cupool", default="build/cupool")
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--keep", type=Path, help="keep the traces here, and use them again")
    options = parser.parse_args()
    jobs: dict[str, tuple[int, Callable[[int], Iterator[bytes]]]] = {
        "steps with marks": (1, in_steps),
        "the same, condensed": (1, partial(in_steps, is_condensed=True)),
        "random frees": (1, partial(at_random, most_live=LIVE_IN_CHURN)),
        "the same, 100,000 stacks": (
            1,
            partial(at_random, most_live=LIVE_IN_CHURN, stacks=100_000),
        ),
        "nothing freed": (1, partial(at_random, most_live=options.events)),
        "steps in 8 processes": (8, in_steps),
    }
    print(f"| trace | {' | '.join(COLUMNS)} |\n|---{'|--:' * len(COLUMNS)}|")
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, (processes, records)) in enumerate(jobs.items()):
            folder = options.keep or Path(scratch)
            traces = [folder / f"{options.events}-{number}-{n}.trace" for n in range(processes)]
            for trace in traces:
                if not trace.exists():
                    with trace.open("wb") as file:
                        file.writelines(records(options.events // processes))
                        file.write(record(41, 0, 1, 0))
            print(f"| {name} | {' | '.join(measure(options.cupool, traces))} |", flush=True)


if __name__ == "__main__":
    main()
