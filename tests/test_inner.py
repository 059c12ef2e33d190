"""What the trace gets from pools inside the program, and its marks.

PyTorch, CuPy and JAX are stood in for by the files of tests/inner.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import unittest
from collections import defaultdict
from pathlib import Path

import harness
from harness import FOR_FORKS, LIBRARY, PROGRAMS, SANITIZED, SOURCE
from manual import Page
from recorded import Trace

SOURCES = SOURCE / "tests/inner"
INNER, EXTERNAL, OUT_OF_MEMORY, UNSEEN_POOL = 64, 6, 2, 3
START_CUDA = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)\n"
USAGE = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
FAILURE = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

in_python = unittest.skipIf(SANITIZED, "Python can't load a sanitized library")


def python(program):
    return [sys.executable, "-B", "-c", textwrap.dedent(program)]


def build_library(path, *arguments):
    subprocess.run(["c++", "-shared", "-fPIC", "-o", path, *arguments], cwd=SOURCES, check=True)


class Case(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.built = Path(folder.name)

    def record(self, command, env=None, preload=(LIBRARY,)):
        """The command must print the same bare, untraced and traced."""
        self.path = self.folder() / "app.trace"
        env = {"CUPOOL_STATS": "off", "PYTHONPATH": str(self.built)} | (env or {})
        bare = harness.run_bare(command, env=env)
        self.assert_same(bare, harness.run(command, preload, env))
        self.assert_same(bare, harness.run(command, preload, env | {"CUPOOL_TRACE": self.path}))
        self.out = bare.out
        self.trace = Trace(self.path)

    def inner_events(self):
        pools = [None, *self.trace.of("pool")]
        return [
            (event, pools[event.pool])
            for event in self.trace.records
            if event.type in ("allocate", "free", "failure") and pools[event.pool].kind == INNER
        ]

    def events(self):
        return [
            (event.type, self.trace.name(pool.name_id), pool.device - 1, event.size)
            for event, pool in self.inner_events()
        ]

    def addresses(self):
        return [event.address for event, _ in self.inner_events() if event.type != "failure"]

    def innermost_file(self, event):
        address = self.trace.of("stack")[event.stack - 1].frames[0]
        modules = self.trace.of("module")
        (path,) = {m.path for m in modules if m.lowest <= address < m.lowest + m.size}
        return Path(path.decode()).name

    def marks(self):
        return [(self.trace.name(mark.name_id), mark.number) for mark in self.trace.of("mark")]

    def unseen_pools(self):
        spots = self.trace.of("blind_spot")
        return [self.trace.name(spot.name_id) for spot in spots if spot.spot == UNSEEN_POOL]


class Interface(Case):
    def own_pool(self, name, env=None):
        self.record([PROGRAMS / "inner/own_pool", name], env)

    def test_blocks_have_their_pool_device_and_address(self):
        self.own_pool("blocks")
        expected = [
            ("allocate", "mine", 0, 100),
            ("allocate", "mine", 0, 200),
            ("allocate", "wine", -1, 300),
            ("free", "mine", 0, 100),
            ("failure", "mine", 1, 1 << 30),
        ]
        self.assertEqual(self.events(), expected)
        slab = self.trace.of("allocate")[0].address
        self.assertEqual([address - slab for address in self.addresses()], [0, 512, 1024, 0])

    def test_all_but_a_free_have_the_callers_stack(self):
        self.own_pool("blocks")
        allocation, _, _, free, failure = (event for event, _ in self.inner_events())
        self.assertEqual({self.innermost_file(e) for e in (allocation, failure)}, {"own_pool"})
        self.assertEqual(free.stack, 0)
        self.assertEqual((allocation.outcome, failure.error), (EXTERNAL, OUT_OF_MEMORY))

    def test_without_the_preload_there_is_no_trace(self):
        path = self.folder() / "app.trace"
        run = harness.run_bare([PROGRAMS / "inner/own_pool", "blocks"], env={"CUPOOL_TRACE": path})
        self.assertEqual((run.status, run.err, path.exists()), (0, "", False))

    def test_bad_arguments_and_blocks_before_cuda_are_ignored(self):
        self.own_pool("bad_arguments")
        self.assertEqual((self.trace.of("allocate"), self.events(), self.marks()), ([], [], []))

    def test_marks_are_numbered_by_name_from_the_start_of_the_process(self):
        self.own_pool("marks")
        self.assertEqual(self.marks(), [("step", 3), ("epoch", 1), ("step", 4)])

    def test_threads_lose_nothing_and_children_add_nothing(self):
        self.own_pool("threads" if SANITIZED else "forks", FOR_FORKS)
        self.assertEqual(self.marks(), [("step", number) for number in range(1, 801)])
        self.assertEqual(len(self.events()), 1600)

    def test_threads_that_fill_the_backlog_keep_their_order(self):
        self.own_pool("floods")
        by_thread = defaultdict(list)
        for event, _ in self.inner_events():
            by_thread[event.thread].append((event.type, event.size))
        expected = [(type, size) for size in range(1, 10001) for type in ("allocate", "free")]
        self.assertEqual([events == expected for events in by_thread.values()], 4 * [True])

    def test_the_exit_waits_for_a_slow_write(self):
        pipe, copy = self.folder() / "pipe", self.folder() / "app.trace"
        os.mkfifo(pipe)
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(reader, True)
        # Longer than the exit would wait for a thread that seems to be stuck.
        with subprocess.Popen(["sh", "-c", 'sleep 5; cat >"$0"', copy], stdin=reader):
            os.close(reader)
            command = [PROGRAMS / "inner/own_pool", "reports_and_rests"]
            run = harness.run(command, env={"CUPOOL_TRACE": pipe, "CUPOOL_STATS": "off"})
        self.assertEqual((run.status, len(Trace(copy).of("free"))), (0, 4000))

    @unittest.skipIf(SANITIZED, "a sanitizer has locks of its own")
    def test_a_signal_handler_may_exit_during_a_report(self):
        env = {"CUPOOL_TRACE": self.folder() / "app.trace"}
        command = [PROGRAMS / "inner/own_pool", "exits_in_a_handler"]
        for _ in range(20):
            run = harness.run(command, env=env, timeout=20)
            self.assertEqual(run.status, 7, run.err)
            self.assertIn("allocation", run.err)

    @unittest.skipIf(SANITIZED, "a sanitizer has locks of its own")
    def test_it_may_fork_or_stop_its_thread_for_good(self):
        env = {"CUPOOL_TRACE": self.folder() / "app.trace"}
        for name in ("forks_in_a_handler", *3 * ["parks_in_a_handler"]):
            run = harness.run([PROGRAMS / "inner/own_pool", name], env=env, timeout=20)
            self.assertEqual(run.status, 0, run.err)


class Manual(Case):
    def example(self, language):
        (block,) = Page("resources.md").blocks(language)
        return block

    @in_python
    def test_a_library_reports_without_linking(self):
        (self.built / "pool.cpp").write_text(
            self.example("cpp")
            + 'extern "C" void use() { Arena arena{(char *)4096, 1024, 0}; arena.take(512);'
            "arena.take(1024); arena.give_back_last((char *)4096, 512); }"
        )
        flags = ("-Wall", "-Wextra", "-Werror", "-Wl,-z,defs", f"-I{SOURCE}/include")
        build_library(self.built / "pool.so", *flags, self.built / "pool.cpp", "-ldl")
        self.record(python(START_CUDA + f"ctypes.CDLL('{self.built}/pool.so').use()"))
        expected = [("allocate", 512), ("failure", 1024), ("free", 512)]
        self.assertEqual(self.events(), [(type, "arena", 0, size) for type, size in expected])

    @in_python
    def test_python_marks_its_steps(self):
        self.record(python(START_CUDA + "def train(): pass\n" + self.example("python")))
        self.assertEqual(self.marks(), [("step", number) for number in range(1, 101)])


@in_python
class PyTorch(Case):
    EVENTS = [
        ("allocate", "PyTorch", 0, 512),
        ("allocate", "PyTorch", 1, 5 << 30),
        ("free", "PyTorch", 0, 512),
        ("failure", "PyTorch", 1, 1 << 41),
        ("allocate", "PyTorch", 0, 13),
        ("free", "PyTorch", 0, 13),
    ]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for name in ("c10", "renamed"):
            build_library(cls.built / f"lib{name}.so", "profiler.cpp", f"-Wl,-soname,lib{name}.so")
            link = (f"-L{cls.built}", f"-l{name}", "-Wl,-rpath,$ORIGIN")
            build_library(cls.built / f"lib{name}_cuda.so", "allocator.cpp", *link)
        build_library(cls.built / "libwhole.so", "allocator.cpp", "profiler.cpp")

    def use_tensors(self, library, mode="RTLD_LOCAL"):
        return (
            f"torch = ctypes.CDLL('{self.built / library}', ctypes.{mode}); torch.use_tensors()\n"
        )

    def test_gpu_tensors_are_traced_and_the_profiler_hears_of_all(self):
        for library in ("libc10_cuda.so", "librenamed_cuda.so", "libwhole.so"):
            for mode in ("RTLD_LOCAL", "RTLD_GLOBAL"):
                with self.subTest(library=library, mode=mode):
                    self.record(python(START_CUDA + self.use_tensors(library, mode)))
                    self.assertEqual(len(self.out.splitlines()), 9)
                    self.assertIn("caught unlucky", self.out)
                    self.assertEqual(self.events(), self.EVENTS)
                    self.assertEqual(self.addresses(), [0x1000, 0x2000, 0x1000, 0x4000, 0x4000])
                    self.assertEqual(self.innermost_file(self.inner_events()[0][0]), library)

    def test_a_job_without_cuda_has_no_trace(self):
        command = python("import ctypes\n" + self.use_tensors("libc10_cuda.so"))
        path = self.folder() / "app.trace"
        self.assert_same(
            harness.run_bare(command), harness.run(command, env={"CUPOOL_TRACE": path})
        )
        self.assertFalse(path.exists())

    def test_it_may_be_closed_and_opened_again(self):
        use = self.use_tensors("libc10_cuda.so")
        close = "import _ctypes; _ctypes.dlclose(torch._handle)\n"
        # Another library takes the addresses that it had.
        other = f"ctypes.CDLL('{self.built}/libwhole.so')\n"
        self.record(python(START_CUDA + use + close + other + use))
        self.assertEqual(self.events(), 2 * self.EVENTS)

    def test_the_first_tensor_does_not_wait_for_a_library_that_is_being_loaded(self):
        link = (f"-L{self.built}", "-lc10_cuda", "-Wl,-rpath,$ORIGIN")
        build_library(self.built / "libloading.so", "loading.cpp", *link)
        self.record(python(f"{START_CUDA}ctypes.CDLL('{self.built}/libloading.so')"))
        self.assertEqual(self.events(), self.EVENTS)

    def test_a_lookup_finds_only_what_it_would_have(self):
        self.record(
            python(f"""
            {START_CUDA}
            import _ctypes
            def show(*libraries):
                print(*(hasattr(each, name) for each in libraries for name in {USAGE, FAILURE}))
            def everywhere():
                return ctypes.CDLL(None), ctypes.CDLL(None, handle=0), ctypes.CDLL("libc.so.6")
            show(*everywhere())
            show(ctypes.CDLL("{self.built}/libc10.so"), *everywhere())
            ctypes.CDLL("{self.built}/libc10.so", ctypes.RTLD_GLOBAL)
            show(*everywhere())
            """)
        )
        self.assertEqual([line.count("True") for line in self.out.splitlines()], [0, 2, 4])


@in_python
class CuPy(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        headers = Path(sysconfig.get_path("include"))
        if not (headers / "Python.h").exists():
            raise unittest.SkipTest("needs Python.h")
        cuda = shutil.copytree(SOURCES / "cupy", cls.built / "cupy") / "cuda"
        build_library(cuda / "memory.so", f"-I{headers}", cuda / "native.cpp")
        shutil.copy(cuda / "memory.so", cuda / "capsules.so")

    def sizes(self):
        self.assertLessEqual({event[1:3] for event in self.events()}, {("CuPy", 0)})
        return [(type, size) for type, _, _, size in self.events()]

    def test_arrays_are_traced_with_their_rounded_sizes(self):
        self.record(python("import cupy; a = cupy.Array(1); cupy.Array(0); cupy.Array(513); del a"))
        expected = [("allocate", 512), ("allocate", 1024), ("free", 1024), ("free", 512)]
        self.assertEqual(self.sizes(), expected)
        self.assertEqual(self.addresses(), [0x1000, 0x2000, 0x2000, 0x1000])
        self.assertEqual(self.unseen_pools(), [])

    def test_every_thread_is_traced(self):
        self.record(
            python("""
            import cupy, threading
            arrays = [cupy.Array(512)]
            for job in (arrays.clear, lambda: cupy.Array(1024)):
                thread = threading.Thread(target=job)
                thread.start()
                thread.join()
            """)
        )
        expected = [("allocate", 512), ("free", 512), ("allocate", 1024), ("free", 1024)]
        self.assertEqual(self.sizes(), expected)

    def test_the_jobs_hooks_are_called_and_stay_its_own(self):
        self.record(
            python("""
            import cupy
            from cupy.cuda import memory_hook
            class Hook(memory_hook.MemoryHook):
                def malloc_postprocess(self, **keywords):
                    print(keywords)
            memory_hook.get_memory_hooks()["job"] = Hook()
            cupy.Array(512)
            print(list(memory_hook.get_memory_hooks()))
            """)
        )
        self.assertRegex(self.out, r"'mem_ptr': 4096}\n\['job'\]\n")
        self.assertEqual(self.sizes(), [("allocate", 512), ("free", 512)])

    def test_only_running_out_of_memory_is_a_failure(self):
        self.record(
            python("""
            import cupy
            for size, error in ((512, RuntimeError("capturing")), (1024, MemoryError("full"))):
                try:
                    cupy.Array(size, error)
                except Exception as caught:
                    print(caught, caught.__context__)
            """)
        )
        self.assertEqual(self.out, "capturing None\nfull None\n")
        self.assertEqual(self.sizes(), [("failure", 1024)])

    def test_an_untraced_run_has_no_hook(self):
        command = python("import cupy; print(len(cupy.memory.hooks()))")
        for value, hooks in (("", 0), ("off", 0), (self.folder() / "app.trace", 1)):
            run = harness.run(command, env={"PYTHONPATH": self.built, "CUPOOL_TRACE": value})
            self.assertEqual((run.out, run.err), (f"{hooks}\n", ""))

    def test_an_unknown_version_is_left_alone_and_noted(self):
        self.record(python("import cupy; cupy.Array(512)"), {"TEST_NEW_SIGNATURE": "1"})
        self.assertEqual((self.events(), self.unseen_pools()), ([], ["CuPy"]))

    def test_another_packages_module_is_left_alone(self):
        shutil.copy(self.built / "cupy/cuda/memory.so", self.built)
        self.record(
            python(f"""
            {START_CUDA}
            import sys, types
            sys.modules["cupy"] = types.ModuleType("cupy")
            sys.modules["cupy"].__path__ = ["{self.built}/cupy"]
            import memory
            print(len(memory.hooks()))
            """)
        )
        self.assertEqual((self.out, self.unseen_pools()), ("0\n", []))


@in_python
class Jax(Case):
    def unseen(self, calls, plugin="xla_cuda_plugin", allocator=None):
        program = f"import ctypes, os; plugin = ctypes.CDLL('{PROGRAMS}/inner/{plugin}.so')\n"
        if allocator:
            program += f"os.environ['XLA_PYTHON_CLIENT_ALLOCATOR'] = '{allocator}'\n"
        self.record(python(program + "".join(f"assert plugin.{call}() == 0\n" for call in calls)))
        return self.unseen_pools()

    def test_its_pool_is_noted_once(self):
        for allocator in (None, "default", "bfc", "vmm"):
            calls = ["start", "take_device", "take_device"]
            self.assertEqual(self.unseen(calls, allocator=allocator), ["JAX"], allocator)

    def test_an_allocator_without_a_pool_is_not(self):
        for allocator in ("platform", "Platform", "address", "cuda_async"):
            calls = ["start", "take_device"]
            self.assertEqual(self.unseen(calls, allocator=allocator), [], allocator)

    def test_nor_is_an_idle_plugin_or_another_library(self):
        self.assertEqual(self.unseen(["start"]), [])
        self.assertEqual(self.unseen(["start", "take_device"], "other_plugin"), [])


if __name__ == "__main__":
    harness.main()
