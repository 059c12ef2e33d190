"""What cupool compare says of a program, on made-up runs and a made-up clock.

compare/test_verdict.c has the rates of wrong verdicts under noise.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import harness
from harness import BUILD, PROGRAMS, SOURCE

PRETEND = ["env", "-u", "LD_PRELOAD", sys.executable, "-S", SOURCE / "tests/compare/pretend.py"]
POOL = {"allocations": 1000, "failures": 0, "hits": 0, "driver_seconds": 0}
BARE = {"wall": 1.9, "calls": 1.0, "out": "sum 42\n", "pool": POOL}
POOLED = BARE | {"wall": 1.0, "calls": 0.1, "pool": POOL | {"hits": 990}}
FASTER = {"wall": 0.76, "calls": 0.01}
NO_HITS = {"wall": 18.7, "calls": 0.05, "pool": POOL}


class Case(harness.TestCase):
    def run_compare(self, *flags, bare=None, default=None, fast=None, arguments=(), env=None):
        """Fast mode goes as default mode does, but for what `fast` says."""
        folder = self.folder()
        (folder / "clock").write_text("0")
        (folder / "log").touch()
        default = POOLED | (default or {})
        script = {"bare": BARE | (bare or {}), "default": default, "fast": default | (fast or {})}
        self.temporary = self.folder()
        env = (env or {}) | {
            "TEST_CLOCK": str(folder / "clock"),
            "TEST_SCRIPT": json.dumps(script),
            "CUPOOL_OOM_MESSAGE": "",  # which the harness sets, and the line to copy would have
            "TMPDIR": str(self.temporary),
        }
        run = harness.run(
            [BUILD / "cupool", "compare", *flags, *PRETEND, *arguments],
            preload=[PROGRAMS / "libfake_clock.so"],
            env=env,
            stdin=subprocess.DEVNULL,
        )
        self.assertEqual(run.err, "")
        self.order = (folder / "log").read_text().split()
        return run

    def verdict(self, *flags, status=0, **script):
        run = self.run_compare("--json", *flags, **script)
        self.assertEqual(run.status, status, run.out)
        result = json.loads(run.out)
        self.assertEqual(bool(result["recommended_command"]), result["verdict"] == "faster")
        return result


class Times(Case):
    def test_a_gain_ends_with_the_sentence_and_the_line(self):
        run = self.run_compare()
        sentence, lead, line = run.out.splitlines()[-3:]
        self.assertEqual((sentence, lead), ("1.9× faster with the same output.", "Run it as:"))
        self.assertRegex(line, r"^  \S*cupool'? run -- env -u ")
        self.assertIn("Fast mode shows no clear gain", run.out)
        self.assertEqual((run.status, list(self.temporary.iterdir())), (0, []))

    def test_the_modes_take_turns_after_a_warm_up(self):
        self.verdict()
        forth = ["bare", "fast", "default"]
        self.assertEqual(self.order, ["bare", *forth, *reversed(forth), *forth])

    def test_a_cold_start_is_no_gain(self):
        result = self.verdict(bare=NO_HITS | {"wall": [20.3, 18.7]}, default=NO_HITS)
        self.assert_has(result, verdict="no_gain", reason="cheap_calls", warm_up_seconds=20.3)
        self.assertIn("calls take 50.0 ms of 18.70 s", result["sentence"])

    def test_a_gain_that_the_counters_do_not_explain_is_not_claimed(self):
        result = self.verdict("--runs=5", bare=NO_HITS | {"wall": 20.3}, default=NO_HITS)
        self.assert_has(result, verdict="no_gain")
        result = self.verdict("--runs=2", default={"calls": 0.9})
        self.assert_has(result, verdict="unclear", reason="unexplained")

    def test_reused_managed_memory_explains_more_than_its_calls(self):
        for kind, verdict in (("device", "unclear"), ("managed", "faster")):
            default = {"calls": 0.8, "pool": POOLED["pool"] | {"kind": kind}}
            self.assert_has(self.verdict("--runs=1", default=default), verdict=verdict)

    def test_noise_takes_all_rounds_and_is_admitted(self):
        result = self.verdict(bare={"wall": [1, 1.3, 0.9] * 4})
        self.assert_has(result, verdict="unclear", reason="noise", rounds=10)
        self.assertIn("after 10 rounds, the speed is anywhere from 0.90× to", result["sentence"])

    def test_a_long_job_gets_one_round_unless_more_are_asked_for(self):
        script = {"bare": {"wall": 3600, "calls": 900}, "default": {"wall": 3000}}
        self.assert_has(self.verdict(**script), verdict="unclear", rounds=1)
        self.assert_has(self.verdict("--runs=3", **script), verdict="faster", rounds=3)

    def test_a_loss_is_named(self):
        result = self.verdict(default={"wall": 3.8})
        self.assert_has(result, sentence="2.0× slower: run this program without cupool.")

    def test_a_loss_with_the_users_options_names_them(self):
        slow = {"wall": 3.8}
        sentence = "2.0× slower with --check on: compare again with no options."
        for result in (
            self.verdict("--check=on", default=slow),
            self.verdict(default=slow, env={"CUPOOL_CHECK": "on"}),
        ):
            self.assert_has(result, verdict="slower", sentence=sentence)

    def test_the_calls_that_cupool_could_not_save_are_named(self):
        for pool, words in (
            ({"driver_seconds": 0.9, "hits": 10}, "cudaFree, where 990 of 1,000 allocations"),
            ({"driver_seconds": 0.9, "kind": "registered"}, "cudaHostUnregister, which cupool"),
            ({"driver_seconds": 0.1, "hits": 990}, "a free still waits for the GPU"),
            ({"driver_seconds": 0.4, "kind": "vmm"}, "cuMemMap and their kin, which cupool"),
            ({"kind": "async"}, "cudaMallocAsync"),
        ):
            result = self.verdict("--runs=1", default=BARE | {"pool": POOL | pool})
            self.assert_has(result, verdict="no_gain", reason="costly_calls")
            self.assertRegex(result["sentence"], rf"still take 1\.00 s of 1\.90 s, .*{words}")

    def test_more_time_in_calls_than_on_the_clock_is_explained(self):
        threads = BARE | {"calls": 8}
        result = self.verdict("--runs=1", bare=threads, default=threads)
        self.assertIn("8.00 s, summed over threads, in a run of 1.90 s", result["sentence"])

    def test_memory_that_cupool_does_not_pool_is_not_tried_in_fast_mode(self):
        same = NO_HITS | {"pool": POOL | {"kind": "vmm"}}
        self.assert_has(self.verdict(bare=same, default=same), reason="nothing_poolable")
        self.assertNotIn("fast", self.order)

    def test_an_own_pool_takes_a_framework_and_counters_that_agree(self):
        library = self.folder() / "libc10_cuda.so"
        library.write_text("only its name counts")
        bare = NO_HITS | {"library": str(library)}
        result = self.verdict(bare=bare, default=NO_HITS)
        self.assert_has(result, sentence="No gain: this program has its own pool, from PyTorch.")
        # With that pool switched off, blocks come and go.
        result = self.verdict(bare=bare, default=NO_HITS | {"pool": POOLED["pool"]})
        self.assert_has(result, framework="PyTorch", reason="cheap_calls")


class FastMode(Case):
    def test_it_is_recommended_with_what_it_assumes(self):
        self.assertRegex(
            self.run_compare(fast=FASTER).out,
            r"(?s)2\.5× faster in fast mode with the same output\.\nFast mode assumes .*"
            r" run --mode fast -- env",
        )

    def test_a_slight_edge_is_not_worth_it(self):
        self.assert_has(self.verdict("--runs=6", fast={"wall": 0.97, "calls": 0}), mode="default")

    def test_one_bad_run_rules_it_out(self):
        for fault in ({"out": ["sum 42\n", "sum 41\n", "sum 42\n"]}, {"status": [0, 1, 0]}):
            run = self.run_compare(fast=FASTER | fault)
            self.assertEqual(run.status, 0)
            self.assertRegex(run.out, r"Don't use fast mode.*\n\n1\.9× faster with the same")
            self.assertNotIn("--mode", run.out)

    def test_a_wrong_output_of_its_own_does_not_end_the_rounds(self):
        script = {
            "default": {"wall": [1, 2, 1.2] * 4},
            "fast": {"wall": 0.3, "calls": 0, "out": ""},
        }
        self.assertGreater(self.verdict(**script)["rounds"], 3)

    def test_a_gain_that_its_counters_do_not_explain_is_no_lack_of_one(self):
        result = self.verdict("--runs=3", default=BARE, fast=POOLED | {"calls": 0.9})
        self.assert_has(result, verdict="unclear", reason="unexplained", mode="fast")

    def test_it_is_not_recommended_where_default_mode_differs(self):
        default = {"out": ["sum 42\n", "sum 42\n", "sum 0\n"]}
        result = self.verdict(default=default, fast=FASTER | {"out": "sum 42\n"}, status=1)
        self.assert_has(result, verdict="different", reason="output")

    def test_a_chosen_mode_is_the_only_one_tried(self):
        for flags, env, mode in (
            (["--mode=fast"], {}, "fast"),
            ([], {"CUPOOL_MODE": " FAST\r"}, "fast"),
            (["--mode=default"], {"CUPOOL_MODE": "fast"}, "default"),
        ):
            result = self.verdict("--runs=1", *flags, env=env)
            self.assertEqual(self.order, ["bare", "bare", mode])
            self.assertEqual(result["recommended_command"].count(" --mode "), 1)
        self.verdict("--runs=1", env={"CUPOOL_MODE": " "})
        self.assertEqual(self.order, ["bare", "bare", "fast", "default"])
        self.verdict("--runs=1", "--mode=fast", fast={"out": "sum 0\n"}, status=1)


class Outputs(Case):
    TIMED = ("sum=42,time=  1.91 s\n", "sum=42,time=  1.89 s\n")

    def test_a_printed_time_is_shown_and_leaves_the_choice_to_the_user(self):
        run = self.run_compare(
            bare={"out": list(self.TIMED) * 2}, default={"out": "sum=42,time=0.9871 s\n"}
        )
        self.assertIn("The bare runs differ among themselves in 1 of 1 line:", run.out)
        self.assertIn(
            "same output, but for numbers that vary without cupool too.\nIf those", run.out
        )
        self.assertIn("  default  sum=42,time=0.9871 s\n", run.out)
        self.assertNotIn("matched", run.out)
        self.assertEqual(run.status, 1)
        folder = Path(re.search(r"outputs are in (.*)\.", run.out)[1])
        self.assertEqual((folder / "without-pooling.txt").read_text(), self.TIMED[1])

    def test_a_time_hides_no_other_difference_on_its_line(self):
        for out in (
            "sum=43,time=  1.00 s\n",
            "sum=-42,time=  1.00 s\n",
            "sum=42,time=   nan s\n",
            "sum=42,time=  1.00 s 7\n",
            "sum=42,time=  1.00 s",
            "sum=42,time=  1.00 s\n\n",
            "",
        ):
            script = {"bare": {"out": list(self.TIMED)}, "default": {"out": out}}
            result = self.verdict("--runs=1", "--mode=default", status=1, **script)
            self.assertEqual(result["verdict"], "different", out)

    def test_no_output_is_never_called_the_same_output(self):
        run = self.run_compare(bare={"out": ""}, default={"out": ""}, fast=FASTER)
        self.assertRegex(run.out, r"1\.9× faster, but the results were not checked.*\nIf its")
        self.assertNotRegex(run.out, "same output|--mode")

    def test_spaces_count_on_a_steady_line(self):
        result = self.verdict("--runs=1", default={"out": "sum  42\n"}, status=1)
        self.assert_has(result, verdict="different")

    def test_bare_runs_that_vary_in_words_or_lines_allow_no_check(self):
        for other in ("retry\nsum 42\n", "total 42\n"):
            result = self.verdict(bare={"out": ["sum 42\n", "sum 42\n", other]}, status=1)
            self.assert_has(result, verdict="unclear", reason="bare_output_varies")
            self.assertRegex(result["sentence"], r"^1\.9× faster, but the output can't be checked")

    def test_a_warm_up_may_say_more_if_later_runs_agree(self):
        bare = {"out": ["compiling\nsum 42\n", "sum 42\n"]}
        self.assert_has(self.verdict(bare=bare), verdict="faster")
        self.assert_has(self.verdict("--runs=1", bare=bare, status=1), verdict="unclear")

    def test_a_number_that_only_the_warm_up_changes_excuses_nothing(self):
        script = {"bare": {"out": ["errors 7\n", "errors 1\n"]}, "default": {"out": "errors 9\n"}}
        self.assert_has(self.verdict(status=1, **script), verdict="different")

    def test_the_letters_beside_a_number_must_match(self):
        bare = {"out": ["PASS-1.91s at 0x7f00\n", "PASS-1.89s at 0x7e80\n"]}
        for out, verdict in (
            ("PASS-1s at 0x7fa0\n", "faster"),
            ("FAIL-1s at 0x7fa0\n", "different"),
        ):
            result = self.verdict("--runs=1", bare=bare, default={"out": out}, status=1)
            self.assert_has(result, verdict=verdict)

    def test_every_varying_line_is_shown_or_nothing_is_recommended(self):
        def script(lines):
            bare = [f"time 1.9{n}\n" * lines + f"loss 0.5{n}\n" for n in range(4)]
            return {"bare": {"out": bare}, "default": {"out": "time 1\n" * lines + "loss 7\n"}}

        self.assertIn("  default  loss 7\n", self.run_compare(**script(4)).out)
        self.assert_has(self.verdict(status=1, **script(5)), reason="bare_output_varies")

    def test_a_varying_number_may_not_blow_up_in_any_run(self):
        bare = {"out": [f"loss 0.5{n}\n" for n in range(4)]}
        default = {"out": ["loss 0.5\n", "loss 3.4e+38\n", "loss 0.5\n"]}
        self.assert_has(self.verdict(bare=bare, default=default, status=1), verdict="different")

    def test_a_late_failure_ends_the_rounds(self):
        result = self.verdict("--runs=9", default={"status": [0, 3, 0]}, status=1)
        self.assert_has(result, verdict="different", reason="ending", rounds=2, speedup=None)

    def test_a_program_that_runs_only_once_is_not_blamed_on_cupool(self):
        result = self.verdict(bare={"status": [0, 1]}, default={"status": 1}, status=1)
        self.assert_has(result, verdict="unclear", reason="bare_ending_varies", rounds=1)


class Quoting(Case):
    def test_the_line_to_copy_gives_back_any_bytes_and_the_options(self):
        arguments = [b"", b"a b", b"it's", b'"$HOME" `id` \\ *', b"\n\x1b\xff\xc3", "é€".encode()]
        result = self.verdict(
            "--runs=1", "--slack", "1.5 GiB", env={"CUPOOL_FILL": "zero"}, arguments=arguments
        )
        script = "printf '%s\\0' " + result["recommended_command"]
        words = subprocess.check_output(["bash", "-c", script]).split(b"\0")[:-1]
        options = ["--slack", "1.5 GiB", "--fill", "zero"]
        expected = [BUILD / "cupool", "run", *options, "--", *PRETEND, *arguments]
        self.assertEqual(words, list(map(os.fsencode, expected)))

    def test_the_manual_has_every_key(self):
        result = self.verdict("--runs=1", default={"out": "\x1b\0"}, status=1)
        mode = result["modes"]["default"]
        self.assertEqual(mode["difference"]["found"], r"\x1b\x00")
        manual = (SOURCE / "docs/reference/compare.md").read_text()
        for key in (*result, *result["speedup"], *mode, *mode["difference"]):
            self.assertIn(f"`{key}`", manual)


if __name__ == "__main__":
    harness.main()
