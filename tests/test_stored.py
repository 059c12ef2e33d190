"""`cupool pack`, and reports on the names that it stores."""

import io
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import harness
import test_sites
import traces
from harness import PROGRAMS, SOURCE
from recorded import number
from test_sites import leaks, tool
from trace_records import HEADER, record
from traces import BIAS, CUPOOL, Trace, cupool

STORED_FILE, STORED_LINE = 7, 8
HINT = "cupool pack"


def split(data):
    """The types and bytes of the records, as far as they are whole."""
    stream = io.BytesIO(data)
    stream.seek(len(HEADER))
    while (start := stream.tell()) < len(data):
        length = number(stream)
        body = stream.read(length)
        if length == 0 or len(body) < length:
            return
        yield body[0], data[start : stream.tell()]


def without_stored(data):
    """Takes out the stored records that follow the process."""
    (_, process), *rest = split(data)
    start = end = len(HEADER) + len(process)
    for kind, each in rest:
        if kind not in (STORED_FILE, STORED_LINE):
            break
        end += len(each)
    return data[:start] + data[end:]


class Library:
    """Has two functions, whose first instructions are on lines 2 and 6 of its source."""

    def __init__(self, path, *flags, first="first"):
        self.path, self.source = path, path.with_suffix(".c")
        self.source.write_text(f"void {first}(void)\n{{\n}}\n\nvoid second(void)\n{{\n}}\n")
        tool("cc", "-shared", "-fPIC", "-g", "-Wl,--build-id", *flags, self.source, "-o", path)
        found = re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))
        self.build_id = bytes.fromhex(found[1]) if found else b""
        symbols = tool("nm", path)
        self.offsets = [
            int(re.search(rf"(\w+) T {name}$", symbols, re.M)[1], 16) + 1
            for name in (first, "second")
        ]
        self.sites = [f"{first} at {self.source}:2", f"second at {self.source}:6"]

    def leak(self, trace=None, function=0, bias=BIAS):
        trace = (trace or Trace(start=2**62)).module(str(self.path), self.build_id, bias)
        stack = trace.stack(bias + self.offsets[function])
        return trace.allocate(trace.pool(), stack << 12, 100 - stack, stack)

    def split_off_debug_file(self):
        debug = self.path.with_suffix(".debug")
        tool("objcopy", "--only-keep-debug", self.path, debug)
        tool("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", self.path)
        return debug


class Case(traces.TestCase):
    def library(self, *flags, name="lib.so"):
        return Library(self.folder() / name, *flags)

    def pack(self, *words, warning=r"\A\Z"):
        run = cupool("pack", *words)
        self.assertEqual(run.status, 0, run.err)
        self.assertRegex(run.err, warning)
        return run.out

    def assert_left_alone(self, path, message, *words, status=20):
        before = path.read_bytes()
        self.assert_refused([path, *words], message, status, "pack")
        self.assertEqual(path.read_bytes(), before)
        self.assertEqual(list(path.parent.glob(".*")), [])


class Programs(Case, test_sites.Traced):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.original = test_sites.Planted.build(Path(folder.name, "app"), "-O2", "-g")

    def setUp(self):
        self.program = Path(shutil.copy(self.original, self.folder()))

    def outputs(self, trace):
        html, perfetto = trace.with_suffix(".html"), trace.with_suffix(".json")
        text = self.report(trace, "--stacks", "--html", html, "--perfetto", perfetto)
        inside = self.report(trace, cwd=test_sites.SOURCES)
        return text, inside, html.read_text(), perfetto.read_text(), cupool("replay", trace)

    def test_every_output_is_the_same_without_the_program(self):
        for strip in (None, "--strip-debug", "--strip-all"):
            with self.subTest(strip):
                shutil.copy(self.original, self.program)
                if strip:
                    tool("strip", strip, self.program)
                trace = self.record(self.program)
                before = self.outputs(trace)
                self.assertEqual(test_sites.Planted.LEAK in before[0], not strip)
                self.assertRegex(self.pack(trace), r"has the names of (\d) of its \1 files.\n")
                self.program.unlink()
                self.assertEqual(self.outputs(trace), before)

    def test_a_missing_program_gets_the_advice_to_pack(self):
        trace = self.record(self.program)
        test_sites.Planted.build(self.program, "-O0")
        self.assertNotIn(HINT, self.report(trace))
        self.program.unlink()
        self.assertIn(HINT, self.report(trace))
        self.assertNotIn(HINT, cupool("where", f"{self.program}+0x1").err)

    def test_a_trace_is_refused_until_its_job_has_ended(self):
        waiter = self.folder() / "waiter"
        source = """#include <cuda.h>
            #include <stdio.h>
            int main(void) {
                CUcontext context;
                CUdeviceptr block;
                cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
                printf("%d\\n", cuMemAlloc(&block, 100)), fflush(stdout), getchar();
            }"""
        tool("cc", "-xc", "-", *test_sites.DRIVER_API, "-o", waiter, input=source)
        trace = self.folder() / "app.trace"
        env = os.environ | {"CUPOOL_TRACE": str(trace), "CUPOOL_STATS": "off"}
        env |= {"LD_PRELOAD": str(harness.LIBRARY), "LD_LIBRARY_PATH": str(PROGRAMS / "sim")}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([waiter], env=env, **pipes) as job:
            self.assertEqual(job.stdout.readline(), b"0\n")
            self.assert_refused([trace], "is in use", command="pack")
            self.assert_refused([trace, "--output", f"{trace}2"], "is in use", command="pack")
        self.pack(trace)
        self.assertNotIn("cut short", self.report(trace))


class Names(Case):
    def test_a_second_pack_changes_nothing_even_without_the_files(self):
        library = self.library()
        trace = self.saved(library.leak().end())
        self.pack(trace)
        packed = trace.read_bytes(), trace.stat().st_ino
        for _ in ("with the file", "without it"):
            self.assertEqual(
                self.pack(trace), f"{trace} has the names of 1 of its 1 file (0 added).\n"
            )
            self.assertEqual((trace.read_bytes(), trace.stat().st_ino), packed)
            library.path.unlink(missing_ok=True)
        self.assertEqual(leaks(self.report(trace)), library.sites[:1])

    def test_a_later_pack_adds_a_file_that_was_missing(self):
        here, away = self.library(), self.library(name="away.so")
        trace = self.saved(away.leak(here.leak(), bias=2 * BIAS).end())
        root = self.folder()
        (inside := root / away.path.relative_to("/")).parent.mkdir(parents=True)
        away.path.rename(inside)
        warning = rf"\Acupool: {trace}: no names stored from {away.path}: No such file.*\n\Z"
        self.assertIn("1 of its 2 files.", self.pack(trace, warning=warning))
        self.assertIn(f"No names or lines from {away.path}", self.report(trace))

        here.path.unlink()
        self.assertIn("2 of its 2 files (1 added)", self.pack(trace, "--sysroot", root))
        text = self.report(trace)
        self.assertEqual(leaks(text), [here.sites[0], away.sites[0]])
        self.assertNotIn("No names", text)

    def test_another_build_is_not_stored(self):
        library = self.library()
        trace = self.saved(library.leak().end())
        before = trace.read_bytes()
        Library(library.path, first="other")
        self.pack(trace, warning="its build ID differs")
        self.assertEqual(trace.read_bytes(), before)

    def test_stored_names_win_over_the_file_that_is_there(self):
        library = self.library("-Wl,--build-id=none")
        trace = self.saved(library.leak().end())
        self.pack(trace)
        before = self.report(trace)
        Library(library.path, "-Wl,--build-id=none", first="other")
        self.assertEqual(self.report(trace), before)
        self.pack(trace)
        self.assertEqual(self.report(trace), before)

    def test_a_note_travels_until_a_later_pack_finds_the_debug_file(self):
        for flags in ((), ("-Wl,--build-id=none",)):
            library = self.library(*flags)
            debug = library.split_off_debug_file()
            hidden = debug.rename(self.folder() / "hidden")
            trace = self.saved(library.leak().end())
            before = self.report(trace)
            self.assertIn("lib.debug is missing", before)
            self.pack(trace, warning="lib.debug is missing")
            hidden.rename(debug)
            self.assertEqual(self.report(trace), before)

            self.assertIn("1 of its 1 file.", self.pack(trace))
            debug.unlink()
            self.assertIn("(0 added)", self.pack(trace))
            text = self.report(trace)
            self.assertEqual(leaks(text), library.sites[:1])
            self.assertNotIn("is missing", text)

    def test_only_a_run_from_before_a_file_was_written_is_in_doubt(self):
        library = self.library("-Wl,--build-id=none")
        old, new, older = (
            self.saved(library.leak(Trace(start=start)).end()) for start in (2, 2**62, 1)
        )
        self.pack(old, new, older, warning="may be wrong")
        library.path.unlink()
        doubts = ["may be wrong" in self.report(each) for each in (old, new, older)]
        self.assertEqual(doubts, [True, False, True])
        self.assertEqual(self.report(old, older).count("may be wrong"), 1)

    def test_a_programs_own_cuda_function_stays_its_own(self):
        for symbol, site in (("_Z9cudaSetupv", "cudaSetup at"), ("cudaMalloc", "second at")):
            library = Library(self.folder() / "lib.so", "-g0", first=symbol)
            trace = Trace().module(str(library.path), library.build_id)
            stack = trace.stack(*(BIAS + offset for offset in library.offsets))
            path = self.saved(trace.allocate(trace.pool(), 1, 1, stack).end())
            self.pack(path)
            library.path.unlink()
            self.assertRegex(leaks(self.report(path))[0], f"^{site}")

    def test_a_name_longer_than_a_record_reads_the_same(self):
        library = Library(self.folder() / "lib.so", first="a" * 70_000 + "z")
        trace = self.saved(library.leak().end())
        before = self.report(trace)
        self.pack(trace)
        library.path.unlink()
        self.assertEqual(self.report(trace), before)

    def test_an_address_that_two_modules_had_in_turn(self):
        first, second = self.library(), self.library(name="later.so")
        trace = self.saved(first.leak(second.leak(first.leak()), function=1).end())
        self.pack(trace)
        first.path.unlink()
        second.path.unlink()
        expected = [first.sites[0], second.sites[0], first.sites[1]]
        self.assertEqual(leaks(self.report(trace)), expected)


class SeveralTraces(Case):
    def test_a_trace_that_is_not_packed_still_uses_the_file(self):
        library = self.library()
        packed, plain = (
            self.saved(library.leak(Trace(rank=rank), function=rank).end()) for rank in range(2)
        )
        before = self.report(packed, plain)
        self.pack(packed)
        for order in ((packed, plain), (plain, packed)):
            self.assertEqual(self.report(*order), before)
        library.path.unlink()
        for order in ((packed, plain), (plain, packed)):
            text = self.report(*order)
            self.assertIn(library.sites[0], text)
            self.assertIn(f"lib.so+{library.offsets[1]:#x}", text)
            self.assertEqual(text.count("No names or lines"), 1)

    def test_two_builds_with_no_build_id_keep_their_own_names(self):
        path, paths = self.folder() / "lib.so", []
        for name in ("alpha", "omega"):
            library = Library(path, "-Wl,--build-id=none", first=name)
            paths.append(self.saved(library.leak().end()))
            self.pack(paths[-1])
        text = self.report(*paths)
        self.assertEqual(text.count("alpha at"), text.count("omega at"))
        self.assertIn("alpha at", text)

    def test_a_trace_gets_no_names_from_the_one_before_it(self):
        path = self.folder() / "lib.so"
        packed = self.saved(Library(path, "-Wl,--build-id=none", first="alpha").leak().end())
        self.pack(packed)
        plain = self.saved(Library(path, "-Wl,--build-id=none", first="omega").leak().end())
        self.assertIn("omega at", self.report(packed, plain))

    def test_the_advice_to_pack_is_given_once(self):
        trace = Trace().module("/gone/a").module("/gone/b", bias=2 * BIAS)
        trace.allocate(trace.pool(), 1, 1, trace.stack(BIAS + 1, 2 * BIAS + 1))
        text = self.report(trace.end())
        self.assertEqual((text.count("No names or lines"), text.count(HINT)), (2, 1))

    def test_a_bad_file_does_not_stop_the_others(self):
        trace = self.saved(self.library().leak().end())
        run = cupool("pack", "/gone/app.trace", trace)
        self.assertEqual(run.status, 20)
        self.assertRegex(run.err, "skipped: can't read /gone.*\n.*1 of the 2 files could not")
        self.assertIn("1 of its 1 file", run.out)


class NothingIsLost(Case):
    def setUp(self):
        self.lib = self.library()
        self.trace = self.saved(self.lib.leak().end())

    def test_every_other_byte_stays_however_the_trace_ends(self):
        trace = Trace().record(30, "a later release's definition", 1 << 40)
        self.lib.leak(trace).event(200, "its event").record(2, "CUPOOL_X", "y", "a new field")
        with trace.repeated(60_000):
            trace.event(39)
        whole, end = bytes(trace.data), record(41, 0, 0, 0)
        for data, state in (
            (whole + end, "Leaks"),
            (whole + end + bytes(100), "Leaks"),
            (whole + record(41, 0, 0, 1), "stopped at CUPOOL_TRACE_LIMIT"),
            (whole, "is cut short"),
            (whole + end[:3], "is cut short"),
            (whole + end[:3] + bytes(5000), "is cut short"),
        ):
            self.trace.write_bytes(data)
            self.pack(self.trace)
            packed = self.trace.read_bytes()
            self.assertGreater(len(packed), len(data))
            self.assertTrue(without_stored(packed) == data)
            self.assertIn(state, self.report(self.trace))

    def test_old_traces_pack_and_read_as_before(self):
        paths = list((SOURCE / "tests/data").glob("*.trace"))
        self.assertTrue(paths)
        for old in paths:
            trace = Path(shutil.copy(old, self.folder()))
            before = self.report(trace, "--stacks")
            self.pack(trace, warning=r"\A(.*no names stored.*\n)*\Z")
            self.assertEqual(self.report(trace, "--stacks"), before)
            self.assertEqual(without_stored(trace.read_bytes()), old.read_bytes())

    def test_the_mode_the_time_the_owner_and_a_link_stay(self):
        def attributes():
            status = self.trace.stat()
            return status.st_mode, status.st_mtime_ns, status.st_uid, status.st_gid

        self.trace.chmod(0o440)
        os.utime(self.trace, ns=(0, 10**18))
        if os.geteuid() == 0:
            os.chown(self.trace, 1234, 5678)
        (link := self.folder() / "link").symlink_to(self.trace)
        before, size = attributes(), self.trace.stat().st_size
        self.pack(link)
        self.assertEqual(attributes(), before)
        self.assertTrue(link.is_symlink())
        self.assertGreater(self.trace.stat().st_size, size)

    def test_a_damaged_trace_is_left_alone(self):
        data = bytearray(self.trace.read_bytes())
        data[-2] ^= 2
        for contents, message in ((data, "is damaged at byte"), (b"text", "is not a cupool trace")):
            self.trace.write_bytes(contents)
            self.assert_left_alone(self.trace, message)

    def test_a_failed_write_leaves_the_trace(self):
        before = self.trace.read_bytes()
        room = (len(before), len(before))
        run = cupool(
            "pack", self.trace, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room)
        )
        self.assertEqual((run.status, run.out), (20, ""))
        self.assertIn(f"can't write {self.trace}: File too large", run.err)
        self.assertEqual(self.trace.read_bytes(), before)
        self.assertEqual(list(self.trace.parent.iterdir()), [self.trace])

    def pack_with(self, source):
        """Packs with some of libc's functions replaced."""
        shim = self.folder() / "shim.so"
        tool("cc", "-shared", "-fPIC", "-xc", "-", "-o", shim, input=source)
        run = harness.run([CUPOOL, "pack", self.trace], preload=[shim])
        self.assertEqual(list(self.trace.parent.iterdir()), [self.trace])
        return run

    def test_a_late_full_disk_or_ctrl_c_leaves_the_trace(self):
        before = self.trace.read_bytes()
        start = "#include <errno.h>\n#include <signal.h>\nint fsync(int descriptor)"
        run = self.pack_with(start + "{ errno = ENOSPC; return -1; }")
        self.assertEqual(run.status, 20)
        self.assertIn("No space left", run.err)
        run = self.pack_with(start + "{ return raise(SIGTERM); }")
        self.assertEqual(run.status, -signal.SIGTERM)
        self.assertEqual(self.trace.read_bytes(), before)

    def test_a_trace_that_grows_is_refused_where_there_are_no_locks(self):
        before = self.trace.read_bytes()
        run = self.pack_with(f"""#include <stdio.h>
            #include <stdlib.h>
            int mkostemp(char *name, int flags) {{
                FILE *job = fopen("{self.trace}", "a");
                fputc(0, job), fclose(job);
                return mkstemp(name);
            }}""")
        self.assertEqual(run.status, 20)
        self.assertIn("is in use", run.err)
        self.assertEqual(self.trace.read_bytes(), before + b"\0")

    def test_output_is_the_same_file_elsewhere_and_overwrites_nothing(self):
        before, output = self.trace.read_bytes(), self.trace.with_name("packed.trace")
        self.assertIn(f"{output} has the names", self.pack(self.trace, "--output", output))
        self.assertEqual(self.trace.read_bytes(), before)
        self.pack(self.trace)
        self.assertEqual(self.trace.read_bytes(), output.read_bytes())
        (copy := output.with_name("copy")).touch()
        self.pack(output, "--output", copy)
        self.assertEqual(copy.read_bytes(), output.read_bytes())

        os.mkfifo(pipe := output.with_name("pipe"))
        for target, message in (
            (output, "would overwrite a trace"),
            (self.lib.source, "would overwrite a file"),
            (self.trace, "is the trace itself"),
            (pipe, "is not a regular file"),
            ("-", "needs a file"),
        ):
            self.assert_left_alone(self.trace, message, "--output", target, status=1)
        self.assert_left_alone(self.trace, "can't write /gone/a: No such", "--output", "/gone/a")
        self.assert_refused([pipe], "is not a regular file", command="pack")

    def test_mistakes(self):
        self.assert_refused([], "a TRACE is needed", 1, "pack")
        self.assert_left_alone(self.trace, "a single TRACE", "other", "--output", "x", status=1)
        self.assert_left_alone(self.trace, "there is no option --top", "--top", status=1)
        self.assert_left_alone(self.trace, "Not a directory", "--sysroot", self.trace)


class Hostile(Case):
    def trace(self, *lines, notes=""):
        trace = Trace().record(STORED_LINE, 1, "before any file", "", 0)
        trace.record(STORED_FILE, "/gone/app", b"id", notes)
        for line in lines:
            trace.record(STORED_LINE, 1, *line)
        trace.module("/gone/app", b"id")
        return trace.allocate(trace.pool(), 1, 1, trace.stack(BIAS + 1)).end()

    def test_texts_stay_text(self):
        nasty = b"</script><b>\x1b[2J\xff%n"
        html = self.folder() / "page.html"
        trace = self.trace((nasty, nasty + b"\0more", 2**64 - 1), notes=nasty + b"\n\0" + nasty)
        text = self.report(trace, "--html", html)
        shown = r"</script><b>\x1b[2J\xff%n"
        self.assertEqual(leaks(text), [f"{shown} at {shown}:{2**64 - 1}"])
        self.assertIn(f"\n{shown}\n\\x00{shown}\n", text)
        self.assertNotIn("</script><b>", html.read_text())

    def test_counts_and_lengths_are_bounded(self):
        text = self.report(self.trace(*[("f", "a.c", 1)] * 1000, notes="note\n" * 1000), "--stacks")
        self.assertEqual(text.count("> f at a.c:1"), 64 * text.count("> f at a.c:1\n\n"))
        self.assertEqual(text.count("note\n"), 1)
        (site,) = leaks(self.report(self.trace(("f" * 16384, "g" * 16384, 1))))
        self.assertEqual(site, f"{'f' * 1024} at {'g' * 4096}:1")

    def test_a_stored_symbol_is_not_demangled(self):
        self.assertEqual(leaks(self.report(self.trace(("_Z1fv", "a.c", 1)))), ["_Z1fv at a.c:1"])

    def test_mutants_are_opened_or_refused(self):
        seed = self.trace(("inner", "a.h", 1), ("::cudaOwn", "", 0), ("", "", 0), notes="a\nb")
        run = harness.run_bare([PROGRAMS / "fuzz_report", self.saved(seed), "2000"])
        self.assertEqual((run.status, run.err), (0, ""))
        self.assertGreater(min(map(int, re.findall(r"\d+", run.out))), 200)


if __name__ == "__main__":
    harness.main()
