"""What keeps a trace cheap and small: the stack cache, the backlog and the condensing."""

import json
import signal
from collections import Counter, defaultdict
from itertools import pairwise

import harness
from harness import PROGRAMS, planted
from recorded import Trace

KINDS = {0: "device", 1: "pinned", 2: "managed", 3: "async", 7: "vmm", 64: "inner"}
LEAK = 1000003
SECOND, HOUR = 10**9, 3600


class Case(harness.TestCase):
    def setUp(self):
        self.path = self.folder() / "app.trace"

    def read(self):
        """The trace's events, each with its time and the bytes of each kind that are then live.
        Checks that they are consistent, and works out self.figures and self.live."""
        trace = Trace(self.path)
        pools = [None, *trace.of("pool")]
        self.figures, self.live = defaultdict(Counter), {}
        events = [record for record in trace.records if hasattr(record, "elapsed")]
        time, live_bytes = 0, Counter()
        for event in events:
            pool = pools[getattr(event, "pool", 0)]
            event.kind = kind = pool and KINDS[pool.kind]
            counts = self.figures[kind]
            if event.type == "allocate":
                self.assertNotIn((kind, event.address), self.live)
                self.live[kind, event.address] = event
                live_bytes[kind] += event.size
                counts.update(allocations=1, cumulative_bytes=event.size)
                counts.update(hits=event.outcome == 0)
                counts["peak_bytes"] = max(counts["peak_bytes"], live_bytes[kind])
            elif event.type == "free":
                self.assertEqual(self.live.pop((kind, event.address)).size, event.size)
                live_bytes[kind] -= event.size
                counts.update(frees=1)
            elif event.type == "churn":
                counts.update(allocations=event.blocks, frees=event.blocks)
                counts.update(hits=event.blocks - event.misses)
                counts.update(cumulative_bytes=event.bytes)
            elif event.type in ("highest", "reserved"):
                key = "peak_bytes" if event.type == "highest" else "peak_reserved_bytes"
                counts[key] = max(counts[key], event.bytes)
            elif event.type == "mapping":
                self.live[kind, event.block].mapped_at = event.address
            elif event.type == "reset":
                for key, block in list(self.live.items()):
                    if pools[block.pool].context == event.context:
                        self.figures[block.kind].update(destroyed_bytes=block.size)
                        live_bytes[block.kind] -= self.live.pop(key).size
            time += event.elapsed
            event.time, event.live = time, dict(live_bytes)
        for kind, size in live_bytes.items():
            self.figures[kind]["live_bytes"] = size
        self.events = events
        return events

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    def job(self, twist, stacks=20, rate=2, seconds=24 * HOUR, limit="1M", status=0):
        command = [PROGRAMS / "long_traces/long_job", twist, *map(str, (stacks, rate, seconds))]
        env = {"CUPOOL_TRACE": str(self.path), "CUPOOL_TRACE_LIMIT": limit}
        self.path.unlink(missing_ok=True)
        run = harness.run_bare(command, env=env)
        self.assertEqual((run.status, run.err), (status, ""))
        self.read()
        return json.loads(run.out)


class ManyStacks(Case):
    def test_each_is_recognized_and_never_taken_for_another(self):
        for program in ("stacks", "stacks_with_frame_pointers"):
            with self.subTest(program):
                env = {"CUPOOL_TRACE": str(self.path), "CUPOOL_STATS": "off"}
                run = harness.run([PROGRAMS / "long_traces" / program, "paths", "14"], env=env)
                self.assertEqual((run.status, run.err), (0, ""))
                trace = Trace(self.path)
                sites = {(e.size, e.stack) for e in trace.of("allocate") + trace.of("free")}
                self.assertEqual(len(sites), 2 << 14)
                self.assertEqual(len({stack for _, stack in sites}), len(sites))
                first, *_, last = map(int, run.out.split()[:-1])
                self.assertGreaterEqual(first, len(sites))
                # Some entries have taken in a leftover of an earlier call, and need a second one.
                self.assertLess(last, len(sites) / 5)


class Backlog(Case):
    def test_tensors_are_not_written_one_by_one(self):
        job = self.job("killed", stacks=7, rate=1000, seconds=1, status=-signal.SIGKILL)
        self.assertIn(job["allocations"] - len(self.of("free")), range(1, 51))

    def test_a_tick_or_any_other_event_writes_them(self):
        for cause in ("tick", "flush", "failure"):
            job = self.job(f"killed_after_a_{cause}", 7, 1000, 1, status=-signal.SIGKILL)
            self.assertEqual(len(self.of("free")), job["allocations"], cause)

    def test_they_keep_their_times_among_other_events(self):
        for twist in ("plain", "fails", "resets", "grows", "maps"):
            self.job(twist, stacks=3, rate=1000, seconds=2, limit="1G")
            times = [e.time for e in self.of("allocate") + self.of("free") if e.kind == "inner"]
            self.assertEqual({b - a for a, b in pairwise(sorted(times))}, {SECOND // 1000}, twist)

    def test_a_known_tensor_does_not_wait_for_the_lock(self):
        self.job("keeps_the_lock", stacks=3, rate=1000, seconds=1)
        self.assertEqual([event.size for event in self.of("free")].count(7), 1)

    def test_a_full_backlog_loses_none(self):
        job = self.job("no_ticks", rate=50000, seconds=1, limit="1G")
        self.assertEqual(len(self.of("free")), job["allocations"])

    def test_what_waits_at_the_end_fits_a_small_limit(self):
        for limit in ("16K", "64K", "256K"):
            job = self.job("no_ticks", rate=50000, seconds=1, limit=limit)
            self.assertEqual((self.events[-1].type, self.events[-1].reason), ("end", 0))
            self.assertEqual(self.figures["inner"]["frees"], job["allocations"])

    def test_a_forked_child_writes_none(self):
        job = self.job("forks", stacks=7, rate=1000, seconds=1)
        self.assertEqual(len(self.of("free")), job["allocations"])

    def test_a_tensor_does_not_end_the_device_block_at_its_address(self):
        self.job("fails_to_free", seconds=1)
        self.assertEqual(sorted(kind for kind, _ in self.live), ["device", "inner"])


class Condensing(Case):
    def assert_is_whole(self, job):
        self.assertEqual((self.events[-1].type, self.events[-1].reason), ("end", 0))
        self.assert_has(
            self.figures["inner"],
            allocations=job["allocations"],
            frees=job["allocations"],
            peak_bytes=job["peak"],
        )

    def assert_has_no_gap(self, hours):
        times = [event.time for event in self.of("batch")]
        self.assertLess(times[0], 6 * HOUR * SECOND)
        self.assertLess(max(b - a for a, b in pairwise(times)), hours * HOUR * SECOND)

    def test_the_counts_are_still_those_of_the_report(self):
        keys = ("allocations", "frees", "cumulative_bytes", "live_bytes", "peak_bytes")
        keys += ("hits", "destroyed_bytes", "peak_reserved_bytes")
        for command, settings in (
            (planted("mixed", 1, 6000, 24), {}),
            (planted("mixed", 2, 6000, 24), {"CUPOOL_FREE": "deferred"}),
        ):
            env = {"CUPOOL_TRACE": str(self.path), "CUPOOL_TRACE_LIMIT": "64K"} | settings
            run = harness.run_with_report(command, env)
            self.assertEqual((run.status, run.err), (0, ""))
            types = [event.type for event in self.read()]
            self.assertLess(types.index("churn"), types.index("reset"))
            for kind in ("device", "pinned", "managed"):
                self.assert_has(run.pool(kind), **{key: self.figures[kind][key] for key in keys})

    def test_it_begins_at_half_of_the_limit(self):
        self.job("plain", seconds=HOUR, limit="1G")
        size = self.path.stat().st_size
        for limit, is_condensed in ((2 * size + 100, False), (2 * size - 200, True)):
            self.job("plain", seconds=HOUR, limit=f"{limit}B")
            self.assertEqual(bool(self.of("batch")), is_condensed)

    def test_a_day_from_2000_stacks_fits(self):
        """At any higher rate a batch has the same records, since it already has every stack."""
        job = self.job("plain", stacks=2000, rate=100, limit="4M")
        self.assert_is_whole(job)
        self.assert_has_no_gap(hours=4)

    def test_a_week_fits_too(self):
        self.assert_is_whole(self.job("no_leak", rate=1, seconds=7 * 24 * HOUR, limit="256K"))
        self.assert_has_no_gap(hours=24)

    def test_a_leak_is_seen_to_grow_until_the_shutdown(self):
        for twist in ("plain", "no_ticks"):
            job = self.job(twist)
            self.assert_is_whole(job)
            self.assert_has_no_gap(hours=0.25)
            leaks = [event for event in self.of("allocate") if event.size == LEAK]
            self.assertEqual(len(leaks) * LEAK, job["leaked"])
            self.assertEqual(len({event.stack for event in leaks}), 1)
            self.assertGreaterEqual(leaks[-1].live["inner"], job["leaked"])
            for minute, event in enumerate(leaks, 1):
                self.assertIn(event.time // SECOND - 60 * minute, range(900))
            self.assertEqual(self.of("mark")[-1].number, job["steps"])

    def test_a_batch_ends_with_the_latest_charge(self):
        self.job("plain")
        start = self.of("batch")[0].time
        charges = [event for event in self.of("charge") if event.time > start]
        self.assertGreater(len(charges), 200)
        for charge in charges[:-1]:
            self.assertEqual(charge.bytes - (1 << 30), charge.live["inner"] // LEAK)

    def test_a_short_job_with_a_small_limit_has_batches_all_through(self):
        self.job("plain", rate=2000, seconds=100, limit="256K")
        times = [event.time for event in self.of("batch")]
        self.assertLess(max(b - a for a, b in pairwise(times)), 10 * SECOND)

    def test_a_segment_of_short_lived_tensors_is_claimed(self):
        self.job("grows", seconds=4 * HOUR, limit="256K")
        start = self.of("batch")[0].time
        segments = [e.address for e in self.of("mapping") if e.time > start]
        self.assertGreater(len(segments), 100)
        self.assertEqual([claim.address for claim in self.of("claim")], segments)

    def test_a_charge_that_no_longer_fits_is_asked_for_again(self):
        self.job("grows", seconds=4 * HOUR, limit="256K")
        (first, *_) = self.of("charge")
        self.assertGreater(first.time, self.of("batch")[0].time)
        self.assertEqual(first.bytes, 2 << 30)

    def test_mappings_follow_their_blocks(self):
        job = self.job("maps")
        self.assert_is_whole(job)
        *mapped, _ = sorted((key[1], block) for key, block in self.live.items())
        self.assertEqual(len(mapped), 99)
        for number, block in mapped:
            self.assertEqual(block.mapped_at, 0x7F0000000000 + (number << 20))

    def test_what_is_live_at_a_failure_is_exact(self):
        self.job("killed_after_a_failure", status=-signal.SIGKILL)
        failure = self.events[-1]
        self.assertEqual((failure.type, failure.size), ("failure", failure.live["inner"]))

    def test_failures_at_every_step_do_not_use_the_room_up(self):
        job = self.job("fails")
        self.assert_is_whole(job)
        failures = self.of("failure")
        self.assertLess(len(failures), job["steps"] / 2)
        late = [event for event in failures if event.time > 23 * HOUR * SECOND]
        self.assertTrue(any(event.size == event.live["inner"] for event in late))
        self.assertGreater(failures[-1].size, job["leaked"] - LEAK)

    def test_nor_do_resets(self):
        job = self.job("resets", limit="2M")
        self.assert_is_whole(job)
        self.assertLess(len(self.of("reset")), job["steps"] / 2)
        self.assert_has(self.figures["device"], allocations=job["steps"], live_bytes=1)


if __name__ == "__main__":
    harness.main()
