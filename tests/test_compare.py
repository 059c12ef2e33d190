"""cupool compare: how it runs a program. test_verdicts.py has what it makes of the runs."""

import contextlib
import json
import os
import pty
import re
import resource
import signal
import subprocess
import unittest
from pathlib import Path

import harness
from harness import BUILD, SOURCE, planted

THRUST = BUILD / "examples/thrust_loop"
simulated_only = unittest.skipIf(harness.DRIVER == "gpu", "a GPU would show nothing more")


class Case(harness.TestCase):
    def compare(self, *words, status=0, env=None, **options):
        self.temporary = self.folder()
        env = {"TMPDIR": str(self.temporary)} | (env or {})
        options = options or {"stdin": subprocess.DEVNULL}
        run = harness.run_bare([BUILD / "cupool", "compare", *words], env=env, **options)
        self.assertEqual(run.status, status, run.out + run.err)
        return run

    def row(self, run, label):
        return re.split(r"  +", re.search(rf"^{label}  +(.*)", run.out, re.MULTILINE)[1])


class OnEitherDriver(Case):
    """On a GPU each run takes half a second to start, so these set the number of runs."""

    def test_it_shows_each_mode_and_leaves_no_file(self):
        run = self.compare("--runs=1", "--", *planted("pairs", 100))
        self.assertIn("The program ran 4 times", run.out)
        self.assertEqual(self.row(run, "allocations"), ["100", "100", "100"])
        self.assertEqual(self.row(run, "hits")[:2], ["0", "99"])
        self.assertEqual(self.row(run, "GPU memory, peak reserved")[:2], ["1000 B", "1.0 KiB"])
        self.assertIn("The output matched (1 line).", run.out)
        self.assertEqual((run.err, list(self.temporary.iterdir())), ("", []))

    def test_a_frees_wait_counts_as_time_in_calls_on_both_sides(self):
        run = self.compare("--json", "--runs=1", "--mode=default", *planted("pairs", 4, 4))
        modes = json.loads(run.out)["modes"]
        self.assertEqual(list(modes), ["bare", "default"])
        for mode in modes.values():
            self.assertTrue(0.1 < mode["call_seconds"][0] <= mode["wall_seconds"][0], run.out)

    @unittest.skipUnless(harness.DRIVER == "gpu" and THRUST.exists(), "needs a GPU and nvcc")
    def test_thrust_differs_only_in_the_time_that_it_prints(self):
        result = json.loads(self.compare("--json", "--runs=2", THRUST, "500", status=1).out)
        self.assertEqual(list(result["modes"]), ["bare", "default", "fast"])
        for name, mode in result["modes"].items():
            self.assert_has(mode, output="numbers_vary", exit_status=0, ended_differently=False)
            self.assert_has(mode["difference"], lines=1, first_line=2)
            self.assertEqual(mode["hits"] > 0.9 * mode["allocations"], name != "bare")
        # The times choose among these.
        self.assertIn(result["verdict"], ("faster", "unclear", "no_gain", "slower"))
        self.assertNotIn(result["reason"], ("own_pool", "bare_output_varies", "no_allocations"))
        self.assertEqual(bool(result["recommended_command"]), result["verdict"] == "faster")
        print(result["sentence"], result["recommended_command"])


@simulated_only
class Running(Case):
    def test_options_apply_to_the_pooled_runs_alone(self):
        run = self.compare("--device-limit", "512B", *planted("pairs", 1), status=1)
        self.assertEqual(self.row(run, "exit status")[0], "0")

    def test_failures_and_figures_that_stop_short_are_pointed_out(self):
        report = json.loads((SOURCE / "tests/data/report-v1.json").read_text())
        script = 'cd "${CUPOOL_STATS%/*}"; echo "$1" >a.json; echo "$CUPOOL_POOLS$1" >b.json'
        stopped = json.dumps(report | {"final": False})
        run = self.compare("--runs=1", "sh", "-c", script, "sh", stopped)
        self.assertIn("The default figures are too low: 2 of 2 reports stopped", run.out)
        self.assertIn("The bare figures are too low: 1 report could not", run.out)
        self.assertIn("but not every process was seen to finish", run.out)
        self.assertIn("left a report: 1 bare, and 2 in default mode.", run.out)
        self.assertEqual(self.row(run, "failed allocations"), ["1", "2", "2"])

    def test_what_is_lost_is_never_called_a_match(self):
        def no_room():
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

        for script, message in (("echo $$ 2>&-; true", "the output"), ("cat", "the input")):
            run = self.compare("sh", "-c", script, status=125, input=b"x", preexec_fn=no_room)
            self.assertIn(f"can't keep {message}", run.err)
            self.assertEqual((run.out, list(self.temporary.iterdir())), ("", []))

    def test_no_verdict_is_clean_if_the_work_was_not_done(self):
        for script, status, verdict in (
            ("kill -KILL $$", 2, "fails with signal 9, with or without cupool"),
            ("echo no GPU; exit 3", 2, "fails with status 3, with or without cupool"),
            ('[ "$CUPOOL_POOLS" ] || kill -KILL $$', 1, "status 0 and then signal 9 under cupool"),
            ("true", 0, "No CUDA was seen"),
        ):
            run = self.compare("sh", "-c", script, status=status)
            self.assertIn(verdict, run.out)
            self.assertIn("The program ran 3 times", run.out)
            self.assertEqual("matched" in run.out, status == 0)

    def test_a_crash_that_a_script_hides_in_one_run_is_a_difference(self):
        script = '[ "$CUPOOL_POOLS" ] && "$@" >/dev/null; "$@"'
        run = self.compare("sh", "-c", script, "sh", *planted("pairs", 1), status=1)
        self.assertIn("ended differently, in how many of their CUDA processes", run.out)

    def test_output_that_comes_after_the_commands_end_counts(self):
        run = self.compare("sh", "-c", "(sleep 0.2; echo $CUPOOL_POOLS) &", status=1)
        self.assertIn("first at line 1", run.out)

    def test_statuses_are_seen_though_the_parent_ignores_sigchld(self):
        script = '[ "$CUPOOL_POOLS" ] || exit 3'
        run = self.compare(
            "sh",
            "-c",
            script,
            status=1,
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        )
        self.assertEqual(self.row(run, "exit status"), ["0", "3"])

    def test_a_closed_input_is_closed_in_every_run(self):
        run = self.compare("sh", "-c", "cat 2>&1; echo $?", preexec_fn=lambda: os.close(0))
        self.assertIn("The output matched", run.out)

    def test_a_signal_stops_the_runs_and_leaves_no_file(self):
        script = "trap 'echo stopped >&2; exit' INT TERM HUP; echo ready >&2; "
        script += "while :; do sleep 0.05; done"
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            folder = self.folder()
            with subprocess.Popen(
                [BUILD / "cupool", "compare", "sh", "-c", script],
                env=os.environ | {"TMPDIR": str(folder)},
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                preexec_fn=lambda number=number: signal.signal(number, signal.SIG_DFL),
            ) as child:
                self.assertEqual(child.stderr.readline(), b"ready\n")
                child.send_signal(number)
                self.assertEqual(child.communicate(timeout=30)[1], b"stopped\n")
            self.assertEqual((child.returncode, list(folder.iterdir())), (-number, []))

    def start(self, script):
        return subprocess.Popen(
            [BUILD / "cupool", "compare", "sh", "-c", f"{script}; while :; do sleep 0.05; done"],
            env=os.environ | {"TMPDIR": str(self.folder())},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )

    def test_any_other_signal_reaches_each_run(self):
        for number in (signal.SIGUSR1, signal.SIGALRM, signal.SIGWINCH, signal.SIGRTMIN + 1):
            with self.start(f"trap 'exit 0' {int(number)}; echo ready >&2") as child:
                for _ in range(3):
                    self.assertEqual(child.stderr.readline(), b"ready\n")
                    child.send_signal(number)
                self.assertEqual(child.wait(30), 0)

    def test_one_that_kills_the_first_run_ends_the_comparison(self):
        with self.start("echo ready >&2") as child:
            child.stderr.readline()
            child.send_signal(signal.SIGUSR2)
            self.assertEqual(child.communicate(timeout=30)[1], b"")
        self.assertEqual(child.returncode, -signal.SIGUSR2)

    def test_no_option_is_overridden_in_silence(self):
        for flag in ("--stats=r.json", "--time-calls=off"):
            self.assertIn("itself", self.compare(flag, "true", status=125).err)
        run = self.compare("true", env={"CUPOOL_STATS": "off"})
        self.assertEqual(run.err, "cupool: compare ignores CUPOOL_STATS\n")

    def test_processes_are_summed(self):
        run = self.compare("--runs=1", "sh", "-c", '"$@"; "$@"', "sh", *planted("pairs", 10))
        self.assertEqual(self.row(run, "hits")[:2], ["0", "18"])
        self.assertIn("over 2 processes", run.out)

    def test_a_difference_is_shown_and_both_outputs_are_kept(self):
        run = self.compare("sh", "-c", r'echo same; printf "\033$CUPOOL_POOLS\n"', status=1)
        self.assertIn("first at line 2:\n  bare     \\x1bnone\n  default  \\x1b\n", run.out)
        self.assertIn("Not recommended: the output changes", run.out)
        folder = Path(re.search(r"outputs are in (.*)\.", run.out)[1])
        self.assertEqual((folder / "without-pooling.txt").read_text(), "same\n\x1bnone\n")

    def test_all_runs_get_the_same_input(self):
        path = self.folder() / "input"
        path.write_bytes(b"".join(b"%d\n" % number for number in range(100000)))
        with path.open() as file:
            self.assertIn("(100,000 lines)", self.compare("cat", stdin=file).out)
        self.assertIn(
            "(100,000 lines)", self.compare("--runs=3", "cat", input=path.read_bytes()).out
        )
        self.assertIn("(3 lines)", self.compare("head", "-3", input=path.read_bytes()).out)

    def test_an_input_that_never_ends_holds_nothing_up(self):
        with subprocess.Popen(["sleep", "100"], stdout=subprocess.PIPE) as silent:
            self.addCleanup(silent.kill)
            self.compare("true", stdin=silent.stdout, timeout=20)
            silent.kill()

    def test_a_terminal_is_told_of_the_runs_and_shown_progress(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.compare("--runs", " 2\r", "true", stdin=subprocess.DEVNULL, stderr=theirs)
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        self.assertRegex(shown, rb"(?s)up to 7 times.*warming up.*round 2 of 2, default")
        self.assertTrue(shown.endswith(b"\r\033[K"), shown)

    def test_mistakes_run_nothing_twice(self):
        self.assertIn("is not a size", self.compare("--slack", "2X", "true", status=125).err)
        for runs in ("0", "-1", "101", "2.5", "many", "9" * 30):
            self.assertIn("from 1 to 100", self.compare("--runs", runs, "true", status=125).err)
        self.assertIn("COMMAND is needed", self.compare(status=125).err)
        self.assertEqual(self.compare("./no such program", status=127).err.count("can't run"), 1)


if __name__ == "__main__":
    harness.main()
