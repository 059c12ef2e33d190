"""The clock and the pids of the Perfetto export. test_analysis.py has its events."""

import importlib.util
import json
import sys
import unittest
from decimal import Decimal

import harness
import traces
from manual import Page
from module import package
from traces import Trace

# From a profile that PyTorch 2.11 exported at that time.
TIME, PROFILERS_BASE = 1_798_702_618_854_195_505, 1_790_857_026_000_000_000
NEXT_BASE = PROFILERS_BASE + 7_889_238 * 10**9

MANUAL = Page("perfetto.md")
START_CUDA = "import driver; driver.use_device(0)\n"
MOCKS = harness.SOURCE / "tests/module/mocks"
on_the_simulator = unittest.skipIf(harness.DRIVER == "gpu", "the simulated driver is enough")


def load(path):
    return json.loads(path.read_text(), parse_float=Decimal)


def named(export, name):
    return [event for event in export["traceEvents"] if event["name"] == name]


def times(export, name):
    """In nanoseconds since 1970."""
    return [export["baseTimeNanoseconds"] + event["ts"] * 1000 for event in named(export, name)]


class Case(traces.TestCase):
    def setUp(self):
        self.work = self.folder()

    def export(self, *inputs):
        self.report(*inputs, "--perfetto", self.work / "cupool.json")
        return load(self.work / "cupool.json")

    def python(self, program, **options):
        run = package.python("-c", program, cwd=self.work, **options)
        self.assertEqual(run.status, 0, run.err)
        return run.out

    def record(self, program, **options):
        out = self.python(program, preloaded=True, env={"CUPOOL_TRACE": "job.trace"}, **options)
        return out, self.export(self.work / "job.trace")

    def merge_as_the_manual_does(self):
        self.python(MANUAL.blocks("python")[-1])
        return load(self.work / "both.json")


@on_the_simulator
class Clock(Case):
    def test_the_base_time_is_the_profilers(self):
        for start, base in ((TIME, PROFILERS_BASE), (NEXT_BASE - 1, PROFILERS_BASE)):
            self.assertEqual(self.export(Trace(start=start).end())["baseTimeNanoseconds"], base)
        self.assertEqual(
            self.export(Trace(start=NEXT_BASE).end())["baseTimeNanoseconds"], NEXT_BASE
        )

    def test_every_nanosecond_is_kept(self):
        for start in (TIME, PROFILERS_BASE, NEXT_BASE - 1):
            for step in (1, 999, 10**16 + 7):
                trace = Trace(start=start)
                trace.step = step
                export = self.export(trace.mark("step").mark("step").end())
                self.assertEqual(times(export, "step"), [start + step, start + 2 * step])

    def test_ranks_on_both_sides_of_a_base_time_share_the_earlier(self):
        export = self.export(*(Trace(start=NEXT_BASE + side).end() for side in (-5, 5)))
        self.assertEqual(export["baseTimeNanoseconds"], PROFILERS_BASE)
        self.assertEqual(times(export, "exit"), [NEXT_BASE + 999_995, NEXT_BASE + 1_000_005])

    def test_a_pid_is_the_real_one_unless_another_host_has_it_too(self):
        ranks = [Trace(pid, host=host).end() for pid, host in ((42, "a"), (43, "a"), (42, "b"))]
        pids = [event["pid"] for event in named(self.export(*ranks), "process_name")]
        self.assertEqual(pids, [42, 43, (1 << 22) + 2])

    def test_a_mark_has_the_wall_clocks_time_and_the_systems_ids(self):
        program = """
import cupool, os, threading, time
def work():
    before = time.time_ns()
    time.sleep(0.1), cupool.mark("step"), time.sleep(0.1)
    print(before, time.time_ns(), os.getpid(), threading.get_native_id())
threading.Thread(target=work).start()
"""
        out, export = self.record(START_CUDA + program, path=[MOCKS])
        before, after, pid, thread = map(int, out.split())
        (time,) = times(export, "step")
        self.assertTrue(before < time < after, (before, time, after))
        self.assert_has(*named(export, "step"), pid=pid, tid=thread)

    def test_the_manuals_merge_allows_for_another_base_time(self):
        self.export(Trace(start=NEXT_BASE - 1).mark("step").end())
        profile = {"baseTimeNanoseconds": NEXT_BASE, "traceEvents": [{"name": "range", "ts": 5}]}
        (self.work / "torch.json").write_text(json.dumps(profile))
        both = self.merge_as_the_manual_does()
        self.assertEqual(times(both, "range"), [NEXT_BASE + 5000])
        self.assertAlmostEqual(*times(both, "step"), NEXT_BASE + 999_999, delta=1)


def python_with_torch():
    """This one, or the one that tests/recipes/install has fetched."""
    fetched = harness.SOURCE / "build/launchers/bin/python"
    return sys.executable if importlib.util.find_spec("torch") else fetched.exists() and fetched


@unittest.skipUnless(python_with_torch(), "needs PyTorch")
class PyTorch(Case):
    def test_the_manuals_marks_fall_inside_the_profilers_ranges(self):
        if harness.DRIVER == "gpu":
            start = "import torch; data = torch.ones(1 << 20, device=0)\n"
        else:
            start = "import ctypes, torch; ctypes.CDLL('libcuda.so.1').cuInit(0)\n"
            start += "data = torch.ones(1 << 10)\n"
        # The pauses are the error that is allowed between the clocks.
        start += "import time\ndef train(): time.sleep(0.002); float((data * 2).sum())\n"
        job = MANUAL.blocks("python")[0]
        self.assertEqual(job.count('mark("step")'), 1)
        job = job.replace('mark("step")', 'mark("step"); time.sleep(0.002)')
        self.record(start + job, executable=python_with_torch())

        both = self.merge_as_the_manual_does()
        # A GPU's track has a copy of each range, in another category.
        ranges = [each for each in named(both, "train") if each["cat"] == "user_annotation"]
        marks = named(both, "step")
        print("kernels:", sum(each.get("cat") == "kernel" for each in both["traceEvents"]))
        self.assertEqual((len(ranges), len(marks)), (10, 10))
        for outer, mark in zip(sorted(ranges, key=lambda each: each["ts"]), marks, strict=True):
            self.assert_has(mark, pid=outer["pid"], tid=outer["tid"])
            self.assertTrue(0 < mark["ts"] - outer["ts"] < outer["dur"], (outer, mark))


if __name__ == "__main__":
    harness.main()
