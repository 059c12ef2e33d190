"""Measures what CUPOOL_TRACE and CUPOOL_CHECK cost on a GPU, beside compute-sanitizer.

python3 bench/diagnostics.py [BUILD FOLDER]
"""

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


def main() -> None:
    build = Path(sys.argv[1] if sys.argv[1:] else "build").resolve()
    thrust = [str(build / "examples/thrust_loop"), str(ROUNDS)]
    compare(build, "Thrust loop, a round", thrust, ROUNDS, ROUNDS + 1)
    compare(build, "PyTorch training, a step", [sys.executable, "-c", TRAINING], STEPS, STEPS + 20)


if __name__ == "__main__":
    main()
