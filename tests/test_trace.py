"""What CUPOOL_TRACE writes."""

import resource
import signal
import subprocess
from collections import Counter, defaultdict

import harness
from harness import BUILD, DRIVER, FOR_FORKS, PROGRAMS, SANITIZED, awkward, planted
from recorded import Trace

KINDS = ("device", "pinned", "managed", "async")
QUIET = {"CUPOOL_STATS": "off"}


class Case(harness.TestCase):
    def setUp(self):
        self.path = self.folder() / "app.trace"

    def trace(self, command, env=None, **options):
        env = QUIET | {"CUPOOL_TRACE": str(self.path)} | (env or {})
        return harness.run(command, env=env, **options)


class Contents(Case):
    def figures(self, trace):
        """The report's, worked out from the events alone."""
        pools = [None, *trace.of("pool")]
        figures = defaultdict(Counter)
        live = {}
        for event in trace.records:
            pool = pools[event.pool] if hasattr(event, "pool") else None
            counts = figures[KINDS[pool.kind]] if pool else None
            if event.type == "allocate":
                self.assertNotIn(event.address, live)
                live[event.address] = (pool, event.size)
                counts.update(allocations=1, hits=event.outcome == 0, cumulative_bytes=event.size)
            elif event.type == "free":
                self.assertEqual(live.pop(event.address), (pool, event.size))
                counts.update(frees=1)
            elif event.type == "failure":
                counts.update(failures=1)
            elif event.type == "reserved":
                counts["peak_reserved_bytes"] = max(counts["peak_reserved_bytes"], event.bytes)
            elif event.type == "reset":
                for address, (owner, size) in list(live.items()):
                    if owner.context == event.context:
                        figures[KINDS[owner.kind]].update(destroyed_bytes=size)
                        del live[address]
        for owner, size in live.values():
            figures[KINDS[owner.kind]].update(live_bytes=size)
        return figures

    def assert_adds_up(self, command, env):
        run = harness.run_with_report(command, {"CUPOOL_TRACE": str(self.path)} | env)
        self.assertEqual((run.status, run.err), (0, ""))
        trace = Trace(self.path)
        figures = self.figures(trace)
        keys = ("allocations", "frees", "hits", "failures", "cumulative_bytes", "live_bytes")
        keys += ("destroyed_bytes", "peak_reserved_bytes")
        self.assertGreaterEqual(len(run.report["pools"]), 3)
        for pool in run.report["pools"]:
            self.assert_has(pool, **{key: figures[pool["kind"]][key] for key in keys})
        self.assertEqual((trace.records[-1].type, trace.records[-1].reason), ("end", 0))
        return trace

    def test_the_events_add_up_to_the_report(self):
        for env in ({}, {"CUPOOL_POOLS": "none"}, {"CUPOOL_FREE": "deferred"}):
            with self.subTest(**env):
                trace = self.assert_adds_up(planted("mixed", 1, 1500, 24), env)
                self.assertEqual(len(trace.of("reset")), 1)
                self.assertTrue(trace.of("export"))

    def test_they_do_with_threads_and_memory_pressure_too(self):
        trace = self.assert_adds_up([PROGRAMS / "churn", "1", "6000"], {"SIM_MEMORY_MIB": "1024"})
        self.assertGreater(len({event.thread for event in trace.of("allocate")}), 1)
        self.assertIn(0, {event.cause for event in trace.of("flush")})

    def test_each_call_has_its_own_stack(self):
        self.assertEqual(self.trace(planted("paths", 2000, 3)).status, 0)
        trace = Trace(self.path)
        for kind in ("allocate", "free"):
            sites = {(event.size, event.stack) for event in trace.of(kind)}
            self.assertEqual(len(sites), 16 + 32 + 64)
            self.assertEqual(len({stack for _, stack in sites}), len(sites))

    def test_a_frame_of_variable_size_hides_no_caller(self):
        self.assertEqual(self.trace(awkward("has_frames_of_variable_size")).status, 0)
        sites = {(event.size, event.stack) for event in Trace(self.path).of("allocate")}
        self.assertEqual(len({stack for _, stack in sites}), len(sites))
        self.assertEqual({size for size, _ in sites}, {1, 2})

    def test_awkward_programs_end_well(self):
        if SANITIZED:
            self.skipTest("a sanitizer needs a large stack, and its locks don't survive a fork")
        for name in ("has_a_small_stack", "forks_children_that_load"):
            self.assertEqual(self.trace(awkward(name), timeout=60).status, 0, name)

    def test_a_stack_begins_in_the_program_whose_build_id_is_given(self):
        self.trace(planted("pairs", 1))
        trace = Trace(self.path)
        program = (PROGRAMS / "planted").resolve()
        (module,) = (each for each in trace.of("module") if each.path == bytes(program))
        notes = subprocess.check_output(["readelf", "-n", program], text=True)
        self.assertIn(f"Build ID: {module.build_id.hex()}\n", notes)
        for stack in trace.of("stack"):
            self.assertIn(stack.frames[0] - module.lowest, range(module.size))

    def test_a_killed_program_loses_no_event(self):
        self.assertEqual(self.trace(planted("pairs", 100, 1)).status, -signal.SIGKILL)
        trace = Trace(self.path)
        self.assertEqual(
            [len(trace.of(kind)) for kind in ("allocate", "free", "end")], [100, 100, 0]
        )

    def test_a_forked_child_adds_nothing(self):
        self.assertEqual(self.trace(planted("pairs", 5, 2), FOR_FORKS).status, 0)
        types = [each.type for each in Trace(self.path).records if each.type != "charge"]
        self.assertEqual(types[-2:], ["fork", "end"])


class Destination(Case):
    def assert_goes_on(self, run, message):
        self.assertEqual((run.status, run.out), (0, "done\n"))
        self.assertRegex(run.err, rf"\Acupool: .*{message}.*\n\Z")

    def test_the_limit_stops_the_trace_and_not_the_program(self):
        """Blocks that stay live can't be condensed."""
        command = [PROGRAMS / "long_traces/stacks", "keep", "1000"]
        run = self.trace(command, {"CUPOOL_TRACE_LIMIT": "8 KiB"})
        self.assert_goes_on(run, "8192 bytes of CUPOOL_TRACE_LIMIT")
        self.assertIn(self.path.stat().st_size, range(8100, 8193))
        self.assertEqual(Trace(self.path).records[-1].reason, 1)

    def test_a_full_disk_does_the_same(self):
        run = self.trace(planted("pairs", 1000), {"CUPOOL_TRACE": "/dev/full"})
        self.assert_goes_on(run, "No space left on device; the trace stops here")

    def test_so_does_a_limit_on_file_sizes(self):
        if DRIVER != "gpu":
            self.skipTest("the simulated card is a file")
        run = self.trace(
            planted("pairs", 100000),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
        )
        self.assert_goes_on(run, "File too large; the trace stops here")

    def test_a_missing_folder_is_named(self):
        self.path = self.path / "below"
        self.assert_goes_on(self.trace(planted("pairs", 1)), "below: No such file")

    def test_a_file_that_is_no_trace_is_kept(self):
        self.path.write_text("print('my script')")
        self.assert_goes_on(self.trace(planted("pairs", 1)), "it holds something else")
        self.assertEqual(self.path.read_text(), "print('my script')")

    def test_an_earlier_runs_trace_is_replaced(self):
        for pairs in (50, 2):
            self.assertEqual(self.trace(planted("pairs", pairs)).err, "")
        self.assertEqual(len(Trace(self.path).of("allocate")), 2)

    def test_a_process_leaves_anothers_open_trace_alone(self):
        run = self.trace(["flock", self.path, *planted("pairs", 3)])
        self.assert_goes_on(run, r"this one's trace is .*app\.\d+\.trace")
        (beside,) = self.path.parent.glob("app.*.trace")
        self.assertEqual((self.path.read_bytes(), len(Trace(beside).of("free"))), (b"", 3))

    def test_a_file_that_has_taken_its_descriptor_stays_empty(self):
        run = self.trace(awkward("reuses_the_descriptor"), cwd=self.path.parent)
        self.assertIn("the trace stops here", run.err)
        self.assertEqual(self.path.with_name("own.txt").read_bytes(), b"")

    def sizes_in_each_file(self):
        traces = map(Trace, self.path.parent.glob("app*.trace"))
        return sorted([event.size for event in trace.of("allocate")] for trace in traces)

    def test_an_exec_keeps_the_first_programs_trace(self):
        if SANITIZED:
            self.skipTest("a sanitizer needs a large stack")
        self.assertEqual(self.trace(awkward("becomes_another_program")).status, 0)
        self.assertEqual(self.sizes_in_each_file(), [[1], [1000, 1000]])

    def test_the_programs_of_a_script_keep_each_others(self):
        script = ["sh", "-c", '"$0" pairs 1; "$0" pairs 2; true', PROGRAMS / "planted"]
        command = [BUILD / "cupool", "run", "--trace", self.path, *script]
        if SANITIZED:
            self.skipTest("a shell can't take a sanitized preload")
        self.assertEqual(harness.run_bare(command).status, 0)
        self.assertEqual(self.sizes_in_each_file(), [[1000], [1000, 1000]])

    def test_ranks_get_a_file_each(self):
        self.trace(planted("pairs", 1), {"SLURM_PROCID": "3"})
        self.assertEqual(Trace(self.path.with_name("app.rank3.trace")).records[0].rank, 3 + 1)

    def test_a_process_without_cuda_writes_none(self):
        self.assertEqual(self.trace([PROGRAMS / "no_cuda"]).status, 0)
        self.assertFalse(self.path.exists())


if __name__ == "__main__":
    harness.main()
