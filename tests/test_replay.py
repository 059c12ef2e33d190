"""cupool replay, against the runs that it replays."""

import os
import pty
import random
import re
from collections import Counter

import harness
import traces
from harness import BUILD, DRIVER, PROGRAMS, planted
from recorded import Trace

# Even with no decay, cupool's thread evicts what is over a limit, and may do so in mid-call.
STEADY = harness.NO_THREAD | {"SIM_MEMORY_MIB": "2048"}
# Large enough for the automatic cache limit to evict.
LARGEST_BIT = 32 if DRIVER == "gpu" else 27
SETTINGS = (
    {},
    {"CUPOOL_SLACK": "2M"},
    {"CUPOOL_CACHE_LIMIT": "20M"},
    {"CUPOOL_DEVICE_INITIAL": "32M", "CUPOOL_PINNED_INITIAL": "3M"},
    {"CUPOOL_POOLS": "pinned"},
    {"CUPOOL_CHECK": "on", "CUPOOL_PIN": "register"},
)


def columns(text):
    """{kind: {label: (recorded, replayed)}}, of the rows that are counts."""
    tables = {}
    for line in text.splitlines():
        if line.endswith("replayed"):
            table = tables[line.split()[0]] = {}
        elif row := re.fullmatch(r"  (.*?) +(\d+) +(\d+)", line):
            table[row[1]] = (int(row[2]), int(row[3]))
    return tables


class Mutant(traces.Trace):
    """Its records are well formed, so they get past the reader, but some make no sense."""

    NUMBERS = (0, 1, 2, 3, 4, 5, 255, 256, 0x1000, 2**21, 2**40, 2**47, 2**57, 2**63, 2**64 - 1)

    def __init__(self, seed):
        self.dice = None
        super().__init__()
        self.dice = dice = random.Random(seed)
        for name, value in dice.choice(SETTINGS).items():
            self.record(2, name, value)
        pools = [self.pool(kind, context=1 + kind % 2) for kind in range(4)]
        for _ in range(40):
            pool, address = dice.choice(pools), dice.randint(1, 6) << 30
            size = 1 << dice.randrange(28)
            self.allocate(pool, address, size, 0, dice.randrange(7))
            address = dice.randint(1, 6) << 30
            self.event(
                *dice.choice(
                    [(33, pool, address, size, 0, dice.randrange(3))] * 6
                    + [
                        (36, dice.randint(1, 2), 0),
                        (37, address, 0, 1),
                        (38, dice.randrange(4), 1),
                        (39,),
                    ]
                )
            )
        self.end()

    def record(self, number, *fields):
        fields = list(fields)
        if self.dice and number != 2 and self.dice.random() < (0.15 if number == 5 else 0.06):
            fields[self.dice.randrange(len(fields))] = self.dice.choice(self.NUMBERS)
        return super().record(number, *fields)


class Replay(harness.TestCase):
    def record(self, command, env=None):
        self.path = self.folder() / "app.trace"
        env = STEADY | {"CUPOOL_TRACE": str(self.path)} | (env or {})
        return harness.run_with_report(command, env)

    def replay(self, *words, status=0, **options):
        run = harness.run_bare([BUILD / "cupool", "replay", *words], driver="gpu", **options)
        self.assertEqual(run.status, status, run.err)
        return run

    def assert_counts(self, tables, live, column):
        for kind in ("device", "pinned", "managed"):
            pool = live.pool(kind)
            self.assertEqual(
                [
                    tables[kind][row][column]
                    for row in ("allocations", "hits", "peak reserved, in bytes")
                ],
                [pool["allocations"], pool["hits"], pool["peak_reserved_bytes"]],
                kind,
            )

    def test_with_the_same_settings_its_counts_are_the_live_runs(self):
        outcomes = set()
        for seed, env in enumerate(SETTINGS):
            with self.subTest(**env):
                live = self.record(planted("mixed", seed, 1500, LARGEST_BIT), env)
                self.assertEqual((live.status, live.err), (0, ""))
                tables = columns(self.replay(self.path).out)
                self.assert_counts(tables, live, 0)
                self.assert_counts(tables, live, 1)
                outcomes |= {event.outcome for event in Trace(self.path).of("allocate")}
        self.assertLessEqual({0, 1, 3, 4, 6}, outcomes)

    def test_it_foretells_a_run_with_other_settings(self):
        command = planted("mixed", 9, 1500, 24)
        live = self.record(command, {"CUPOOL_CACHE_LIMIT": "30M"})
        self.record(command, {"CUPOOL_POOLS": "none"})
        tables = columns(self.replay("--pools", "all", self.path, "--cache-limit=30M").out)
        self.assertEqual(tables["device"]["hits"][0], 0)
        # The driver would have packed small blocks in its own way.
        for row, key in (("hits", "hits"), ("peak reserved, in bytes", "peak_reserved_bytes")):
            for kind in tables:
                self.assertAlmostEqual(tables[kind][row][1] / live.pool(kind)[key], 1, delta=0.01)

    def test_a_variable_wins_over_the_trace(self):
        self.record(planted("pairs", 10), {"CUPOOL_POOLS": "none"})
        out = self.replay(self.path, env={"CUPOOL_POOLS": "all"}).out
        self.assertEqual(columns(out)["device"]["hits"], (0, 9))
        self.assertRegex(out, r"hit rate +0.0% +90.0%")

    def test_a_limit_that_is_too_low_shows_as_failures(self):
        self.record(planted("pairs", 10))
        tables = columns(self.replay(self.path, "--device-limit", "512B").out)
        self.assertEqual(tables["device"]["failed allocations"], (0, 10))

    def test_blocks_decay_by_the_traces_clock(self):
        self.record(planted("pairs", 3, 3))
        for decay, hits in (("100ms", 0), ("1min", 2)):
            tables = columns(self.replay(self.path, "--decay", decay).out)
            self.assertEqual(tables["device"]["hits"], (2, hits))

    def test_it_says_what_it_leaves_out(self):
        self.record([PROGRAMS / "churn", "1", "6000"], {"SIM_MEMORY_MIB": "1024"})
        self.path.write_bytes(self.path.read_bytes()[:-20])
        out = self.replay(self.path, "--free", "deferred").out
        for words in ("is cut", "several threads", "--free sync", "not made again"):
            self.assertIn(words, out)

    def test_a_block_of_another_layer_does_not_free_one_at_its_address(self):
        trace = traces.Trace().record(6, "PyTorch")
        device, vmm, inner = trace.pool(), trace.pool(7), trace.pools + 1
        trace.record(5, 64, 1, 0, 0, 80 << 30, 0, 0, 1)
        for address in (1 << 30, 2 << 30):
            trace.allocate(device, address, 4096)
            for pool in (vmm, inner):
                trace.allocate(pool, address, 4096, 0, 6).free(pool, address, 4096)
        out = self.replay(trace.end().save(self.folder() / "app.trace")).out
        self.assertEqual(list(columns(out)), ["device"])
        self.assert_has(columns(out)["device"], allocations=(2, 2), hits=(0, 0))
        self.assertRegex(out, r"cuMemCreate.* left out\.\n.*own pools are left out")

    def test_it_stops_where_the_trace_is_condensed(self):
        self.record(planted("pairs", 1000), {"CUPOOL_TRACE_LIMIT": "16K"})
        types = [record.type for record in Trace(self.path).records]
        in_full = types[: types.index("batch")].count("allocate")
        self.assertLess(in_full, types.count("allocate"))
        out = self.replay(self.path).out
        self.assertEqual(columns(out)["device"]["allocations"], (in_full, in_full))
        self.assertRegex(out, r"only the first [\d.]+ m?s .* half of CUPOOL_TRACE_LIMIT")
        self.assertNotIn("stopped at", out)

    def test_it_names_the_settings_that_differ(self):
        self.record(planted("pairs", 1), {"CUPOOL_SLACK": "2M"})
        run = self.replay(self.path, "--slack=2048k", env={"CUPOOL_CACHE_LIMT": "0"})
        self.assertIn("The settings are the recorded run's.", run.out)
        self.assertIn("the nearest is CUPOOL_CACHE_LIMIT", run.err)
        out = self.replay(self.path, "--slack=0", env={"CUPOOL_CACHE_LIMIT": "64M"}).out
        self.assertEqual(
            sorted(re.findall("^CUPOOL_.*", out, re.M)),
            ["CUPOOL_CACHE_LIMIT is 64M, and was auto.", "CUPOOL_SLACK is 0, and was 2M."],
        )

    def test_progress_is_shown_on_a_terminal(self):
        trace = traces.Trace()
        trace.data += trace.event(39).data[trace.boundaries[0] :] * 300_000
        ours, theirs = pty.openpty()
        self.replay(trace.end().save(self.folder() / "app.trace"), stderr=theirs)
        os.close(theirs)
        self.assertRegex(os.read(ours, 1000), rb"cupool: 87% of .*\r\x1b\[K\Z")
        os.close(ours)

    def test_a_reset_does_not_walk_the_blocks_of_other_contexts(self):
        """A walk at each would run into the harness's timeout."""
        trace = traces.Trace()
        lasting, passing = trace.pool(), trace.pool(context=2)
        for n in range(1, 200_001):
            trace.allocate(lasting, n << 21, 512)
        with trace.repeated(500_000):
            trace.allocate(passing, 1 << 50, 512).reset(2)
        table = columns(self.replay(trace.end().save(self.folder() / "app.trace")).out)["device"]
        self.assertEqual(table["allocations"][1], 700_000)

    def test_mutants_are_replayed_or_refused(self):
        path, statuses = self.folder() / "mutant", Counter()
        for seed in range(150):
            run = traces.cupool("replay", Mutant(seed).save(path), timeout=20)
            self.assertIn(run.status, (0, 20), f"seed {seed}: {run.err}")
            self.assertRegex(run.err, r"\A(cupool: .*\n)*\Z", f"seed {seed}")
            statuses[run.status] += 1
        self.assertGreater(min(statuses[0], statuses[20]), 20)

    def test_no_failed_malloc_changes_a_figure(self):
        trace = traces.Trace().record(2, "CUPOOL_CACHE_LIMIT", "4M")
        for context in (1, 2):
            for kind in (traces.DEVICE, traces.PINNED, traces.MANAGED):
                pool = trace.pool(kind, context=context)
                for size in (512, 8 * traces.MIB) * 2:
                    trace.allocate(pool, 1 << 30, size).allocate(pool, size << 32, size, 0, 3)
                    trace.free(pool, 1 << 30, size)
            trace.reset(context)
        runs = traces.with_each_malloc_failing("replay", trace.end().save(self.folder() / "a"))
        self.assertGreater(len(runs), 100)
        for run in runs:
            self.assertEqual(run.out, "")
            self.assertRegex(
                f"{run.status} {run.err}",
                r"\A(2 cupool: out of host|20 cupool: can't read .*: Cannot allocate) memory\n\Z",
            )

    def test_mistakes_are_refused(self):
        self.record(planted("pairs", 1))
        self.assertIn("is not a size", self.replay(self.path, "--slack", "2X", status=1).err)
        self.assertIn("one TRACE", self.replay(self.path, self.path, status=1).err)
        self.assertIn("one TRACE", self.replay(status=1).err)
        self.assertIn("not a cupool trace", self.replay(__file__, status=20).err)


if __name__ == "__main__":
    harness.main()
