"""Stands for a CUDA program under cupool compare, with a made-up time, output and report.

TEST_SCRIPT is JSON with an entry for each of bare, default and fast. A list in an entry has a value
for each run of that mode, and its last one repeats. The first bare run is the warm-up.
"""

import json
import mmap
import os
import sys
import time
from pathlib import Path

clock = Path(os.environ["TEST_CLOCK"])
log = clock.with_name("log")
mode = os.environ.get("CUPOOL_MODE", "bare")
earlier = log.read_text().split()
log.write_text(" ".join([*earlier, mode]))
run = {
    key: value[min(earlier.count(mode), len(value) - 1)] if isinstance(value, list) else value
    for key, value in json.loads(os.environ["TEST_SCRIPT"])[mode].items()
}

report = json.loads((Path(__file__).parent.parent / "data/report-v1.json").read_text())
report |= {"call_seconds": run["calls"], "pools": [report["pools"][0] | run["pool"]]}
name = os.environ["CUPOOL_STATS"].replace("%h", "a-host").replace("%p", str(os.getpid()))
Path(name).write_text(json.dumps(report))


def add_time(seconds):
    later = clock.with_name("later")
    later.write_text(str(int(clock.read_text()) + round(seconds * 1e9)))
    later.replace(clock)


if "library" in run and not earlier:
    with (
        Path(run["library"]).open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ),
    ):
        # The command looks again only when its clock has moved.
        for _ in range(20):
            add_time(0.05)
            time.sleep(0.05)

add_time(run["wall"])
print(run["out"], end="")
sys.exit(run.get("status", 0))
