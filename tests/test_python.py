"""Python's frames, from real interpreters to the report.

.ci/run installs them in build/python. TEST_PYTHONS names another such folder.
"""

import functools
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
import recorded
import traces
from harness import BUILD, PROGRAMS, SOURCE
from traces import rows

SOURCES = SOURCE / "tests/python"
PYTHONS = Path(os.environ.get("TEST_PYTHONS", SOURCE / "build/python"))
VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
DRIVER_API = [f"-I{BUILD}/headers", f"-L{PROGRAMS}/sim", "-lcuda"]
BLIND_PYTHON = 2

scratch = tempfile.TemporaryDirectory()
unittest.addModuleCleanup(scratch.cleanup)
BUILT = Path(scratch.name)
PACKAGES = BUILT / "env/lib/site-packages"
PACKAGES.mkdir(parents=True)
shutil.copy(SOURCES / "gpu.py", PACKAGES)


def tool(*words):
    return subprocess.check_output(words, text=True, cwd=SOURCES)


def installed(version):
    if (PYTHONS / version / "bin/python").exists():
        return PYTHONS / version
    assert not os.environ.get("CI"), f"Python {version} is not in {PYTHONS}"
    raise unittest.SkipTest(f"Python {version} is not in {PYTHONS}")


def headers(version):
    return f"-I{installed(version)}/include/python{version}"


def any_headers():
    present = (version for version in VERSIONS if (PYTHONS / version).exists())
    return headers(next(present, VERSIONS[0]))


@functools.cache
def build_extension():
    backward = BUILT / "libbackward.so"
    tool("c++", "-shared", "-fPIC", "backward.cpp", *DRIVER_API, "-o", backward)
    words = ["-g", "-shared", "-fPIC", any_headers(), "extension.cpp", backward, *DRIVER_API]
    tool("c++", *words, "-o", BUILT / "extension.so")


@functools.cache
def embedder():
    tool("c++", any_headers(), "embedder.cpp", *DRIVER_API, "-ldl", "-o", BUILT / "embedder")
    return BUILT / "embedder"


def line(file, comment):
    lines = (SOURCES / file).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if text.endswith(f" {comment}"))
    return f"{file}:{number}"


class Trace(recorded.Trace):
    def allocations(self):
        """Each one's size, thread's name, and Python frames as [function, file, line]."""
        names = [None] + [os.fsdecode(name.text) for name in self.of("name")]
        stacks = self.of("stack")
        for event in self.of("allocate"):
            stack = stacks[event.stack - 1]
            frames = [[names[f[0]], names[f[1]], f[2]] for f in stack.python_frames]
            yield event.size, names[stack.thread_name_id], frames

    def unknown_versions(self):
        spots = self.of("blind_spot")
        return [self.name(spot.name_id) for spot in spots if spot.spot == BLIND_PYTHON]


class Traced(traces.TestCase):
    def record(self, *command, env=None, **options):
        path = self.folder() / "job.trace"
        settings = {
            "CUPOOL_TRACE": str(path),
            "CUPOOL_STATS": "off",
            "PYTHONPATH": f"{PACKAGES}:{BUILT}",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        run = harness.run(command, env=settings | (env or {}), **options)
        self.assertEqual((run.status, run.err), (0, ""))
        self.out = run.out
        return path

    def leaks(self, trace):
        """The sites, by their MiB."""
        text = self.report(trace, "--top", "20", cwd=SOURCES)
        return {int(float(row[1].split()[0])): row[-1] for row in rows(text, "Leaks")}

    def job(self, name):
        """A copy, since beside the original is a module gpu that isn't installed."""
        return shutil.copy(SOURCES / name, self.folder())


class AnyInterpreter:
    def test_frames_are_those_that_python_sees(self):
        trace = Trace(self.record(self.python(), self.job("shapes.py")))
        seen = json.loads(self.out)
        allocations = list(trace.allocations())
        self.assertEqual(len(allocations), len(seen))
        for size, thread, frames in allocations:
            expected = [frames[0], *seen[str(size)]]
            if len(expected) >= 128:
                outer = len(frames) - 96
                self.assertGreaterEqual(outer, 16)
                expected[95:-outer] = [["...", "<frames left out>", 0]]
            self.assertEqual((thread, frames[0][0], frames), (None, "allocate", expected))
        self.assertEqual(trace.unknown_versions(), [])

    def test_the_same_code_compiled_again_adds_no_stack(self):
        code = "import gpu\nkept = [compile('gpu.allocate(1)', 'a.py', 'exec') for _ in range(200)]"
        trace = Trace(self.record(self.python(), "-c", f"{code}\nfor each in kept: exec(each)"))
        self.assertLess(len(trace.of("stack")), 10)

    def test_one_line_may_lead_to_different_native_code(self):
        build_extension()
        code = """if True:
            import extension, gpu
            gpu.allocate(1)
            for function, *arguments in [(extension.leak, 1), (extension.tensor,)] * 2:
                function(*arguments)
        """
        trace = Trace(self.record(self.python(), "-c", code))
        stacks = trace.of("stack")
        _, *innermost = (stacks[event.stack - 1].frames[0] for event in trace.of("allocate"))
        self.assertNotEqual(innermost[0], innermost[1])
        self.assertEqual(innermost[:2], innermost[2:])

    def test_a_site_is_the_innermost_line_that_is_not_installed(self):
        build_extension()
        job = Path(self.job("job.py"))
        trace = self.record(self.python(), job)

        def at(comment):
            return f"{job.parent}/{line('job.py', f'# {comment}')}"

        leaks = self.leaks(trace)
        self.assertEqual(leaks.pop(6), "backward pass at thread pt_autograd_0")
        self.assertRegex(leaks.pop(7), f" at {line('extension.cpp', '// thread')}$")
        expected = {
            2: f"leak at {line('extension.cpp', '// leak')}",
            3: f"step at {at('step')}",
            4: f"callback at {at('callback')}",
            5: f"work at {at('thread')}",
            8: "MmBackward0 at thread pt_autograd_0",
            9: f"<module> at {at('exec')}",
        }
        self.assertEqual(leaks, expected)

        text = self.report(trace, "--stacks", "--top", "20", cwd=SOURCES)
        interleaved = (
            f"      > callback at {at('callback')}\n"
            f"      > call at {line('extension.cpp', '// callback')}\n"
            f"      > <module> at {at('call')}\n"
        )
        self.assertIn(interleaved, text)
        self.assertNotRegex(text, r"_PyEval|PyObject_")

    def test_frees_in_deallocations_and_calls_during_shutdown_are_safe(self):
        build_extension()
        # The debug allocator overwrites what Python frees.
        path = self.record(self.python(), self.job("endings.py"), env={"PYTHONMALLOC": "debug"})
        allocations = list(Trace(path).allocations())
        daemons = {bool(frames) for size, _, frames in allocations if size == 512}
        self.assertEqual(daemons, {True, False})
        _, thread, frames = [each for each in allocations if each[0] == 4096][-1]
        self.assertEqual((thread[:6], frames), ("python", []))


class FromCondaForge(AnyInterpreter):
    def python(self):
        return installed(self.version) / "bin/python"

    def test_the_offsets_are_those_of_its_headers(self):
        program = self.folder() / "layout"
        words = [headers(self.version), f"-I{SOURCE}/src", "-x", "c", "layout.c.in"]
        tool("cc", *words, "-o", program)
        self.assertEqual(tool(program), "")

    def test_a_shared_interpreter_may_come_late_and_start_again(self):
        home = installed(self.version)
        library = home / f"lib/libpython{self.version}.so"
        trace = Trace(self.record(embedder(), library, env={"PYTHONHOME": str(home)}))
        expected = [(1, None, [])]
        for file in ("one.py", "two.py"):
            expected += [
                (2, None, [["<module>", file, 2]]),
                (3, "embedder", []),
                (4, "embedder", []),
            ]
        self.assertEqual(list(trace.allocations()), [*expected, (4, "embedder", [])])


for each in VERSIONS:
    name = f"Python{each.replace('.', '_')}"
    globals()[name] = type(name, (FromCondaForge, Traced), {"version": each})


class SystemPython(AnyInterpreter, Traced):
    """Debian's is stripped, and not position-independent."""

    def python(self):
        python = Path("/usr/bin/python3")
        if not python.exists() or python.resolve().name.removeprefix("python") not in VERSIONS:
            self.skipTest("the system has no Python of a known version")
        return python


class Sites(Traced):
    def setUp(self):
        self.python = installed("3.13") / "bin/python"

    def test_a_command_and_standard_input_are_the_users(self):
        code = "import gpu\ngpu.allocate(gpu.MIB)"
        command = self.record(self.python, "-c", code)
        self.assertEqual(self.leaks(command), {1: "<module> at <string>:2"})
        piped = self.record(self.python, input=code.encode())
        self.assertEqual(self.leaks(piped), {1: "<module> at <stdin>:2"})

    def test_the_same_frames_may_have_native_code_in_different_places(self):
        code = """if True:
            import functools, gpu
            def relay(calls):
                calls[0](calls[1:]) if calls else gpu.allocate(1)
            native = functools.partial(relay)
            for calls in [[relay, native], [native, relay]] * 100:
                relay(calls)
        """
        trace = Trace(self.record(self.python, "-c", code))
        by_stack = [[frame[3] for frame in stack.python_frames] for stack in trace.of("stack")]
        entries = [by_stack[event.stack - 1] for event in trace.of("allocate")]
        self.assertEqual(entries, [[0, 1, 0, 0, 1], [0, 0, 1, 0, 1]] * 100)

    def test_hostile_names_stay_text(self):
        name = "</script><img src=x>\x1b[2J\n\udcff.py"
        code = f"import gpu\ncode = compile('gpu.allocate(gpu.MIB)', '/' + {name!a}, 'exec')\n"
        code += "exec(code.replace(co_qualname='<b>\\x07'))"
        trace = self.record(self.python, "-c", code)
        shown = r"<b>\x07 at /</script><img src=x>\x1b[2J\x0a\xff.py:1"
        self.assertEqual(self.leaks(trace), {1: shown})
        page = self.folder() / "job.html"
        self.assertNotIn("\x1b", self.report(trace, "--stacks", "--html", page))
        self.assertIn("img src=x", page.read_text())
        self.assertNotIn("<img src=x", page.read_text())

    def test_the_check_works_without_a_trace(self):
        code = "import gpu\ngpu.allocate(1)\nprint('done')"
        self.record(self.python, "-c", code, env={"CUPOOL_TRACE": "", "CUPOOL_CHECK": "on"})
        self.assertEqual(self.out, "done\n")


class Unknown(Traced):
    def assert_native_only(self, path, version):
        trace = Trace(path)
        self.assertEqual(list(trace.allocations()), [(1, None, []), (2, None, [])])
        self.assertTrue(all(stack.frames for stack in trace.of("stack")))
        (noted,) = trace.unknown_versions()
        self.assertRegex(noted, rf"\A{version}\Z")

    def test_a_free_threaded_build_gives_native_frames_and_one_note(self):
        code = "import gpu\ngpu.allocate(1)\ngpu.allocate(2)"
        path = self.record(installed("3.14t") / "bin/python", "-c", code)
        self.assert_native_only(path, r"3\.14\.\d+ free-threading build")

    def test_no_other_interpreter_is_read(self):
        program = self.folder() / "impostor"
        build = ["cc", "-rdynamic", "impostor.c", *DRIVER_API, "-o", program]
        tool(*build)
        for version in ("3.9.18", "3.15.0", "3.12.0rc1", "3.13.1", "2.7.18", "4.12.0"):
            self.assert_native_only(self.record(program, f"{version} (main) [GCC]"), version)
        tool(*build, "-DVERSION_FUNCTION=PyPy_GetVersion")
        self.assert_native_only(self.record(program, "3.12.0"), "PyPy")


if __name__ == "__main__":
    harness.main()
