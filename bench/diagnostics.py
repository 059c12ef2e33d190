"""Measures what CUPOOL_TRACE and CUPOOL_CHECK cost on a GPU, beside compute-sanitizer.

python3 bench/diagnostics.py [BUILD FOLDER]
python3 bench/diagnostics.py --simulated [BUILD FOLDER]

The second needs no GPU, only `make sim` in that folder, and measures the cost of many stacks alone.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from run import CLEAN_ENVIRONMENT

RUNS = 5
ROUNDS, STEPS = 1000, 300
STACK_COUNTS = (2, 1000, 16_000, 100_000)

# So small that the CPU sets the pace, and no cost of a call hides behind the GPU.
TRAINING = f"""
import time, torch
from torch import nn
net = nn.Sequential(*(m for _ in range(4) for m in (nn.Conv2d(4, 4, 3, 1, 1), nn.ReLU()))).cuda()
x = torch.randn(2, 4, 8, 8, device="cuda")
for steps in (20, {STEPS}):
    start = time.perf_counter()
    for _ in range(steps):
        torch.autograd.grad(net(x).square().mean(), list(net.parameters()))
    torch.cuda.synchronize()
print("time", time.perf_counter() - start)
"""


def run(command: list[str], env: dict[str, str]) -> float:
    env = CLEAN_ENVIRONMENT | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"} | env
    output = subprocess.check_output(command, env=env, text=True)
    return float(re.findall(r"^time ([\d.]+)", output, re.MULTILINE)[0])


def compare(build: Path, name: str, command: list[str], timed: int, steps: int) -> None:
    """`timed` of the program's `steps` count in its time."""
    with tempfile.TemporaryDirectory() as folder:
        report, trace = Path(folder, "report.json"), Path(folder, "trace")
        cupool = {"LD_PRELOAD": str(build / "libcupool.so"), "CUPOOL_STATS": str(report)}
        ways = {
            "cupool": (command, cupool),
            "trace": (command, cupool | {"CUPOOL_TRACE": str(trace)}),
        }
        if name.startswith("Thrust"):
            ways |= {"bare": (command, {}), "check": (command, cupool | {"CUPOOL_CHECK": "on"})}
            if shutil.which("compute-sanitizer"):
                ways["compute-sanitizer"] = (["compute-sanitizer", *command], {})
        times: dict[str, list[float]] = {way: [] for way in ways}
        for _ in range(RUNS):
            for way, arguments in ways.items():
                if way != "compute-sanitizer" or not times[way]:
                    times[way].append(run(*arguments) / timed * 1e6)
        calls = sum(p["allocations"] + p["frees"] for p in json.loads(report.read_text())["pools"])
        size = trace.stat().st_size

    print(name)
    for way, each in times.items():
        print(f"  {way:18}{statistics.median(each):10.0f} µs ({min(each):.0f} to {max(each):.0f})")
    added = statistics.median(times["trace"]) - statistics.median(times["cupool"])
    print(f"  a traced call costs {added * steps / calls:.1f} µs and {size / calls:.0f} bytes")


def compare_stack_counts(build: Path, is_simulated: bool) -> None:
    cache = (build / "CMakeCache.txt").read_text()
    (headers,) = re.findall(r"^CUPOOL_CUDA_INCLUDE:PATH=(.*)", cache, re.MULTILINE)
    driver = {"LD_LIBRARY_PATH": str(build / "tests/sim")} if is_simulated else {}
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "many_stacks"), Path(__file__).with_name("many_stacks.c")
        library = [f"-L{build}/tests/sim"] * is_simulated + ["-l:libcuda.so.1"]
        subprocess.check_call(["cc", "-O2", f"-I{headers}", source, "-o", program, *library])
        env = driver | {"LD_PRELOAD": str(build / "libcupool.so"), "CUPOOL_STATS": "off"}
        env["CUPOOL_TRACE"] = str(Path(folder, "trace"))
        times: dict[int, list[float]] = {count: [] for count in STACK_COUNTS}
        for _ in range(RUNS):
            for count, each in times.items():
                each.append(run([str(program), str(count), "2"], env) * 1e6)

    print("A traced call that is 100 frames deep, in CPU time")
    for count, each in times.items():
        median = statistics.median(each)
        print(f"  {count:7,} stacks    {median:10.1f} µs ({min(each):.1f} to {max(each):.1f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", default="build", type=Path)
    parser.add_argument("--simulated", action="store_true")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    compare_stack_counts(build, arguments.simulated)
    if arguments.simulated:
        return
    thrust = [str(build / "examples/thrust_loop"), str(ROUNDS)]
    compare(build, "Thrust loop, a round", thrust, ROUNDS, ROUNDS + 1)
    compare(build, "PyTorch training, a step", [sys.executable, "-c", TRAINING], STEPS, STEPS + 20)


if __name__ == "__main__":
    main()
