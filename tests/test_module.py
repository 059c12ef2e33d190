"""The Python module on the simulated driver, with mocks of CuPy and PyTorch.

It runs on the oldest and the newest Python that .ci/run installs in build/python. TEST_PYTHONS
names another such folder.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import unittest
from pathlib import Path

import harness
import recorded
from harness import SOURCE
from module import package
from module.package import COMMAND, PACKAGE, PRELOAD

PYTHONS = Path(os.environ.get("TEST_PYTHONS", SOURCE / "build/python"))
MOCKS = SOURCE / "tests/module/mocks"
TWO_DEVICES = {"SIM_DEVICES": "2"}
PRELUDE = """
import cupool, os, sys
MIB = 1 << 20
def error_of(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""


class Case(harness.TestCase):
    executable = sys.executable

    def python(self, *words, **options):
        return package.python(*words, path=[MOCKS], executable=self.executable, **options)

    def lines(self, program, **options):
        run = self.python("-c", PRELUDE + textwrap.dedent(program), **options)
        self.assertEqual((run.status, run.err), (0, ""), run.out)
        return run.out.splitlines()

    def assert_prints(self, program, *expected, **options):
        """With the preload and without."""
        for preloaded in (False, True):
            with self.subTest(preloaded=preloaded):
                self.assertEqual(self.lines(program, preloaded=preloaded, **options), [*expected])


class Command:
    def assert_as_the_binary(self, *words, env=None):
        """Each way to start the command must do the same, with only the variables given here."""
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": PACKAGE.parent} | (env or {})
        clean = ["env", "-i", *(f"{name}={value}" for name, value in env.items())]
        runs = [
            harness.run_bare([*clean, *start, *words], input=b"typed")
            for start in (
                [COMMAND],
                [self.executable, "-Bm", "cupool"],
                [self.executable, "-Bc", "from cupool.__main__ import main; main()"],
            )
        ]
        self.assertEqual(runs[1:], [runs[0]] * 2)
        return runs[0]

    def test_output_input_and_status_are_the_binarys(self):
        self.assertRegex(self.assert_as_the_binary("--version").out, r"^cupool \d")
        self.assertIn("nonsense", self.assert_as_the_binary("nonsense").err)
        run = self.assert_as_the_binary("run", "sh", "-c", "cat; ls /proc/self/fd; exit 7")
        self.assertEqual((run.status, run.out[:6]), (7, "typed0"))

    def test_the_program_gets_the_signals_that_python_ignores(self):
        self.assert_as_the_binary("run", "grep", "^Sig[BI]", "/proc/self/status")
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            run = self.assert_as_the_binary("run", "sh", "-c", f"ulimit -c 0; kill -{number:d} $$")
            self.assertEqual(run.status, -number)

    def test_pythons_change_of_locale_stays_out_of_the_environment(self):
        script = "env | grep -av _RUN_START= | cat -v"
        for locale in ({}, {"LANG": "C"}, {"LC_CTYPE": "POSIX"}, {"LC_CTYPE": "C.UTF-8"}):
            env = locale | {"ODD": os.fsdecode(b"a=\xff"), "EMPTY": ""}
            run = self.assert_as_the_binary("run", "sh", "-c", script, env=env)
            self.assertIn("ODD=a=M-^?\n", run.out)

    def test_arguments_keep_their_bytes(self):
        words = [b"\xff\xc3", b"", "é -m".encode(), b"--help"]
        script = 'printf "%s|" "$@" | od -An -v -tx1'
        for locale in ("C", "C.UTF-8"):
            env = {"LC_ALL": locale}
            run = self.assert_as_the_binary("run", "sh", "-c", script, "sh", *words, env=env)
            self.assertEqual(bytes.fromhex(run.out), b"|".join([*words, b""]))

    def test_the_start_imports_nothing_slow(self):
        run = self.python("-S", "-X", "importtime", "-m", "cupool", "--version")
        imported = set(re.findall(r"\| +(\S+)$", run.err, re.MULTILINE))
        self.assertIn("cupool._files", imported)
        self.assertEqual(imported & {"ctypes", "dataclasses", "pathlib", "re", "typing"}, set())


class Process:
    def test_importing_loads_no_framework_and_no_driver(self):
        program = """
            from cupool import *
            mark("step")
            if is_preloaded():
                trim()
                assert stats().allocations == stats().hit_rate == 0
            print({"cupy", "torch"} & {*sys.modules}, "libcuda" in open("/proc/self/maps").read())
            print(dir(cupool) == sorted(cupool.__all__), hasattr(cupool, "nothing"))
        """
        self.assert_prints(program, "set() False", "True False")

    def test_without_the_preload_it_says_how_to_start(self):
        program = """
            import ctypes
            ctypes.CDLL(cupool.preload_path())  # too late to count
            print(cupool.is_preloaded(), error_of(cupool.stats), error_of(cupool.trim), sep="\\n")
        """
        preloaded, stats, trim = self.lines(program)
        self.assertEqual(preloaded, "False")
        self.assertRegex(stats, r"^NotPreloadedError: cupool.stats\(\) .*`cupool run python")
        self.assertRegex(trim, r"^NotPreloadedError: cupool.trim\(\) .*`cupool run python")

    def test_the_preloads_path_preloads(self):
        (path,) = self.lines("print(cupool.preload_path())")
        self.assertEqual(path, str(PRELOAD))
        shown = self.lines("print(cupool.is_preloaded())", env={"LD_PRELOAD": path})
        self.assertEqual(shown, ["True"])

    def test_the_figures_are_the_reports(self):
        program = """
            import dataclasses, json, driver
            for device in (0, 1):
                driver.use_device(device)
                for _ in range(5):
                    driver.free(driver.allocate(3 * MIB))
                for _ in range(2 + device):
                    driver.allocate(1000)
            driver.allocate(5000, "cuMemHostAlloc", 0)
            driver.allocate(7000, "cuMemAllocManaged", 1)
            for pool in (("device", 0), ("device", 1), ("pinned", None), ("managed", 1)):
                stats = cupool.stats(*pool)
                print(json.dumps([pool, dataclasses.asdict(stats) | {"hit_rate": stats.hit_rate}]))
            print(cupool.stats().live_bytes)
        """
        path = self.folder() / "report.json"
        env = TWO_DEVICES | harness.NO_THREAD | {"CUPOOL_STATS": str(path)}
        *pools, total = self.lines(program, preloaded=True, env=env)
        run = harness.Run(0, "", "", json.loads(path.read_text()))
        self.assertEqual((len(pools), total), (4, "5000"))
        for pool, figures in map(json.loads, pools):
            self.assertAlmostEqual(figures.pop("hit_rate"), run.pool(*pool)["hit_rate"], 3)
            self.assert_has(run.pool(*pool), **figures)

    def test_trim_gives_idle_memory_back(self):
        program = """
            import driver
            driver.use_device(0)
            driver.free(driver.allocate(64 * MIB))
            print(cupool.stats())
            cupool.trim()
            print(cupool.stats().reserved_bytes)
        """
        shown = (
            "Stats(live_bytes=0 B, live_count=0, peak_bytes=64 MiB, reserved_bytes=64 MiB, "
            "peak_reserved_bytes=64 MiB, cumulative_bytes=64 MiB, allocations=1, frees=1, hits=0, "
            "failures=0)"
        )
        self.assertEqual(self.lines(program, preloaded=True, env=harness.NO_THREAD), [shown, "0"])

    def test_marks_reach_the_trace(self):
        program = r"""
            import driver
            driver.use_device(0)
            for name in ("step", "étape", "step", "\udcff"):
                cupool.mark(name)
        """
        path = self.folder() / "app.trace"
        self.assert_prints(program, env={"CUPOOL_TRACE": str(path)})
        trace = recorded.Trace(path)
        self.assertEqual(
            [(trace.name(mark.name_id), mark.number) for mark in trace.of("mark")],
            [("step", 1), ("étape", 1), ("step", 2), (r"\udcff", 1)],
        )

    def test_bad_arguments_are_refused_in_any_run(self):
        program = r"""
            print(error_of(cupool.stats, "gpu").split(",")[0])
            for device in (-1, 1 << 32, "0"):
                print(error_of(cupool.stats, "device", device).split(";")[0])
            print(error_of(cupool.mark, 3), error_of(cupool.mark, "a\0b"), sep="\n")
        """
        self.assert_prints(
            program,
            "ValueError: 'gpu' is not a kind of memory; try device",
            "ValueError: -1 is not a device's index",
            "ValueError: 4294967296 is not a device's index",
            "TypeError: 'str' object cannot be interpreted as an integer",
            "TypeError: a mark's name must be a str, not int",
            r"ValueError: a mark's name can't hold a null character, as 'a\x00b' does",
        )


class Frameworks:
    def test_cupy_has_a_pool_on_each_device_that_it_uses(self):
        program = """
            import cupy, driver
            pools = cupool.use_with_cupy()
            driver.use_device(1)
            for _ in range(10):
                cupy.cuda.alloc(MIB), cupy.cuda.alloc_pinned_memory(1000)
            print(pools.device_stats().hits, pools.pinned_stats().hits, driver.devices_in_use())
            driver.use_device(0)
            kept = cupy.cuda.alloc(100)
            print(pools.device_stats().live_bytes, pools.device_stats(1).live_bytes)
            print(error_of(pools.device_stats, 2))
            cupool.trim()
            print(pools.device_stats(1).reserved_bytes, pools.pinned_stats().reserved_bytes)
        """
        refusal = "Error: there is no device 2; the highest index is 1"
        self.assert_prints(program, "9 9 [1]", "100 0", refusal, "0 0", env=TWO_DEVICES)

    def test_pytorch_has_a_pool_on_each_device_that_it_uses(self):
        program = """
            import torch, driver
            pools = cupool.use_with_pytorch()
            driver.use_device(1)
            for _ in range(10):
                torch.Tensor(4 * MIB).record_stream(driver.new_stream())
            print(pools.device_stats().hits, driver.devices_in_use())
            torch.cuda.empty_cache()
            print(pools.device_stats().reserved_bytes, pools.device_stats(0).allocations)
        """
        self.assert_prints(program, "9 [1]", "0 0", env=TWO_DEVICES)

    def test_plugging_in_starts_no_cuda_so_a_forked_worker_can(self):
        program = """
            pools, _ = cupool.use_with_cupy(), cupool.use_with_pytorch()
            print(pools.pinned_stats().allocations, "libcuda" in open("/proc/self/maps").read())
            sys.stdout.flush()
            if os.fork() == 0:
                import cupy, driver, torch
                driver.use_device(0)
                kept = cupy.cuda.alloc(1), cupy.cuda.alloc_pinned_memory(2), torch.Tensor(4)
                print(pools.device_stats().live_bytes, pools.pinned_stats().live_bytes)
            else:
                print(os.wait()[1])
        """
        self.assert_prints(program, "0 False", "5 2", "0")

    def test_a_forked_child_leaves_its_parents_arrays_alone(self):
        program = """
            import cupy, driver, torch
            pools, _ = cupool.use_with_cupy(), cupool.use_with_pytorch()
            driver.use_device(0)
            kept = cupy.cuda.alloc(1), cupy.cuda.alloc_pinned_memory(2), torch.Tensor(4)
            if os.fork() == 0:
                cupool.mark("step"), cupool.trim()
                print(error_of(pools.device_stats))
            else:
                print(os.wait()[1], pools.device_stats().live_bytes, pools.pinned_stats().live_bytes)
        """
        refusal = "Error: the driver shows no GPU, as in a forked child or after its shutdown"
        for preloaded in (False, True):
            run = self.python("-c", PRELUDE + textwrap.dedent(program), preloaded=preloaded)
            self.assertEqual((run.status, run.out.splitlines()), (0, [refusal, "0 5 2"]))
            self.assertNotIn("Exception", run.err)

    def test_a_second_call_keeps_the_pools(self):
        program = """
            import cupy, driver, gc, torch
            driver.use_device(0)
            kept = []
            for _ in range(2):
                pools, _ = cupool.use_with_cupy(), cupool.use_with_pytorch()
                kept += cupy.cuda.alloc(1), cupy.cuda.alloc_pinned_memory(2), torch.Tensor(4)
            gc.collect()
            print(pools.device_stats().live_bytes, pools.pinned_stats().live_bytes)
            del kept
            print(pools.device_stats().live_bytes, pools.pinned_stats().live_bytes)
        """
        self.assert_prints(program, "10 4", "0 0")

    def test_arrays_may_outlive_the_modules(self):
        program = """
            import cupy, driver
            cupool.use_with_cupy()
            driver.use_device(0)
            sys.kept = [cupy.cuda.alloc_pinned_memory(2), cupy.cuda.alloc(1)]
            sys.kept += [module for name, module in sys.modules.items() if "cupool" in name]
        """
        self.assert_prints(program)

    def test_cupy_gets_an_exception_and_never_a_null_pointer(self):
        program = """
            import cupy, driver
            cupool.use_with_cupy()
            driver.use_device(0)
            for allocate in (cupy.cuda.alloc, cupy.cuda.alloc_pinned_memory):
                print(allocate(0).ptr, error_of(allocate, 1 << 50))
        """
        for preloaded in (False, True):
            run = self.python("-c", PRELUDE + textwrap.dedent(program), preloaded=preloaded)
            self.assertRegex(run.out, rf"\A(0 MemoryError: .*allocate {1 << 50} bytes.*\n){{2}}\Z")
            self.assertNotIn("Exception", run.err)

    def test_a_pytorch_that_cannot_take_the_pools_is_told_why(self):
        program = """
            import torch
            torch.Tensor(1)
            print(error_of(cupool.use_with_pytorch))
            torch.version.cuda = None
            print(error_of(cupool.use_with_pytorch))
        """
        late, without_cuda = self.lines(program)
        self.assertRegex(late, r"^Error: PyTorch has already started .*use_with_pytorch\(\) first")
        self.assertRegex(without_cuda, r"^Error: PyTorch 2.11.0 was built without CUDA")


class OnEachPython(Command, Process, Frameworks):
    def setUp(self):
        self.executable = PYTHONS / self.version / "bin/python"
        if not self.executable.exists():
            self.assertFalse(os.environ.get("CI"), f"there is no {self.executable}")
            raise unittest.SkipTest(f"there is no {self.executable}")


class Oldest(OnEachPython, Case):
    version = "3.10"


class Newest(OnEachPython, Case):
    version = "3.14"


class Layout(Case):
    def enumerators(self, header, enum):
        text = (SOURCE / "include/cupool" / header).read_text()
        body = re.search(rf"enum {enum} {{(.*?)}}", text, re.DOTALL)[1]
        found = re.findall(r"CUPOOL_(?:KIND_)?(\w+) = (\d+)", body)
        return {name.lower(): int(number) for name, number in found}

    def value(self, expression):
        imports = "import dataclasses, json, typing; from cupool import _native"
        return json.loads(*self.lines(f"{imports}; print(json.dumps({expression}))"))

    def test_the_constants_are_the_headers(self):
        kinds = self.enumerators("process.h", "cupool_kind")
        self.assertEqual(self.value("_native.KINDS"), kinds)
        self.assertEqual(self.value("typing.get_args(cupool.Kind)"), [*kinds])
        statistics = self.enumerators("resource.h", "cupool_statistic")
        self.assertEqual(self.value("_native.STATISTICS"), statistics)
        fields = self.value("[field.name for field in dataclasses.fields(cupool.Stats)]")
        self.assertCountEqual(fields, statistics)

    def test_the_signatures_are_the_headers(self):
        # A C++ compiler compares them, in the headers that the package has.
        signatures = self.value(
            "{name: [getattr(each, '__name__', 'void') for each in (result, *arguments)]"
            " for name, (result, arguments) in _native.SIGNATURES.items()}"
        )
        source = """
            #include <cupool/cupool.h>
            #include <type_traits>
            using c_bool = bool; using c_int = int; using c_ulong = unsigned long;
            using c_void_p = void *; using c_char_p = const char *;
            using LP_c_ulong = c_ulong *; using LP_c_void_p = void **;
            template <class T> struct plain { using type = std::conditional_t<std::is_enum_v<T>, int, T>; };
            template <> struct plain<cupool_resource *> { using type = void *; };
            template <> struct plain<cupool_resource **> { using type = void **; };
            template <class R, class... A> struct plain<R(A...)> {
                using type = typename plain<R>::type(typename plain<A>::type...);
            };
        """
        ok, no_device = self.value("[_native.OK, _native.NO_DEVICE]")
        source += f"static_assert(CUPOOL_OK == {ok} && CUPOOL_NO_DEVICE == {no_device});\n"
        for name, (result, *arguments) in signatures.items():
            declared = f"{result}({', '.join(arguments)})"
            source += f"static_assert(std::is_same_v<plain<decltype({name})>::type, {declared}>);\n"
        include = self.value("cupool.include_path()")
        command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{include}", "-xc++", "-"]
        done = subprocess.run(command, input=source, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_it_is_marked_as_typed(self):
        self.assertTrue((PACKAGE / "py.typed").exists())

    def test_sources_alone_say_what_is_missing(self):
        run = package.python("-m", "cupool", path=[SOURCE / "src/python"])
        self.assertEqual(run.status, 125)
        self.assertRegex(run.err, r"\Acupool: .*bin/cupool is missing; install cupool with pip")

    def test_a_path_that_ld_preload_would_split_is_refused(self):
        folder = self.folder() / "my packages"
        shutil.copytree(PACKAGE, folder / "cupool")
        run = package.python("-c", "import cupool; cupool.preload_path()", path=[folder])
        self.assertRegex(run.err, r"cupool.Error: LD_PRELOAD would split .*`cupool run`")


if __name__ == "__main__":
    harness.main()
