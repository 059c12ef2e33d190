"""The C blocks of docs/resources.md, and the Python files of examples/.

With TEST_MODULE, the Python ones run on an installed wheel, and need no build.
"""

import os
import re
import sys

import harness
import traces
from harness import LIBRARY, PROGRAMS, SOURCE
from manual import Page
from module import package

EXAMPLES = SOURCE / "examples"


class Manual(harness.TestCase):
    def test_each_program_prints_what_the_manual_shows(self):
        manual = Page("resources.md")
        shown = manual.blocks("text")
        self.assertEqual(len(shown), len(manual.blocks("c")))
        for number, output in enumerate(shown, 1):
            for preload in ((), (LIBRARY,)):
                command = [PROGRAMS / f"resources_manual_{number}"]
                run = harness.run(command, preload, {"CUPOOL_STATS": "off"})
                self.assertEqual((run.status, run.out, run.err), (0, output, ""))


class Loading(harness.TestCase):
    def test_to_open_the_preload_by_name_is_not_to_preload_it(self):
        if os.environ.get("TEST_SANITIZERS"):
            self.skipTest("Python can't load a sanitized library")
        program = f"import ctypes; print(ctypes.CDLL({str(LIBRARY)!r}).cupool_is_preloaded() & 1)"
        self.assertEqual(harness.run_bare([sys.executable, "-c", program]).out, "0\n")
        self.assertEqual(harness.run([sys.executable, "-c", program]).out, "1\n")


class Python(harness.TestCase):
    def python(self, framework, *arguments, **options):
        package.need_gpu_and(framework)
        run = package.python(*arguments, **options)
        self.assertEqual(run.status, 0, run.out + run.err)
        return run

    def assert_mostly_hits(self, run, pool):
        hits, allocations = map(int, re.search(rf"{pool}: (\d+) hits in (\d+)", run.out).groups())
        self.assertGreater(hits, max(90, 0.9 * allocations))
        self.assertEqual(run.err, "")
        print(run.out, end="")

    def test_cupy(self):
        for preloaded in (False, True):
            run = self.python("cupy", EXAMPLES / "cupy_allocator.py", preloaded=preloaded)
            self.assertIn(f"total: {2 * 100_000 * sum(range(100))}\n", run.out)
            self.assert_mostly_hits(run, "device")
            self.assert_mostly_hits(run, "pinned")

    def test_cupy_raises_when_memory_runs_out(self):
        more = "\ntry: cupy.ones(1 << 50, 'uint8')\nexcept MemoryError as error: print(error)"
        run = self.python("cupy", "-c", (EXAMPLES / "cupy_allocator.py").read_text() + more)
        self.assertIn(f"can't allocate {1 << 50} bytes", run.out)

    def test_pytorch_trains_as_with_its_own_allocator(self):
        example = EXAMPLES / "torch_allocator.py"
        unplugged, count = re.subn(r".*(pools|stats)\b.*", "", example.read_text())
        self.assertEqual(count, 3)
        losses = re.findall("loss.*", self.python("torch", "-c", unplugged).out)
        self.assertEqual(len(losses), 4)
        for preloaded in (False, True):
            run = self.python("torch", example, preloaded=preloaded)
            self.assertEqual(re.findall("loss.*", run.out), losses)
            self.assert_mostly_hits(run, "device")

    def test_pytorch_raises_when_memory_runs_out(self):
        more = "\ntry: torch.ones(1 << 48, device=0)\nexcept RuntimeError as error: print(error)"
        program = (EXAMPLES / "torch_allocator.py").read_text() + more
        for preloaded in (False, True):
            run = self.python("torch", "-c", program, preloaded=preloaded)
            self.assertIn(f"can't allocate {1 << 50} bytes", run.out)

    def test_pytorchs_empty_cache_empties_the_pool(self):
        more = """
def reserved():
    return pools.device_stats().reserved_bytes >> 20

for _ in range(3):
    torch.ones(40 << 20, dtype=torch.uint8, device=0)
before = reserved()
torch.cuda.empty_cache()
print("given back:", before - reserved() >= 40)
"""
        run = self.python("torch", "-c", (EXAMPLES / "torch_allocator.py").read_text() + more)
        self.assertIn("given back: True", run.out)

    def test_pytorch_says_when_it_is_too_late(self):
        program = "import cupool, torch\ntorch.ones(1, device=0)\n"
        program += "try: cupool.use_with_pytorch()\nexcept cupool.Error as error: print(error)\n"
        program += "print(int(torch.ones(3, device=0).sum()))"
        run = self.python("torch", "-c", program)
        self.assertRegex(run.out, r"\APyTorch has already started CUDA.*\n3\n\Z")

    def test_the_report_finds_the_leaking_jobs_line(self):
        job, trace = EXAMPLES / "leaking_job.py", self.folder() / "job.trace"
        run = self.python("torch", "-m", "cupool", "run", "--trace", trace, sys.executable, job)
        self.assertIn("step 30: loss", run.out)
        text = self.python("torch", "-m", "cupool", "report", trace).out
        print(run.out + text)
        memory, grew_by, per_step, *_, site = traces.rows(text, "Growth")[0]
        before_leak = job.read_text().partition("predictions.append")[0]
        self.assertTrue(site.endswith(f"leaking_job.py:{len(before_leak.splitlines())}"), site)
        self.assertEqual(memory, "PyTorch 0")
        self.assertAlmostEqual(float(grew_by.removesuffix(" MiB")), 30 * 32, delta=33)
        self.assertAlmostEqual(float(per_step.removesuffix(" MiB")), 32, delta=2)

    def test_the_manuals_first_program_prints_what_it_shows(self):
        manual = Page("python-module.md")
        program = manual.blocks("python")[0]
        (shown,) = manual.blocks("console")
        run = self.python("cupy", "-c", program, preloaded=True)
        self.assertEqual(run.out, shown.partition("\n")[2])

    def test_live_statistics(self):
        run = self.python("cupy", EXAMPLES / "live_statistics.py", preloaded=True)
        self.assertEqual(
            run.out,
            "allocated: 64 MiB live, 64 MiB reserved\n"
            "freed: 0 MiB live, 64 MiB reserved\n"
            "trimmed: 0 MiB live, 0 MiB reserved\n",
        )


if __name__ == "__main__":
    harness.main()
