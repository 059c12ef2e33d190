"""cupool replay, against the runs that it replays."""

import re

import harness
from harness import BUILD, DRIVER, PROGRAMS, planted
from recorded import Trace

STEADY = {"CUPOOL_DECAY": "never", "SIM_MEMORY_MIB": "2048"}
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

    def test_mistakes_are_refused(self):
        self.record(planted("pairs", 1))
        self.assertIn("is not a size", self.replay(self.path, "--slack", "2X", status=1).err)
        self.assertIn("one TRACE", self.replay(self.path, self.path, status=1).err)
        self.assertIn("one TRACE", self.replay(status=1).err)
        self.assertIn("not a cupool trace", self.replay(__file__, status=20).err)


if __name__ == "__main__":
    harness.main()
