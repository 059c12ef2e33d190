"""cupool as a guest: however a process ends, and whatever else is in it, it comes to no harm."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import harness
from harness import BUILD, DRIVER, LIBRARY, PROGRAMS, SANITIZED, SOURCE
from recorded import Trace


def guest(name, *arguments):
    return [PROGRAMS / "guest", name, *arguments]


def preload(name):
    return PROGRAMS / f"lib{name}.so"


class Case(harness.TestCase):
    def without_sanitizer(self):
        if SANITIZED:
            self.skipTest("a sanitizer has hooks and locks of its own")


class Signals(Case):
    def assert_always_ends(self, command, env=None, **options):
        """The signal lands somewhere else each time."""
        self.without_sanitizer()
        with ThreadPoolExecutor(2) as threads:
            for run in threads.map(
                lambda _: harness.run(command, env=env, timeout=20, **options),
                range(2 if DRIVER == "gpu" else 30),
            ):
                self.assertEqual(run.status, 7, run.err)
                if not env:
                    self.assertRegex(run.err, "allocations|there is no final report")

    def test_a_handler_may_exit_during_any_call(self):
        for env in (None, {"CUPOOL_POOLS": "none"}, {"CUPOOL_FREE": "deferred"}):
            with self.subTest(env):
                self.assert_always_ends(guest("exits_at_a_random_moment", "exit"), env)

    def test_a_handler_may_exit_at_once_during_any_call(self):
        self.assert_always_ends(guest("exits_at_a_random_moment", "_exit"))

    def test_a_check_makes_no_call_of_the_driver_that_a_handler_has_interrupted(self):
        self.assert_always_ends(guest("exits_inside_the_driver"), {"CUPOOL_CHECK": "on"})

    def test_exit_handlers_may_use_cuda_though_the_lock_is_held(self):
        self.without_sanitizer()
        run = harness.run(guest("exits_with_the_lock_held"), timeout=10)
        self.assertEqual((run.status, run.out), (7, "freed: 0 0\nallocated: 0\nreset: 0\n"))
        self.assertIn("no final report, since one of cupool's calls is stuck, or a signal", run.err)

    def test_they_may_use_resources_too(self):
        self.without_sanitizer()
        for preloaded in ([], [LIBRARY]):
            run = harness.run(guest("exits_inside_a_resource"), preloaded, timeout=20)
            self.assertEqual((run.status, run.out), (7, "freed: 0\ndestroyed\n"), run.err)

    def test_they_may_reset_though_a_block_was_being_reported(self):
        self.without_sanitizer()
        env = {"CUPOOL_TRACE": str(self.folder() / "t")}
        run = harness.run(guest("exits_as_it_reports_a_block"), env=env, timeout=20)
        self.assertEqual((run.status, run.out), (7, "freed: 0 0\nallocated: 0\nreset: 0\n"))

    def test_a_release_that_ends_no_context_is_not_taken_for_the_exit(self):
        self.without_sanitizer()
        env = {"CUPOOL_TRACE": str(self.folder() / "t")}
        run = harness.run_with_report(guest("goes_on_after_a_release_in_a_handler"), env)
        self.assert_has(run.pool("device"), live_bytes=0, destroyed_bytes=1000)

    def test_they_may_reset_though_a_free_was_waiting(self):
        self.without_sanitizer()
        if DRIVER == "gpu":
            self.skipTest("the signal is timed by the simulated driver's lock")
        for pairs in ("1", "9"):
            run = harness.run_with_report(guest("exits_as_a_free_waits", pairs), timeout=20)
            self.assertEqual((run.status, run.out), (7, "freed: 0 0\nallocated: 0\nreset: 0\n"))
            self.assertTrue(run.report["final"])

    def test_the_final_report_takes_no_host_memory(self):
        self.without_sanitizer()
        folder = self.folder()
        env = {"CUPOOL_TRACE": str(folder / "t"), "CUPOOL_CHECK": "on"}
        self.assertIn("allocations", harness.run(guest("ends_with_malloc_locked")).err)
        run = harness.run_with_report(guest("ends_with_malloc_locked"), env)
        self.assertEqual((run.status, run.report["final"]), (7, True))

    def test_a_handler_on_a_small_stack_keeps_its_status(self):
        self.without_sanitizer()
        self.assertEqual(harness.run_with_report(guest("ends_on_a_small_stack")).status, 7)


class Endings(Case):
    def test_every_normal_end_has_one_report_and_a_whole_trace(self):
        for how in ("exit", "_exit", "_Exit", "quick_exit", "vfork"):
            with self.subTest(how):
                path = self.folder() / "t"
                run = harness.run(guest("ends_by", how), env={"CUPOOL_TRACE": str(path)})
                self.assertEqual(run.status, 7)
                self.assertEqual(re.findall(r"allocations +(\d+)", run.err), ["100"])
                self.assertEqual(Trace(path).records[-1].type, "end")
                # ThreadSanitizer's own _exit flushes stdout.
                if how in ("exit", "quick_exit") or not harness.HAS_TSAN:
                    self.assertEqual(run.out, "unflushed" if how == "exit" else "")

    def test_a_full_pipe_does_not_hold_up_an_end_at_once(self):
        self.assertEqual(harness.run(guest("ends_at_once_with_stderr_full"), timeout=20).status, 7)

    def test_an_exit_waits_for_a_slow_trace(self):
        reader = subprocess.Popen(["sh", "-c", "sleep 4; cat >/dev/null"], stdin=subprocess.PIPE)
        with reader:
            number = reader.stdin.fileno()
            command, env = (
                guest("returns_while_a_thread_allocates"),
                {"CUPOOL_TRACE": f"/dev/fd/{number}"},
            )
            run = harness.run_with_report(command, env, pass_fds=[number])
        self.assertEqual((run.status, run.err, run.report["final"]), (0, "", True))

    def test_the_workers_of_multiprocessing_each_report(self):
        self.without_sanitizer()
        folder = self.folder()
        command = [sys.executable, "-B", SOURCE / "tests/programs/workers.py"]
        run = harness.run(command, env={"CUPOOL_STATS": f"{folder}/r.json"})
        self.assertEqual(run.status, 0, run.err)
        reports = [json.loads(path.read_text()) for path in folder.iterdir()]
        self.assertEqual(
            [(report["final"], report["pools"][0]["allocations"]) for report in reports],
            [(True, 100)] * 3,
        )

    def test_what_an_unseen_end_leaves_says_so(self):
        for name in ("r.json", "r.txt"):
            path = self.folder() / name
            run = harness.run(guest("ends_by", "syscall"), env={"CUPOOL_STATS": str(path)})
            self.assertEqual(run.status, 7)
            self.assertIn("If the process has ended, cupool could not see that", path.read_text())

    def test_a_go_program_is_told_and_leaves_no_earlier_report(self):
        command = [PROGRAMS / "guest_in_go", "ends_by", "syscall_at_once"]
        self.assertIn("a Go program ends unseen", harness.run(command).err)
        report = harness.run_with_report(command, {"CUPOOL_STATS_INTERVAL": "never"}).report
        self.assertFalse(report["final"])


class Descriptors(Case):
    def run_in_folder(self, command, env, **options):
        folder = self.folder()
        run = harness.run(command, env=env, cwd=folder, **options)
        self.assertEqual(run.status, 0)
        return run, (folder / "own.txt").read_text()

    def test_a_file_that_has_a_streams_number_gets_nothing(self):
        for number, env in (
            (2, {"CUPOOL_SLACK": "bad"}),
            (2, {"CUPOOL_STATS": "no/such/folder"}),
            (2, {"CUPOOL_STATS": "/dev/stderr", "CUPOOL_TRACE": "/dev/fd/2"}),
            (1, {"CUPOOL_STATS": "stdout", "CUPOOL_TRACE": "/proc/self/fd/1"}),
        ):
            for closer in (None, lambda number=number: os.close(number)):
                with self.subTest(env, closed_from_the_start=bool(closer)):
                    command = guest("takes_the_number", str(number))
                    self.assertEqual(self.run_in_folder(command, env, preexec_fn=closer)[1], "data")

    def test_nor_does_one_that_has_the_number_in_a_path(self):
        with (self.folder() / "given").open("w") as given:
            number = given.fileno()
            env = {"CUPOOL_STATS": f"/dev/fd/{number}"}
            command = guest("takes_the_number", str(number))
            run, text = self.run_in_folder(command, env, pass_fds=[number])
        self.assertEqual(text, "data")
        self.assertRegex(run.err, r"(?s)Bad file descriptor; it follows here.*allocations")

    def test_a_stderr_that_is_redirected_on_purpose_gets_the_report(self):
        for how in ("dup2", "dup3", "freopen"):
            run, text = self.run_in_folder(guest("redirects_stderr", how), {})
            self.assertEqual(run.err, "")
            self.assertIn("allocations", text)

    def test_the_trace_leaves_low_numbers_and_its_own_inode_to_the_program(self):
        run, text = self.run_in_folder(guest("reopens_the_trace"), {"CUPOOL_TRACE": "own.txt"})
        self.assertEqual((run.out, text), ("the trace has a high number: 1\n", ""))


class Tools(Case):
    def test_no_wrapper_is_called_after_its_destructor(self):
        self.without_sanitizer()
        for order in ((LIBRARY, preload("short_lived")), (preload("short_lived"), LIBRARY)):
            path = self.folder() / "t"
            run = harness.run_with_report(
                guest("ends_by", "exit"), {"CUPOOL_TRACE": str(path)}, preload=order
            )
            self.assertEqual((run.status, run.report["final"]), (7, True), run.err)
            self.assertEqual(Trace(path).records[-1].type, "end")

    def test_cupool_run_starts_a_program_with_address_sanitizer(self):
        self.without_sanitizer()
        if DRIVER == "gpu":
            self.skipTest("the driver needs settings of ASan's own")
        command = [BUILD / "cupool", "run", PROGRAMS / "routes_with_asan", "dlsym"]
        run = harness.run_bare(command, env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertEqual(run.status, 0, run.err)
        self.assertIn("allocations", run.err)

    def test_valgrind_finds_nothing_in_a_trace_or_a_check(self):
        self.without_sanitizer()
        if DRIVER == "gpu" or not shutil.which("valgrind"):
            self.skipTest("needs valgrind, and the simulated driver")
        path = self.folder() / "t"
        env = {"CUPOOL_TRACE": str(path), "CUPOOL_CHECK": "on", "SIM_MEMORY_MIB": "256"}
        run = harness.run_with_report(["valgrind", "-q", *harness.planted("pairs", 20)], env)
        self.assertEqual((run.status, run.err), (0, ""))
        self.assertEqual(len(Trace(path).of("allocate")), 20)

    def test_under_compute_sanitizer_nothing_is_pooled_unless_asked(self):
        inside = {"NV_SANITIZER_INJECTION_PORT_BASE": "49152"}
        for env, hits, words in (
            ({}, 0, "nothing is pooled"),
            ({"CUPOOL_POOLS": "all"}, 9, "hides"),
            ({"CUPOOL_CHECK": "on"}, 0, "hides"),
        ):
            run = harness.run_with_report(harness.planted("pairs", 10), inside | env)
            self.assertEqual(run.pool("device")["hits"], hits)
            self.assertRegex(run.err, f"compute-sanitizer.*{words}|{words}.*compute-sanitizer")

    def test_a_driver_behind_a_forwarding_library_is_pooled(self):
        if DRIVER == "gpu":
            self.skipTest("it forwards to the simulated driver")
        for late in ("", "1"):
            env = {"FORWARD_TO": str(PROGRAMS / "sim/libcuda.so.1"), "FORWARD_LATE": late}
            for route in ("dlsym", "v1", "v2"):
                command = [PROGRAMS / "routes", route]
                run = harness.run_with_report(command, env, driver="forwarder")
                self.assertEqual((run.status, run.err), (0, ""))
                self.assert_has(run.pool("device"), allocations=5, frees=5, hits=3)


if __name__ == "__main__":
    harness.main()
