"""NVTX ranges, as a profiler's injection library gets them."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
from harness import BUILD, SOURCE

MISS = ["begin miss: device, 1048576 bytes", "end"]


class Ranges(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        cache = (BUILD / "CMakeCache.txt").read_text()
        headers = Path(re.search(r"^CUPOOL_CUDA_INCLUDE:\w+=(.*)", cache, re.MULTILINE)[1])
        if not (headers / "nvtx3/nvToolsExt.h").exists():
            raise unittest.SkipTest("needs the toolkit's nvtx3 headers")
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.tool = Path(folder.name, "tool.so")
        source = SOURCE / "tests/programs/nvtx_tool.c"
        command = ["cc", "-shared", "-fPIC", f"-I{headers}", source, "-ldl", "-o", cls.tool]
        subprocess.run(command, check=True)

    def lines_after(self, orders, **env):
        env = {"NVTX_INJECTION64_PATH": str(self.tool), "CUPOOL_STATS": "off"} | env
        run = harness.run(
            harness.scenario("neighbour_obeys"),
            env=harness.NO_THREAD | env,
            input=orders.replace(" ", "\n").encode(),
            timeout=60,
        )
        self.assertEqual(run.status, 0, run.out + run.err)
        # cupool's own messages are another test's subject.
        return [line for line in run.err.splitlines() if not line.startswith("cupool:")]

    def test_a_miss_is_a_range_and_a_hit_is_none(self):
        self.assertEqual(self.lines_after("start pair pair allocate"), ["domain cupool", *MISS])

    def test_a_flush_holds_the_release_of_each_block(self):
        lines = self.lines_after("start pair allocate_too_much")
        flush = ["begin flush: device", "begin release: device, 1048576 bytes", "end", "end"]
        start = lines.index(flush[0])
        self.assertEqual(lines[start : start + 6], [*flush, "begin flush: all kinds", "end"])
        depth = 0
        for line in lines[1:]:
            depth += -1 if line == "end" else 1
            self.assertGreaterEqual(depth, 0)
        self.assertEqual(depth, 0)

    def test_a_range_leaves_errno_and_dlerror(self):
        if harness.DRIVER == "gpu":
            self.skipTest("the real driver may change both itself")
        self.assertEqual(self.lines_after("start allocate_past_errors")[1:], MISS)

    def test_a_tool_that_declines_or_is_missing_changes_nothing(self):
        self.assertEqual(self.lines_after("start pair", TOOL_DECLINES="1"), [])
        for path in ("no/such.so", "libc.so.6", ""):
            self.assertEqual(self.lines_after("start pair", NVTX_INJECTION64_PATH=path), [])

    def test_a_process_without_cuda_loads_no_tool(self):
        self.assertEqual(self.lines_after("nothing"), [])


if __name__ == "__main__":
    harness.main()
