"""Real Python jobs with a planted leak, on a GPU: the report has to lead with its line."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import harness
import recorded
import traces
from traces import MIB, rows

JOBS = harness.SOURCE / "tests/software/leaking_jobs.py"
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
ASYNC = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
EXTENSION = """#include <ATen/ops/empty.h>
#include <vector>
extern "C" void keep_a_tensor(int floats) {
    static auto *kept = new std::vector<at::Tensor>;
    kept->push_back(at::empty({floats}, at::kCUDA));
}
"""


def size_of(text):
    number, unit = text.split()
    return float(number) * UNITS[unit]


def planted(job):
    lines = JOBS.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {job}"))
    return f"{JOBS.name}:{number}"


def levels(path, is_wanted):
    """The live bytes of some of a trace's pools, after each of their events."""
    trace, live = recorded.Trace(path), 0
    pools = {n for n, pool in enumerate(trace.of("pool"), 1) if is_wanted(pool)}
    for event in trace.records:
        if event.type in ("allocate", "free") and event.pool in pools:
            live += event.size if event.type == "allocate" else -event.size
            yield live


class Jobs(traces.TestCase):
    def need(self, module):
        if not (found := importlib.util.find_spec(module)):
            self.skipTest(f"this Python has no {module}")
        return Path(found.origin).parent

    def trace(self, module, *words, env=None, status=0):
        self.need(module)
        self.path = self.folder() / "job.trace"
        settings = {"CUPOOL_TRACE": str(self.path), "CUPOOL_STATS": "off"} | (env or {})
        self.job = harness.run([sys.executable, JOBS, *words], env=settings)
        self.assertEqual(self.job.status, status, self.job.err)
        text = self.report(self.path)
        print(text)
        return text

    def assert_explained(self, text):
        if "NVML did not list" in text:
            self.skipTest("NVML can't find the process here")
        total = size_of(re.search(r"NVML's highest figure for device 0: (\S+ \S+)", text)[1])
        (unexplained,) = (row[1] for row in rows(text, "NVML's") if row[0] == "unexplained")
        self.assertLess(size_of(unexplained), max(total / 20, 100 * MIB))
        self.assertNotIn("more than NVML did", text)

    def assert_found(self, text, line):
        self.assertTrue(text.split("\n\n")[1].startswith("Growth"))
        first = rows(text, "Growth")[0]
        self.assertTrue(first[-1].endswith(line), first)
        self.assertAlmostEqual(size_of(first[1]) / (960 * MIB), 1, delta=0.01)
        self.assert_explained(text)

    def assert_same_live_bytes(self, kind=traces.INNER):
        """Nothing is allocated after the job has printed its pool's figure."""
        seen = list(levels(self.path, lambda pool: pool.kind == kind))
        last_rise = max(i for i in range(1, len(seen)) if seen[i] > seen[i - 1])
        self.assertIn(int(self.job.out), seen[last_rise:][:10])

    def test_pytorch(self):
        text = self.trace("torch", "pytorch")
        self.assert_same_live_bytes()
        self.assertRegex(text, "Backward0.*pt_autograd")
        self.assert_found(text, planted("pytorch"))

    def test_pytorch_with_expandable_segments(self):
        text = self.trace("torch", "pytorch", env=EXPANDABLE)
        self.assert_same_live_bytes()
        self.assert_found(text, planted("pytorch"))

    def test_pytorch_with_the_async_back_end(self):
        text = self.trace("torch", "pytorch", env=ASYNC)
        self.assert_same_live_bytes(traces.ASYNC)
        self.assert_found(text, planted("pytorch"))

    def test_a_kept_autograd_graph(self):
        self.assert_found(self.trace("torch", "graph"), planted("graph"))

    def test_a_leak_in_an_extension(self):
        torch, folder = self.need("torch"), self.folder()
        (folder / "extension.cpp").write_text(EXTENSION)
        flags = ["-std=c++20", "-g", "-shared", "-fPIC", f"-I{torch}/include", f"-L{torch}/lib"]
        command = ["c++", *flags, "extension.cpp", "-lc10", "-ltorch_cpu", "-o", "extension.so"]
        subprocess.run(command, cwd=folder, check=True)
        text = self.trace("torch", "extension", folder / "extension.so")
        self.assert_found(text, "extension.cpp:5")

    def test_running_out_of_memory_names_the_holder(self):
        text = self.trace("torch", "filling", env=EXPANDABLE, status=1)
        self.assertRegex(text.split("\n\n")[1], rf"\AOut of memory .*{planted('filling')}")
        self.assertTrue(rows(text, "Out of memory")[0][-1].endswith(planted("filling")))
        self.assert_explained(text)

    def test_pytorchs_profiler_still_sees_tensors(self):
        self.trace("torch", "profiled")
        self.assertEqual(int(self.job.out), 32 * MIB)

    def test_cupy(self):
        text = self.trace("cupy", "cupy")
        self.assert_same_live_bytes()
        self.assert_found(text, planted("cupy"))

    def test_cupy_with_its_pool_off(self):
        self.assert_found(self.trace("cupy", "cupy", "off"), planted("cupy"))

    def test_jax_names_a_switch_that_works(self):
        text = self.trace("jax", "jax", env={"XLA_PYTHON_CLIENT_MEM_FRACTION": ".05"})
        name, value = re.search(r"JAX has a pool .* set (\w+)=(\w+)", text).groups()
        opened = self.trace("jax", "jax", env={name: value})
        self.assertNotIn("JAX has a pool", opened)
        self.assert_found(opened, planted("jax"))
        self.assert_explained(text)

    def test_numba(self):
        self.assert_found(self.trace("numba", "numba"), planted("numba"))


if __name__ == "__main__":
    harness.main()
