"""The memory that the driver serves and cupool only counts, in the report and in the trace."""

import json
import random
import unittest
from collections import Counter
from dataclasses import dataclass

import harness
from harness import DEBUG_LIBRARY, DRIVER, PROGRAMS, scenario
from recorded import Trace
from traces import CUPOOL, MIB, cupool

CHUNK = 2 * MIB
KINDS = {0: "device", 1: "pinned", 3: "async", 6: "array", 7: "vmm", 8: "vmm_pinned"}
KINDS |= {9: "imported", 10: "graph", 11: "registered"}
ONLY_COUNTED = 6
TWO_DEVICES = {"SIM_DEVICES": "2"}

simulated = unittest.skipIf(DRIVER == "gpu", "needs the simulated driver")
needs_reports = unittest.skipUnless(
    "CUPOOL_REPORTS:BOOL=ON" in (harness.BUILD / "CMakeCache.txt").read_text(),
    "the command was built without reports",
)


def calls(*words):
    return [PROGRAMS / "external_calls", *words]


class Case(harness.TestCase):
    def start(self, command, env=None, **options):
        """Runs it untraced and traced, which must give the same counts."""
        options["preload"] = [DEBUG_LIBRARY]
        self.files = self.folder()
        plain = harness.run_with_report(command, env, **options)
        traced = {"CUPOOL_TRACE": str(self.files / "%p.trace")}
        self.done = harness.run_with_report(command, (env or {}) | traced, **options)
        self.assertEqual((plain.status, self.done.status), (0, 0), plain.err + self.done.err)
        keys = ("kind", "device", "allocations", "frees", "failures", "live_bytes")
        self.assertEqual(
            *([[pool[key] for key in keys] for pool in run.report["pools"]]
              for run in (plain, self.done))
        )  # fmt: skip
        self.path = self.files / f"{self.done.report['pid']}.trace"
        self.trace = Trace(self.path)

    def pool(self, kind, device=0):
        (found,) = (
            each for each in self.done.report["pools"] if each["kind"] == kind
            and each["device"] in (device, None)
        )  # fmt: skip
        return found

    def kinds(self):
        return [pool["kind"] for pool in self.done.report["pools"]]

    def events(self, kind, *types):
        pools = [None, *self.trace.of("pool")]
        return [
            event
            for event in self.trace.records
            if event.type in (types or ("allocate", "free"))
            and KINDS[pools[event.pool].kind] == kind
        ]

    def changes(self, kind, unit=1):
        return [
            event.size / unit * (1 if event.type == "allocate" else -1)
            for event in self.events(kind)
        ]


class Handles(Case):
    def test_a_block_lives_until_its_last_reference_and_mapping_are_gone(self):
        self.start(
            scenario("a_handles_memory_lasts_while_it_is_mapped_or_retained"),
            {"CUPOOL_TIME_CALLS": "on"},
        )
        pool = self.pool("vmm")
        self.assert_has(
            pool, allocations=2, frees=2, failures=1, peak_bytes=512 * MIB, live_bytes=0
        )
        self.assertGreater(pool["driver_seconds"], 0)
        self.assertGreaterEqual(self.done.report["call_seconds"], pool["driver_seconds"])

        events = self.events("vmm", "allocate", "mapping", "free")
        self.assertEqual(
            [(e.type, e.block if e.type == "mapping" else e.address) for e in events],
            [("allocate", 1), ("mapping", 1), ("allocate", 2), ("mapping", 2), ("free", 2),
             ("mapping", 1), ("free", 1)],
        )  # fmt: skip
        self.assertTrue(all(event.stack for event in self.events("vmm")))
        self.assertEqual(events[0].outcome, ONLY_COUNTED)
        (failure,) = self.events("vmm", "failure")
        self.assertEqual((failure.size, failure.error), (1 << 40, 2))

    def test_an_import_counts_as_another_processs_memory(self):
        self.start(scenario("a_handle_can_be_imported_here_and_elsewhere"))
        self.assert_has(self.pool("vmm"), allocations=1, live_bytes=8 * MIB)
        # The real driver may give the process a second handle for its own memory.
        if DRIVER != "gpu":
            self.assertEqual(self.kinds(), ["vmm"])
        (importers,) = set(self.files.glob("*.trace")) - {self.path}
        self.trace = Trace(importers)
        self.assertEqual((self.changes("imported", MIB), self.changes("vmm")), ([8, -8], []))
        self.assertTrue(all(event.stack for event in self.events("imported")))

    @simulated
    def test_what_a_call_gives_up_may_have_a_new_owner_before_it_returns(self):
        self.start(calls("overtaken"))
        self.assertEqual(self.changes("vmm", CHUNK), [1, -1, 2, -2, 4])
        self.assert_has(self.pool("vmm"), live_bytes=4 * CHUNK, peak_bytes=4 * CHUNK)
        self.assertEqual(self.changes("registered"), [100, -100, 200])

    @simulated
    def test_threads_share_handles_addresses_and_pools(self):
        self.start(calls("threads"))
        self.assert_has(self.pool("vmm"), allocations=1200, frees=1200, live_bytes=0)
        self.assertEqual(len(self.events("vmm", "mapping")), 1200)

    @simulated
    def test_a_failure_is_on_the_device_that_the_call_names(self):
        for device, free in ((0, r"1\.\d+ GiB"), (1, "an unknown part")):
            self.start(calls("full_card", str(device)), TWO_DEVICES | {"CUPOOL_OOM_MESSAGE": "on"})
            self.assertEqual(self.kinds(), ["vmm"])
            self.assert_has(self.pool("vmm", device), failures=1, live_bytes=6 << 30)
            self.assertRegex(
                self.done.err,
                r"out of memory for 4\.0+ GiB of vmm memory\. Live: 6\.0+ GiB in 1 vmm block\."
                rf".* device {device} has {free} free",
            )
            (failure,) = self.events("vmm", "failure")
            self.assertEqual(self.trace.of("pool")[failure.pool - 1].device, device + 1)


@dataclass(eq=False)
class Block:
    number: int
    chunks: int
    memory: tuple
    references: int = 1


class Model:
    """Makes up calls, some of which fail, and says what the trace should have."""

    PLACES = 48

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.results, self.events = [], "", []
        self.live, self.slots, self.mappings = [], [], {}
        self.peaks = Counter()

    def call(self, letter, slot, chunks, place, succeeds=True):
        self.lines.append(f"{letter} {slot} {chunks} {place}\n")
        self.results += "0" if succeeds else "1"
        return succeeds

    def overlapping(self, place, chunks):
        return sorted(
            start
            for start, block in self.mappings.items()
            if start < place + chunks and place < start + block.chunks
        )

    def create(self):
        letter, device = self.random.choice((("c", 0), ("c", 1), ("h", 0)))
        memory = ("vmm", device) if letter == "c" else ("vmm_pinned", None)
        block = Block(len(set(self.slots)) + 1, self.random.randint(1, 3), memory)
        self.call(letter, len(self.slots), block.chunks, device)
        self.slots.append(block)
        self.live.append(block)
        self.events.append({("allocate", block.number, block.chunks, memory)})
        live = sum(each.chunks for each in self.live if each.memory == memory)
        self.peaks[memory] = max(self.peaks[memory], live)

    def release(self):
        block = self.random.choice(self.live)
        if self.call("r", self.slots.index(block), 0, 0, block.references > 0):
            block.references -= 1

    def map(self):
        block, place = self.random.choice(self.live), self.random.randrange(self.PLACES)
        is_free = not self.overlapping(place, block.chunks)
        if self.call("m", self.slots.index(block), block.chunks, place, is_free):
            self.mappings[place] = block
            self.events.append({("mapping", block.number, block.chunks, place)})

    def unmap(self):
        place = self.random.choice([*self.mappings, 0])
        chunks = self.random.randint(1, 6)
        starts = self.overlapping(place, chunks)
        covered = [start + i for start in starts for i in range(self.mappings[start].chunks)]
        if self.call("u", 0, chunks, place, covered == list(range(place, place + chunks))):
            for start in starts:
                del self.mappings[start]

    def retain(self):
        place = self.random.randrange(self.PLACES)
        starts = self.overlapping(place, 1)
        if self.call("k", len(self.slots), 0, place, bool(starts)):
            self.slots.append(self.mappings[starts[0]])
            self.slots[-1].references += 1

    def step(self):
        actions = (self.create, self.release, self.map, self.unmap, self.retain)
        self.random.choices(actions, (2, 5, 3, 8, 1) if self.live else (1, 0, 0, 0, 0))[0]()
        dead = [b for b in self.live if b.references == 0 and b not in self.mappings.values()]
        self.live = [block for block in self.live if block not in dead]
        # One call may free several, in any order.
        self.events.append({("free", block.number, block.chunks, block.memory) for block in dead})


@simulated
class RandomHandles(Case):
    def described(self, event, base):
        if event.type == "mapping":
            return (event.type, event.block, event.size / CHUNK, (event.address - base) / CHUNK)
        pool = self.trace.of("pool")[event.pool - 1]
        memory = (KINDS[pool.kind], pool.device - 1 if pool.device else None)
        return (event.type, event.address, event.size / CHUNK, memory)

    def test_the_counts_and_the_trace_follow_a_plain_model(self):
        for seed in range(3):
            model = Model(seed)
            for _ in range(3000):
                model.step()
            self.start(calls("script"), TWO_DEVICES, input="".join(model.lines).encode())
            results, base = self.done.out.split()
            self.assertEqual(results, model.results)

            events = (e for e in self.trace.records if e.type in ("allocate", "free", "mapping"))
            for expected in model.events:
                found = {self.described(next(events), int(base)) for _ in expected}
                self.assertEqual(found, expected, f"seed {seed}")
            self.assertEqual(list(events), [])
            self.assertGreater(len(self.trace.of("free")), 100)
            for memory, peak in model.peaks.items():
                live = sum(block.chunks for block in model.live if block.memory == memory)
                self.assert_has(
                    self.pool(*memory), peak_bytes=peak * CHUNK, live_bytes=live * CHUNK
                )


class Registered(Case):
    def test_a_reset_ends_a_registration_and_leaves_a_handle(self):
        self.start(scenario("a_reset_ends_a_registration_and_leaves_a_handle"))
        pool = self.pool("registered")
        self.assert_has(
            pool, allocations=3, frees=1, failures=0, destroyed_bytes=2 * MIB, live_bytes=4 * MIB
        )
        self.assertGreater(pool["driver_seconds"], 0)
        self.assert_has(self.pool("vmm"), live_bytes=2 * MIB, destroyed_bytes=0)

        self.assertEqual(self.changes("registered", MIB), [1, -1, 2, 4])
        (reset,) = self.trace.of("reset")
        blocks = self.events("registered", "allocate") + self.events("vmm")
        ended = [self.trace.of("pool")[each.pool - 1].context == reset.context for each in blocks]
        self.assertEqual(ended, [True, True, False, False])

    @simulated
    def test_cupools_own_registrations_are_not_the_programs(self):
        self.start(calls("large_pinned_block"), {"CUPOOL_PIN": "register"})
        self.assertEqual(self.kinds(), ["pinned"])


class Graphs(Case):
    def test_a_launch_takes_memory_and_a_trim_frees_it(self):
        self.start(scenario("counting_graph_memory_disturbs_no_capture"))
        self.assertEqual(self.changes("graph", MIB), [64, -64])
        self.assertTrue(all(event.stack for event in self.events("graph")))
        self.assert_has(self.pool("graph"), peak_bytes=64 * MIB, live_bytes=0)
        self.assertGreater(self.pool("graph")["driver_seconds"], 0)

    @simulated
    def test_each_rise_is_a_block_and_what_a_fall_leaves_keeps_its_stack(self):
        self.start(calls("graphs_rise_and_fall"))
        self.assertEqual(self.changes("graph", MIB), [16, 24, -24, -16, 6])
        upload, launch, rest = (event.stack for event in self.events("graph", "allocate"))
        self.assertEqual((rest == upload, launch == upload), (True, False))

    @simulated
    def test_a_rise_after_many_quiet_launches_is_counted_without_a_trace_too(self):
        self.start(calls("graph_is_first_launched_late"))
        self.assertEqual(self.changes("graph", MIB), [16, 24, -24, -16])

    @simulated
    def test_a_trim_is_never_missed_nor_the_rise_before_it(self):
        self.start(calls("graph_is_launched_once_before_a_trim"))
        self.assertEqual(self.changes("graph", MIB), [16, 24, -24, -16])

    @simulated
    def test_a_node_that_is_added_by_hand_counts_on_its_device(self):
        for way in ("typed", "generic"):
            self.start(calls("node_by_hand", way), TWO_DEVICES)
            self.assert_has(self.pool("graph", 1), live_bytes=8 * MIB)

    @simulated
    def test_without_a_node_the_driver_is_never_asked(self):
        self.start(calls("node_by_hand", "none"))
        self.assertEqual(
            (self.done.out, self.kinds()), ("sim_usage().graph_memory_queries: 0\n", [])
        )

    @simulated
    def test_a_launch_still_gets_idle_memory(self):
        self.start(
            calls("graph_needs_idle_memory"), {"CUPOOL_DECAY": "10s", "CUPOOL_HEADROOM": "0"}
        )
        self.assert_has(self.pool("graph"), live_bytes=5 << 30)
        self.assert_has(self.pool("device"), reserved_bytes=0)
        self.assertTrue(self.trace.of("flush"))

    @simulated
    def test_a_launch_that_runs_out_of_memory_is_in_the_trace(self):
        self.start(calls("graph_too_large"))
        (failure,) = self.trace.of("call_failure")
        self.assertEqual(self.trace.name(failure.name_id), "cuGraphLaunch")


class Reserved(Case):
    def reserved(self, kind):
        return [event.bytes / MIB for event in self.events(kind, "reserved")]

    def test_a_created_pool_is_read(self):
        self.start(scenario("reading_a_created_pool_disturbs_no_capture"))
        self.assert_has(
            self.pool("async"), peak_reserved_bytes=0, peak_created_reserved_bytes=64 * MIB
        )
        self.assertEqual(max(self.reserved("async")), 64)

    @simulated
    def test_the_trace_has_all_of_a_devices_pools_and_the_report_has_them_apart(self):
        self.start(calls("created_pools"), harness.NO_THREAD)
        # At the end, a destroyed pool still has a live block.
        reserved = self.reserved("async")
        self.assertEqual((reserved[0], max(reserved), reserved[-1]), (8, 56, 50))
        self.assert_has(
            self.pool("async"),
            reserved_bytes=18 * MIB,
            created_reserved_bytes=0,
            peak_created_reserved_bytes=40 * MIB,
        )

    @simulated
    def test_the_pools_are_read_for_each_of_nvmls_figures(self):
        path = self.folder() / "app.trace"
        env = harness.NO_THREAD | {"CUPOOL_TRACE": str(path), "CUPOOL_STATS": "off"}
        run = harness.run(calls("pool_shrinks_unseen"), env=env)
        self.assertEqual((run.status, run.err), (0, ""))
        self.trace = Trace(path)
        self.assertEqual(self.reserved("async"), [8, 0])

    @simulated
    def test_device_blocks_that_bypass_the_pools_are_reserved_too(self):
        for env in ({}, {"CUPOOL_POOLS": "none"}):
            self.start(calls("allocation_beside_a_capture"), env)
            self.assertEqual(self.reserved("device"), [6, 0])


class OddArguments(Case):
    def test_arrays_that_are_not_pooled_count_unless_their_memory_is_a_handles(self):
        self.start(scenario("arrays_that_are_not_pooled_come_and_go"))
        self.assertEqual(self.changes("array", MIB), [8, -8, 6, -6, 4])
        pool = self.pool("array")
        self.assert_has(pool, hits=0, destroyed_bytes=4 * MIB, peak_reserved_bytes=8 * MIB)
        self.assertEqual(pool["bypassed"]["arguments"], 4)
        self.assertGreater(pool["driver_seconds"], 0)

    @simulated
    def test_blocks_that_only_a_later_driver_would_give_count_and_go_back_to_it(self):
        self.start(calls("odd_arguments"), {"SIM_LENIENT": "1"})
        self.assertEqual(self.done.out.split()[-1], "0")
        self.assertEqual(self.changes("device"), [10240, -10240, 5120])
        self.assertEqual(self.changes("pinned"), [300, -300])
        self.assert_has(self.pool("device"), live_bytes=5120, reserved_bytes=5120)

    @simulated
    def test_the_check_leaves_them_alone(self):
        self.start(calls("odd_arguments"), {"SIM_LENIENT": "1", "CUPOOL_CHECK": "on"})
        self.assertEqual((self.done.err, self.done.report["findings"]), ("", 0))


@simulated
class Reports(Case):
    COMMAND = scenario("a_reset_ends_a_registration_and_leaves_a_handle")

    def test_the_text_has_their_time_and_no_hits(self):
        text = harness.run(self.COMMAND).err
        self.assertRegex(text, r"\n +vmm 0 +registered\n")
        self.assertRegex(text, r"\n  hits +- +-\n")
        self.assertRegex(text, r"\n  time in the driver +[\d.]+ ms +[\d.]+ ms\n")

    @needs_reports
    def test_the_command_reads_the_new_kinds_with_or_without_the_newer_keys(self):
        report = harness.run_with_report(self.COMMAND).report
        new, old = self.folder() / "new.json", self.folder() / "old.json"
        new.write_text(json.dumps(report))
        for pool in report["pools"]:
            del pool["created_reserved_bytes"], pool["peak_created_reserved_bytes"]
        old.write_text(json.dumps(report))
        run = cupool("report", new, old)
        self.assertEqual(run.status, 0, run.err)
        self.assertRegex(run.out, r"(?s)vmm: 2 pools.*registered: 2 pools.*time in the driver")
        self.assertNotIn("hits", run.out)

    @needs_reports
    def test_a_comparison_counts_them_and_says_that_nothing_was_pooled(self):
        run = harness.run_bare([CUPOOL, "compare", "--runs=1", *self.COMMAND])
        self.assertRegex(run.out, r"GPU memory, peak reserved +2\.0+ MiB +2\.0+ MiB\n")
        self.assertRegex(run.out, r"pinned, peak live +4\.0+ MiB +4\.0+ MiB\n")
        # Which it is goes by the time that the calls take. By chance, the one run may be slower.
        self.assertRegex(run.out, "of a kind that cupool pools|which cupool doesn't pool|slower")


if __name__ == "__main__":
    harness.main()
