"""Runs the benchmark's contenders by turns, and writes a table, JSON and a chart."""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import show
from results import Cell, Results

# For each contender: what the workload is told, and cupool's settings if it is preloaded.
CONTENDERS: dict[str, tuple[str, dict[str, str] | None]] = {
    "bare": ("plain", None),
    "cupool": ("plain", {}),
    "fast": ("plain", {"CUPOOL_MODE": "fast"}),
    "cudaMallocAsync": ("async", None),
    "CUB": ("cub", None),
    "RMM": ("rmm", None),
    "hoisted": ("hoisted", None),
    "own pool": ("own", None),
}
CLEAN_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("CUPOOL_", "LD_PRELOAD"))
}
UNMODIFIED = ("bare", "cupool", "fast")
POOLS = (*UNMODIFIED, "cudaMallocAsync", "CUB", "RMM")


@dataclass
class Group:
    table: str
    contenders: tuple[str, ...]
    counts_hits: bool = False
    once: bool = False  # it is slow, and its ratios are within one process
    module: str = ""  # that frameworks.py needs for it


GROUPS = {
    "thrust": Group("Programs", (*POOLS, "hoisted")),
    "pipeline": Group("Programs", (*POOLS, "hoisted")),
    "pipelines": Group("Programs", (*POOLS, "hoisted")),
    "pytorch": Group("Libraries", (*UNMODIFIED, "own pool"), module="torch"),
    "cupy": Group("Libraries", (*UNMODIFIED, "own pool"), module="cupy"),
    "blas": Group("Libraries", UNMODIFIED),
    "pairs": Group("Warm pairs", POOLS),
    "threads": Group("Threads", POOLS),
    "random-small": Group("Changing sizes", POOLS, counts_hits=True),
    "random-large": Group("Changing sizes", POOLS, counts_hits=True),
    "cycle": Group("Changing sizes", POOLS, counts_hits=True),
    "misses": Group("Changing sizes", POOLS),
    "million": Group("Many blocks", UNMODIFIED, once=True),
    "crowded": Group("A crowded card", UNMODIFIED),
    "pauses": Group("Longest calls", UNMODIFIED, once=True),
    "first-pinned": Group("Pinning", UNMODIFIED),
    "arrays": Group("Other calls", UNMODIFIED),
    "other-calls": Group("Other calls", UNMODIFIED),
}


def launch(
    build: Path, group: str, contender: str, *more: str, library: Path | None = None
) -> tuple[list[str], dict[str, int]]:
    """Returns the workload's lines, and what cupool's report says of device memory."""
    word, settings = CONTENDERS[contender]
    frameworks = [sys.executable, str(Path(__file__).with_name("frameworks.py"))]
    program = frameworks if GROUPS[group].module else [str(build / "bench/workloads")]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        library = library or build / "libcupool.so"
        preload = {"LD_PRELOAD": str(library), "CUPOOL_STATS": str(report)}
        # The workloads empty the pools by asking for too much.
        preload["CUPOOL_OOM_MESSAGE"] = "off"
        env = CLEAN_ENVIRONMENT | ({} if settings is None else preload | settings)
        output = subprocess.check_output([*program, group, word, *more], env=env, text=True)
        # That one ends without a report, and its host bytes show the preload.
        has_report = settings is not None and group != "million"
        pools = json.loads(report.read_text())["pools"] if has_report else []
    return output.splitlines(), next((pool for pool in pools if pool["kind"] == "device"), {})


def measure(build: Path, group: str, run: int, results: Results) -> None:
    table = results.tables.setdefault(GROUPS[group].table, {})
    checksums: dict[str, str] = {}
    for contender in GROUPS[group].contenders[:: -1 if run % 2 else 1]:
        lines, pool = launch(build, group, contender)
        for line in lines:
            name, microseconds, reserved, checksum, host_bytes = line.split("\t")
            if checksums.setdefault(name, checksum) != checksum:
                complaint = f"{name}: the result with {contender} differs from the others"
                # CUB caches a freed block before it records its event, which is a race of its own.
                if contender != "CUB":
                    raise SystemExit(complaint)
                print(complaint, file=sys.stderr)
            cell = table.setdefault(name, {}).setdefault(contender, Cell())
            cell.microseconds.append(float(microseconds))
            cell.reserved_bytes.append(int(reserved))
            cell.host_bytes = float(host_bytes)
            if GROUPS[group].counts_hits and pool and cell.warm_hit_rate is None:
                cold = launch(build, group, contender, "warm-up")[1]
                allocations = pool["allocations"] - cold["allocations"]
                cell.warm_hit_rate = (pool["hits"] - cold["hits"]) / allocations
                cell.reserved_over_live = pool["peak_reserved_bytes"] / pool["peak_bytes"]


def can_run(group: str) -> bool:
    module = GROUPS[group].module
    if module and not importlib.util.find_spec(module):
        print(f"skipped {group}: this Python has no {module}", file=sys.stderr)
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--build", type=Path, default="build", help="with CUPOOL_GPU_PROGRAMS on")
    parser.add_argument("--runs", type=int, default=3, help="how many times to run each (3)")
    parser.add_argument("--out", type=Path, default="build/results", help="folder (build/results)")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="GROUP",
                        help=f"some of: {', '.join(GROUPS)}")  # fmt: skip
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    groups = [group for group in GROUPS if group in arguments.only and can_run(group)]

    gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "-i", gpu]
    results = Results(subprocess.check_output(query, text=True).strip(), arguments.runs)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for run in range(arguments.runs):
        for group in (each for each in groups if run == 0 or not GROUPS[each].once):
            print(f"run {run + 1} of {arguments.runs}: {group}", file=sys.stderr)
            measure(arguments.build.resolve(), group, run, results)
            results.save(arguments.out / "results.json")
    show.write_all(results, arguments.out)


if __name__ == "__main__":
    main()
