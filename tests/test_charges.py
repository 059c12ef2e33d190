"""NVML's figure in a trace, its causes, and calls that run out of memory."""

import harness
from harness import DRIVER, PROGRAMS, SANITIZED
from recorded import Trace

PROGRAM = PROGRAMS / "charges/charges"
MIB = 1 << 20
ROUTINE, CONTEXT, SLOW_CALL = range(3)
NO_NVML, NOT_LISTED = range(2)
OUT_OF_MEMORY = 2


class Case(harness.TestCase):
    def record(self, name, env=None):
        path = self.folder() / "app.trace"
        env = {"CUPOOL_TRACE": str(path), "CUPOOL_STATS": "off"} | (env or {})
        run = harness.run([PROGRAM, name], env=env, timeout=60)
        self.assertEqual((run.status, run.err), (0, ""), run.out)
        self.out, self.trace = run.out, Trace(path)

    def charges(self, device=0):
        """Each as its cause and its MiB."""
        charges = (each for each in self.trace.of("charge") if each.device == device + 1)
        return [(each.occasion, each.bytes // MIB) for each in charges]

    def rises(self):
        """The MiB of NVML's figure, beyond the driver's memory, that each cause has added."""
        rises, reserved, rest = [0, 0, 0], 0, 0
        for event in self.trace.records:
            if event.type == "reserved":
                reserved = event.bytes
            elif event.type == "charge":
                rises[event.occasion] += (event.bytes - reserved - rest) / MIB
                rest = event.bytes - reserved
        return rises

    def blind_spots(self):
        return [each.spot for each in self.trace.of("blind_spot")]

    def assert_is_in_the_program(self, stack):
        program = bytes(PROGRAM.resolve())
        (module,) = (each for each in self.trace.of("module") if each.path == program)
        self.assertGreater(stack, 0)
        frame = self.trace.of("stack")[stack - 1].frames[0]
        self.assertIn(frame - module.lowest, range(module.size))


class OnEitherDriver(Case):
    def record(self, name, env=None):
        super().record(name, env)
        if DRIVER == "gpu" and self.blind_spots():
            self.skipTest(f"NVML has no figure for a process here: {self.blind_spots()}")

    def test_a_context_and_an_allocation_show(self):
        self.record("allocates_and_exits")
        (cause, context), *_, (_, last) = self.charges()
        self.assertEqual((cause, self.blind_spots()), (CONTEXT, []))
        self.assertIn(context, range(64, 2048))
        self.assertIn(last - context, range(512, 530))
        self.assert_is_in_the_program(self.trace.of("charge")[0].stack)

    def test_local_memory_is_the_launchs(self):
        if DRIVER != "gpu":
            self.skipTest("a simulated launch is too quick")
        self.record("grows_local_memory")
        self.assertGreater(self.rises()[SLOW_CALL], 32, self.charges())
        self.assertLess(self.rises()[ROUTINE], 16, self.charges())

    def test_a_capture_is_not_disturbed(self):
        self.record("captures_for_a_while")

    def test_only_a_traced_run_loads_nvml(self):
        self.record("looks_for_nvml")
        self.assertRegex(self.out, ": 1\n")
        # NVIDIA's own driver may load it.
        if DRIVER != "gpu":
            self.assertRegex(harness.run([PROGRAM, "looks_for_nvml"]).out, ": 0\n")


class Simulated(Case):
    """A simulated context takes 64 MiB."""

    def setUp(self):
        if DRIVER == "gpu":
            self.skipTest("needs the fake NVML")


class Contexts(Simulated):
    def test_a_reset_has_a_figure_on_either_side(self):
        self.record("resets_and_starts_again")
        self.assertEqual(
            self.charges(), [(CONTEXT, 64), (ROUTINE, 84), (CONTEXT, 0), (CONTEXT, 64)]
        )

    def test_each_device_has_its_own_figures(self):
        self.record("has_contexts_on_two_devices", {"SIM_DEVICES": "3"})
        self.assertEqual(
            [self.charges(device) for device in range(3)],
            [[(CONTEXT, 64)], [(CONTEXT, 64), (ROUTINE, 84), (CONTEXT, 0)], []],
        )

    def test_the_teardown_at_exit_is_left_out(self):
        self.record("releases_at_exit_as_the_runtime_does")
        self.assertEqual(self.charges(), [(CONTEXT, 64), (ROUTINE, 84)])


class Causes(Simulated):
    def test_a_slow_call_is_not_blamed_for_what_went_before_it(self):
        self.record("loses_memory_unseen")
        self.assertEqual(self.charges(), [(CONTEXT, 64), (ROUTINE, 164)])

    def test_a_barely_slow_call_is_blamed_for_its_own(self):
        self.record("loads_in_a_barely_slow_call")
        self.assertEqual(self.charges(), [(CONTEXT, 64), (SLOW_CALL, 74)])

    def test_a_figure_that_never_holds_still_shows(self):
        self.record("never_stops_losing_memory")
        self.assertGreater(self.rises()[ROUTINE], 0)

    def test_a_routine_sample_leaves_a_call_under_way_its_memory(self):
        self.record("loads_while_the_sampler_asks")
        self.assertEqual(self.charges(), [(CONTEXT, 64), (SLOW_CALL, 74)])
        self.assert_is_in_the_program(self.trace.of("charge")[1].stack)

    def test_an_answer_from_before_a_free_is_dropped(self):
        self.record("frees_while_nvml_answers", {"CUPOOL_POOLS": "none"})
        self.assertEqual(self.rises(), [0, 64, 10])


class Costs(Simulated):
    """Each program makes 1,000 calls, and prints how often NVML was asked."""

    def test_retains_and_waits_do_not_ask_nvml(self):
        for name in ("retains_all_the_time", "waits_often"):
            self.record(name)
            self.assertLess(int(self.out), 300, name)

    def test_a_shared_card_asks_it_seldom_and_loses_no_cause(self):
        self.record("waits_often_on_a_shared_card")
        self.assertLess(int(self.out), 300)
        self.assertAlmostEqual(self.rises()[SLOW_CALL], 10, delta=0.1)


class BlindSpots(Simulated):
    def test_an_nvml_that_can_not_be_loaded_is_noted(self):
        folder = self.folder()
        (folder / "libcuda.so.1").symlink_to(PROGRAMS / "sim/libcuda.so.1")
        (folder / "libnvidia-ml.so.1").write_text("no library")
        for env in ({"LD_LIBRARY_PATH": str(folder)}, {"FAKE_NVML_NO_DRIVER": "1"}):
            self.record("resets_and_starts_again", env)
            self.assertEqual((self.blind_spots(), self.charges()), ([NO_NVML], []))

    def test_one_that_does_not_list_the_process_is_noted_and_left_alone(self):
        self.record("says_whether_nvml_is_still_asked")
        self.assertRegex(self.out, ": 1\n")
        for flaw in ("HOST_PIDS", "PID_TAKEN", "NO_BYTES"):
            with self.subTest(flaw):
                self.record("says_whether_nvml_is_still_asked", {f"FAKE_NVML_{flaw}": "1"})
                self.assertEqual((self.blind_spots(), self.charges()), ([NOT_LISTED], []))
                self.assertRegex(self.out, ": 0\n")


class Failures(Simulated):
    def failures(self):
        failures = self.trace.of("call_failure")
        return [(each.device - 1, self.trace.name(each.name_id)) for each in failures]

    def test_a_launch_that_runs_out_is_recorded_after_the_figure(self):
        self.record("runs_out_in_a_launch", {"SIM_MEMORY_MIB": "2048"})
        self.assertRegex(self.out, f": {OUT_OF_MEMORY}\n")
        self.assertEqual(self.failures(), [(0, "cuLaunchKernel")])
        *_, charge, failure = (e for e in self.trace.records if e.type.startswith(("ch", "call")))
        self.assertEqual((charge.bytes, failure.type), ((64 + 1536) * MIB, "call_failure"))
        self.assert_is_in_the_program(failure.stack)

    def test_it_is_recorded_without_nvml_too(self):
        self.record("runs_out_in_a_launch", {"FAKE_NVML_NO_DRIVER": "1"})
        self.assertEqual(self.failures(), [(0, "cuLaunchKernel")])

    def test_a_call_that_succeeds_at_a_second_try_is_not(self):
        self.record("launches_once_the_cache_has_made_way", {"CUPOOL_CACHE_LIMIT": "100%"})
        self.assertEqual((self.out[-4:], self.failures()), (": 0\n", []))
        self.assertIn(0, [each.cause for each in self.trace.of("flush")])

    def test_a_context_without_room_names_its_device(self):
        self.record("has_no_room_for_a_context", {"SIM_DEVICES": "2", "SIM_MEMORY_MIB": "32"})
        self.assertEqual(self.failures(), [(1, "cuDevicePrimaryCtxRetain")])
        self.assertEqual(self.blind_spots(), [])


class Thread(Simulated):
    def setUp(self):
        super().setUp()
        if SANITIZED:
            self.skipTest("a sanitizer has threads and locks of its own")

    def test_it_ends_with_the_programs_last_thread(self):
        self.record("ends_its_main_thread")
        self.assertEqual((self.charges()[-1], self.trace.records[-1].type), ((ROUTINE, 84), "end"))

    def test_it_takes_a_last_sample_unless_a_handler_may_have_interrupted_malloc(self):
        for name, is_taken in (("exits", 1), ("exits_in_a_handler", 0)):
            self.record(name)
            self.assertRegex(self.out, f": {is_taken}\n")

    def test_it_takes_no_signals_and_a_child_has_neither_it_nor_its_locks(self):
        self.record("forks_while_nvml_answers")
        values = [line.split()[-1] for line in self.out.splitlines()]
        self.assertEqual(values, ["1", "1", "1", "0"], self.out)


if __name__ == "__main__":
    harness.main()
