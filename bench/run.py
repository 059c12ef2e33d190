"""Runs the benchmarks bare and under cupool, by turns, and prints medians with their ranges."""

import argparse
import os
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

THRUST_ROUNDS = 500

Times = dict[str, list[float]]


def output_of(command: list[str], preload: str) -> list[str]:
    env = os.environ | {"LD_PRELOAD": preload, "CUPOOL_STATS": "off"}
    return subprocess.check_output(command, env=env, text=True).splitlines()


def measure(build: Path, preload: str, times: Times) -> str:
    """Adds one time to each row, in microseconds, and returns the Thrust loop's checksum."""
    for line in output_of([str(build / "bench/pairs")], preload):
        name, time = line.split("\t")
        times[name].append(float(time))
    checksum, time = output_of([str(build / "examples/thrust_loop"), str(THRUST_ROUNDS)], preload)
    times["Thrust loop, one round"].append(float(time.split()[1]) * 1e6 / THRUST_ROUNDS)
    return checksum


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def summary(times: list[float]) -> str:
    return f"{figure(statistics.median(times))} ({figure(min(times))} to {figure(max(times))})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build with CUPOOL_GPU_PROGRAMS on")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    bare: Times = defaultdict(list)
    pooled: Times = defaultdict(list)
    for _ in range(arguments.runs):
        if measure(build, "", bare) != measure(build, str(build / "libcupool.so"), pooled):
            raise SystemExit("The Thrust loop's results differ under cupool.")

    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
    print(f"{output_of(query, '')[0]}; median of {arguments.runs} runs; results equal\n")
    print("| | bare, µs | cupool, µs | times faster |\n|---|--:|--:|--:|")
    for name in bare:
        ratio = statistics.median(bare[name]) / statistics.median(pooled[name])
        print(f"| {name} | {summary(bare[name])} | {summary(pooled[name])} | {figure(ratio)} |")


if __name__ == "__main__":
    main()
