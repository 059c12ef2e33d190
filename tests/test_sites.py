"""From a real program's trace, or from `cupool where`, to the program's own source line."""

import ctypes.util
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import harness
import traces
from harness import BUILD, PROGRAMS, SOURCE
from traces import BIAS, Trace, cupool, rows

SOURCES = SOURCE / "tests/sites"
DRIVER_API = [f"-I{BUILD}/headers", f"-L{PROGRAMS}/sim", "-lcuda"]


def tool(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def line(file, comment):
    lines = (SOURCES / file).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))
    return f"{SOURCES / file}:{number}"


def planted(comment):
    return line("planted.cpp", comment)


def leaks(text):
    return [row[-1] for row in rows(text, "Leaks")]


class Traced(traces.TestCase):
    def record(self, program, *arguments, status=0):
        path = self.folder() / "app.trace"
        env = {"CUPOOL_TRACE": str(path), "CUPOOL_STATS": "off"}
        run = harness.run([program, *arguments], env=env)
        self.assertEqual((run.status, run.err), (status, ""))
        return path


class Planted(Traced):
    LEAK = f"forget at {planted('leak')}"

    @classmethod
    def build(cls, path, *flags):
        tool("c++", *flags, "planted.cpp", *DRIVER_API, "-o", path, cwd=SOURCES)
        return path

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.original = cls.build(Path(folder.name, "app"), "-O2", "-g")

    def setUp(self):
        self.program = Path(shutil.copy(self.original, self.folder()))

    def test_a_peak_a_leak_and_churn_are_each_at_their_line(self):
        for flags in ((), ("-O0", "-g", "-no-pie"), ("-O2", "-gdwarf-4", "-gz")):
            text = self.report(
                self.record(self.build(self.program, *flags) if flags else self.program)
            )
            self.assertEqual(
                rows(text, "At the peak of device 0: 36.0 MiB")[0],
                ["32.0 MiB", "88.8%", "1", f"solver::Grid<...>::Grid at {planted('inlined')}"],
            )
            self.assertEqual(rows(text, "Leaks"), [["device 0", "3.0 MiB", "1", self.LEAK]])
            churn = f"solver::Grid<...>::operator<< at {planted('churn')}"
            self.assertEqual(rows(text, "Churn"), [["device 0", "50", "50.0 MiB", "1", churn]])

    def test_stacks_have_the_callers_of_inlined_functions(self):
        text = self.report(self.record(self.program), "--stacks", cwd=SOURCES)
        expected = f"Grid at {planted('inlined')}\n      > main at {planted('peak')}\n"
        self.assertIn(expected.replace(f"{SOURCES}/", ""), text)

    def test_a_killed_program_leaves_all_its_calls(self):
        text = self.report(self.record(self.program, "die", status=-signal.SIGKILL))
        self.assertIn("is cut short", text)
        self.assertEqual(rows(text, "Summary")[0][:3], ["device 0", "52", "50"])
        self.assertEqual(rows(text, "Live where the trace stops")[1][-1], self.LEAK)

    def test_an_overrun_has_its_line_in_the_report_and_from_the_printed_command(self):
        trace = self.folder() / "app.trace"
        env = {"CUPOOL_TRACE": str(trace), "CUPOOL_CHECK": "on"}
        run = harness.run([self.program, "overrun"], env=env)
        site = f"solver::Grid<...>::Grid at {planted('inlined')}"
        title = "Write past the end of a block of 33554432 bytes"
        self.assertEqual(
            traces.section(self.report(trace), title),
            [["allocated", site], ["found", f"main at {planted('free')}"]],
        )
        words = shlex.split(re.search("cupool (where .*)", run.err)[1])
        self.assertEqual(cupool(*words).out.splitlines()[0], site)

    def test_a_stripped_program_gives_offsets_that_where_takes(self):
        tool("strip", self.program)
        (site,) = leaks(self.report(self.record(self.program)))
        self.assertRegex(site, r"^app\+0x\w+,0x\w+$")
        run = cupool("where", site, "0x1234", cwd=self.original.parent)
        expected = f"{self.LEAK}\n  > {self.LEAK}\n  > main at {planted('caller')}\n  > 0x1234\n"
        self.assertEqual((run.status, run.out, run.err), (0, expected, ""))

    def test_only_a_program_that_was_built_without_lines_is_told_of_the_flag(self):
        advice = "For source lines, build app with -g."
        self.assertNotIn("with -g", self.report(self.record(self.program)))
        tool("strip", "--strip-debug", self.program)
        trace = self.record(self.program)
        self.assertEqual(self.report(trace).count(advice), 1)
        self.assertEqual(cupool("pack", trace).status, 0)
        tool("strip", self.program)
        self.assertEqual(self.report(trace).count(advice), 1)
        self.assertNotIn("with -g", self.report(self.record(self.program)))

    def test_a_rebuilt_program_gives_no_wrong_lines(self):
        trace = self.record(self.program)
        self.build(self.program, "-O1", "-g")
        text = self.report(trace)
        self.assertIn(f"{self.program}: its build ID differs", text)
        self.assertNotIn("planted.cpp", text)

    def test_a_rebuilt_program_with_no_build_id_is_in_doubt(self):
        trace = self.record(self.build(self.program, "-g", "-Wl,--build-id=none"))
        self.assertNotIn("may be wrong", self.report(trace))
        self.build(self.program, "-O1", "-g", "-Wl,--build-id=none")
        self.assertIn(f"{self.program} may be wrong: it has no build ID", self.report(trace))

    def test_where_points_out_an_offset_that_is_outside_its_module(self):
        run = cupool("where", f"{self.program}+0x7fffffff")
        self.assertEqual(run.status, 1)
        self.assertIn(f"Offset 0x7fffffff is outside {self.program}", run.out)

    def test_a_separate_debug_file_is_found_by_its_link(self):
        debug = self.program.with_suffix(".debug")
        tool("objcopy", "--only-keep-debug", self.program, debug)
        tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", self.program)
        self.assertEqual(leaks(self.report(self.record(self.program))), [self.LEAK])

    def test_a_sysroot_has_its_own_links_and_debug_files(self):
        tool("strip", self.program)
        trace, root = self.record(self.program), self.folder()
        inside = root / self.program.relative_to("/")
        first, rest = re.search(
            r"Build ID: (..)(\w+)", tool("readelf", "-n", self.program)
        ).groups()
        debug = root / f"usr/lib/debug/.build-id/{first}/{rest}.debug"
        for folder in (inside.parent, debug.parent, root / "opt/v2"):
            folder.mkdir(parents=True)
        shutil.copy(self.original, debug)
        # As yet the program is outside, as if it had been mounted into the container.
        self.assertEqual(leaks(self.report(trace, "--sysroot", root)), [self.LEAK])

        self.program.rename(root / "opt/v2/app")
        inside.symlink_to("/opt/current/app")
        (root / "opt/current").symlink_to("../../../opt/./v2")
        self.assertEqual(leaks(self.report(trace, "--sysroot", root)), [self.LEAK])
        (root / "opt/current").unlink()
        (root / "opt/current").symlink_to("/opt/current")
        self.assertIn("Too many levels of symbolic links", self.report(trace, "--sysroot", root))

    def test_no_debug_server_is_asked(self):
        if not ctypes.util.find_library("debuginfod"):
            self.skipTest("without libdebuginfod, libdw has no way to ask")
        tool("strip", self.program)
        with socket.create_server(("127.0.0.1", 0)) as server:
            env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}"}
            env |= {"DEBUGINFOD_TIMEOUT": "1", "DEBUGINFOD_CACHE_PATH": str(self.folder())}
            self.report(self.record(self.program), env=env)
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)

    def test_where_refuses_what_it_can_not_use(self):
        for word in ("app", "app+12", "app+0x", "app+0x1,", "app+0x1g", "+0x1", f"a+0x{'f' * 17}"):
            self.assert_refused([word], "is not a module with offsets", 1, "where")
        self.assert_refused([], "is needed", 1, "where")
        self.assert_refused(["/gone/libc++.so+0x1"], r"libc\+\+.so: No such file", 20, "where")


class Thrust(Traced):
    def test_the_site_is_past_thrust_and_the_static_libraries(self):
        if not shutil.which("nvcc"):
            self.skipTest("needs nvcc")
        folder = self.folder()
        program, libraries = folder / "app", folder / "libraries.o"
        tool("cc", "-c", SOURCES / "static_libraries.c", DRIVER_API[0], "-o", libraries)
        tool("objcopy", "--strip-symbol=nameless", libraries)
        nvcc = ["nvcc", "-g", "-O2", "-cudart", "shared", "-Wno-deprecated-gpu-targets"]
        toolkit = Path(shutil.which("nvcc")).resolve().parent.parent
        nvcc += ["-Xlinker", f"-rpath={toolkit}/lib64"]
        tool(*nvcc, SOURCES / "vectors.cu", libraries, *DRIVER_API[1:], "-o", program)

        trace = self.record(program)
        thrust, runtime, library = leaks(self.report(trace))
        self.assertRegex(
            thrust, rf"^make_room at {line('vectors.cu', 'thrust')}, via thrust::detail::.*reserve$"
        )
        self.assertEqual(runtime, f"main at {line('vectors.cu', 'runtime')}, via cudaMalloc<float>")
        self.assertEqual(library, f"main at {line('vectors.cu', 'library')}, via cublasCreate_v2")

        tool("strip", "--strip-debug", program)
        functions = [site.split("+")[0] for site in leaks(self.report(trace))]
        self.assertEqual(functions, ["make_room at app", "main at app", "main at app"])


class MadeUp(traces.TestCase):
    def addresses_of(self, trace, frames):
        """Each frame is a symbol, or a module's name and a symbol."""
        folder, addresses = self.folder(), []
        for index, frame in enumerate(frames):
            module, symbol = frame if isinstance(frame, tuple) else (f"part{index}", frame)
            source = (
                f'.text\n.type "{symbol}", %function\n"{symbol}": .zero 8\n.size "{symbol}", 8\n'
            )
            path, bias = folder / module, BIAS + (index << 32)
            link = ["-shared", "-nostdlib", "-Wl,--build-id=none,-z,noexecstack,-Ttext=0x4000"]
            tool("cc", *link, "-x", "assembler", "-", "-o", path, input=source)
            trace.module(str(path), bias=bias)
            addresses.append(bias + 0x4008)
        return addresses


class Names(MadeUp):
    def site_of(self, *frames):
        trace = Trace()
        addresses = self.addresses_of(trace, frames)
        trace.allocate(trace.pool(), 1, 1, trace.stack(*addresses))
        return re.sub(r" at \S+0x4008", "", leaks(self.report(trace.end()))[0])

    def test_names_are_short(self):
        for symbol, name in (
            ("_ZN3app4loadIfEESt6vectorIT_SaIS2_EEv", "app::load<float>"),
            ("_ZZN3app3runEiENKUlvE_clEv.cold", "app::run::{lambda}::operator()"),
            ("_ZN3app4nameB5cxx11Ev", "app::name"),
            ("_ZN3app4GridnwEm", "app::Grid::operator new"),
            ("_ZN3appltIiEEbT_S1_", "app::operator< <int>"),
            ("step.part.0", "step"),
            ("</script>", "</script>"),
            ("a" * 500 + "z", "a" * 77 + "..." + "a" * 79 + "z"),
        ):
            self.assertEqual(self.site_of(symbol), name)

    def test_a_library_without_lines_gets_no_advice(self):
        for module, is_advised in (("app", True), ("libsolver.so.2", False)):
            trace = Trace(start=2**63)
            stack = trace.stack(*self.addresses_of(trace, [(module, "solve")]))
            trace.allocate(trace.pool(), 1, 1, stack)
            self.assertEqual("with -g" in self.report(trace.end()), is_advised, module)

    def test_pytorchs_site_is_the_operator(self):
        site = self.site_of(
            ("libcudart.so.13", "cudaMalloc"),
            ("libc10_cuda.so", "anything"),
            "_ZN2at6detail10empty_cudaEv",
            "_ZN2at6native10empty_cudaEv",
            "_ZN2at12_GLOBAL__N_132wrapper_CUDA_memory_format_emptyEv",
            "_ZN3c104impl28wrap_kernel_functor_unboxed_IiE4callEv",
            "_ZN2at4_ops19empty_memory_format4callEv",
            "_ZN2at5emptyEv",
            "_ZN2at6native17cudnn_convolutionEv",
        )
        self.assertEqual(site, "at::native::cudnn_convolution, via cudaMalloc")

    def test_other_libraries_are_passed(self):
        cublas = [("libcublasLt.so.13", "inner"), ("libcublas.so.13", "cublasCreate_v2")]
        self.assertEqual(self.site_of(*cublas, "main"), "main, via cublasCreate_v2")
        rmm = "_ZN3rmm13device_bufferC1Em"
        self.assertEqual(self.site_of(rmm, "main"), "main, via rmm::device_buffer::device_buffer")
        cupy = [("memory.cpython-311.so", "alloc"), ("python3.11", "type_call")]
        self.assertEqual(self.site_of(*cupy, "ufunc"), "ufunc, via alloc")
        self.assertEqual(self.site_of(*cupy), "alloc")

    def test_cupys_site_is_the_operation(self):
        site = self.site_of(
            ("cydriver.cpython-312-x86_64-linux-gnu.so", "anything"),
            "__pyx_f_4cupy_5_core_4core_13_ndarray_base__init_fast",
            "__pyx_pf_4cupy_5_core_4core_13_ndarray_base_2_init",
            "__pyx_pf_4cupy_5_core_4core_7ndarray___new__",
            "__pyx_f_4cupy_5_core_4core_13_ndarray_base__astype",
        )
        self.assertEqual(site.split(",")[0], "__pyx_f_4cupy_5_core_4core_13_ndarray_base__astype")

    def test_with_no_frame_of_the_programs_the_site_is_the_call_that_python_made(self):
        call = "__pyx_pw_4cuda_8bindings_6driver_cuMemAlloc"
        site = self.site_of(
            ("cydriver.cpython-312-x86_64-linux-gnu.so", "inner"),
            ("driver.cpython-312-x86_64-linux-gnu.so", call),
            ("python3.12", "_PyEval_EvalFrameDefault"),
            ("libc.so.6", "__libc_start_main"),
        )
        self.assertEqual(site, f"{call}, via inner")

    def test_a_programs_own_cuda_function_is_a_site(self):
        site = self.site_of("__cudart123", "cudaMalloc", "_Z9cudaSetupv", "main")
        self.assertEqual(site, "cudaSetup, via cudaMalloc")


PACKAGES = "/env/lib/python3.12/site-packages"
TORCH = ("forward", f"{PACKAGES}/torch/nn/modules/linear.py", 125)
MODEL = ("attend", f"{PACKAGES}/models/gpt.py", 40)
TRAIN = ("train", "/job/train.py", 12)
LOOP = ("python3.12", "_PyEval_EvalFrameDefault")


class Python(MadeUp):
    def allocate(self, trace, frames, addresses=(), thread=""):
        """Each frame is a function, a file, a line, and False if it is no entry."""
        fields = [len(addresses), *addresses, trace.name(thread), len(frames)]
        for function, file, number, *is_entry in frames:
            fields += [trace.name(function), trace.name(file), number, int(all(is_entry))]
        trace.record(4, *fields).stacks += 1
        return trace.allocate(trace.pools or trace.pool(), trace.stacks, 1, trace.stacks)

    def site_of(self, *frames, **options):
        return leaks(self.report(self.allocate(Trace(), frames).end(), **options))[0]

    def stack_of(self, trace, frames, addresses):
        text = self.report(self.allocate(trace, frames, addresses).end(), "--stacks")
        return [row[0].split(" at ")[0] for row in rows(text, "Leaks")[1:]]

    def test_installed_and_generated_code_is_passed(self):
        for file in (
            MODEL[1],
            "/usr/lib/python3/dist-packages/models/gpt.py",
            "/usr/lib64/python3.11/copy.py",
            "<frozen importlib._bootstrap>",
            "<string>",
            "<eval_with_key>.3",
            "fx_generated__abc.py",
            "/tmp/torchinductor_ann/ab/model.py",
            f"/cache/ab/c{'a' * 51}.py",
        ):
            site = self.site_of(TORCH, ("call", file, 3), TRAIN)
            self.assertEqual(site, "train at /job/train.py:12", file)

    def test_cells_and_scripts_are_the_users(self):
        for file in (
            "<stdin>",
            "<python-input-2>",
            "<ipython-input-7-ab12>",
            "/tmp/ipykernel_41/2291.py",
            "/home/ann/torch/job.py",
            "/home/ann/bin/job.py",
        ):
            site = self.site_of(MODEL, ("<module>", file, 3), ("run", f"{PACKAGES}/shell.py", 9))
            self.assertEqual(site, f"<module> at {file}:3")
        self.assertEqual(self.site_of(MODEL, ("f", "<string>", 2)), "f at <string>:2")
        script = ("<module>", "/home/ann/bin/job", 90)
        self.assertEqual(self.site_of(MODEL, script), "<module> at /home/ann/bin/job:90")

    def test_an_installed_job_has_its_site_outside_the_frameworks(self):
        spawn = ("spawn_main", "/env/lib/python3.12/multiprocessing/spawn.py", 122)
        for start in ([("<module>", "/env/bin/serve", 8)], [spawn, ("<module>", "<string>", 1)]):
            site = self.site_of(TORCH, ("__init__", "<string>", 4), MODEL, *start)
            self.assertEqual(site, f"attend at {MODEL[1]}:40")
        self.assertEqual(self.site_of(TORCH, spawn), f"forward at {TORCH[1]}:125")
        self.assertEqual(self.site_of(spawn), f"spawn_main at {spawn[1]}:122")

    def test_one_line_is_one_site(self):
        trace = Trace()
        (cublas,) = self.addresses_of(trace, [("libcublas.so.13", "cublasCreate_v2")])
        self.allocate(trace, [("<listcomp>", *TRAIN[1:]), TRAIN])
        self.allocate(trace, [TORCH, TRAIN], [cublas])
        self.allocate(trace, [("<lambda>", *TRAIN[1:]), MODEL])
        self.assertEqual(leaks(self.report(trace.end())), ["train at /job/train.py:12"])

    def test_paths_are_from_the_working_folder(self):
        site = self.site_of(("train", f"{SOURCES}/./train.py", 1), cwd=SOURCES)
        self.assertEqual(site, "train at train.py:1")

    def test_frames_go_where_their_loop_is(self):
        frames = [(*TORCH, False), MODEL, TRAIN]
        call = ("libpython3.12.so", "PyObject_Call")
        trace = Trace()
        addresses = self.addresses_of(trace, ["op", call, "wrapper", LOOP, "hook", LOOP, "start"])
        expected = ["op", "wrapper", "forward", "attend", "hook", "> train", "start"]
        self.assertEqual(self.stack_of(trace, frames, addresses), expected)

    def test_frames_have_a_place_without_the_interpreters_symbols(self):
        frames = [(*TORCH, False), MODEL, TRAIN, TRAIN]
        expected = ["op", "forward", "attend", "hook", "> train", "> train", "start"]
        trace = Trace().module("/gone/python3.12", bias=1 << 32)
        op, hook, start = self.addresses_of(trace, ["op", "hook", "start"])
        loop = (1 << 32) + 8
        addresses = [op, loop, loop, hook, loop, start]
        self.assertEqual(self.stack_of(trace, frames, addresses), expected)

    def test_frames_past_the_last_native_one_are_kept(self):
        trace = Trace()
        loop, op = self.addresses_of(trace, [LOOP, "op"])
        stack = self.stack_of(trace, [MODEL, TRAIN], [loop, *[op] * 127])
        self.assertEqual(stack, ["attend", *["op"] * 127, "> train"])

    def test_an_autograd_threads_site_is_the_backward_function(self):
        for symbol, name in (
            ("torch::autograd::generated::MmBackward0_apply_functional", "MmBackward0"),
            ("torch::autograd::AccumulateGrad::apply", "AccumulateGrad"),
            ("torch::autograd::InputBuffer::add", "InputBuffer"),
        ):
            trace = Trace()
            addresses = self.addresses_of(trace, ["at::native::mm", symbol, "start"])
            self.allocate(trace, [], addresses, "pt_autograd_0")
            self.assertEqual(leaks(self.report(trace.end())), [f"{name} at thread pt_autograd_0"])

    def test_names_may_be_missing_or_very_long(self):
        self.assertEqual(self.site_of(("", "", 0)), "an unknown file")
        site = self.site_of(("模" * 5000, "型" * 5000, 2**64 - 1))
        self.assertEqual(site, f"...{'模' * 53} at ...{'型' * 341}:{2**64 - 1}")

    def test_mutants_are_opened_or_refused(self):
        trace = Trace().module("/gone/python3", bias=1 << 32).module("/gone/app")
        addresses = [BIAS + 8, (1 << 32) + 8, 8, (1 << 32) + 9]
        launcher, string = ("<module>", "/bin/a", 8), ("f", "<string>", 1, False)
        for frames in ([TORCH, string, TRAIN], [MODEL, launcher], [string], []):
            self.allocate(trace, frames, addresses, "worker")
        run = harness.run_bare([PROGRAMS / "fuzz_report", self.saved(trace.end()), "1000"])
        self.assertEqual((run.status, run.err), (0, ""))
        self.assertGreater(min(map(int, re.findall(r"\d+", run.out))), 100)


if __name__ == "__main__":
    harness.main()
