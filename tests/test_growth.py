"""cupool report: the sites that keep growing, and --from and --to."""

import random

import harness
import traces
from traces import EXTERNAL, KIB, MIB, Trace, rows, section

LEAK, TEMPORARY, WEIGHTS = "0x1", "0x2", "0x3"


class Job(Trace):
    """Its sites are small numbers. As Python does, it frees everything at its end."""

    def __init__(self, **process):
        super().__init__(**process)
        self.tensors = self.inner_pool("PyTorch")
        self.sites = {hex(n): self.stack(n) for n in range(1, 9)}
        self.live, self.next = {}, 0

    def new(self, site, size):
        self.next += 1 << 32
        self.live[self.next] = size
        self.allocate(self.tensors, self.next, size, self.sites[site], EXTERNAL)
        return self.next

    def drop(self, *blocks):
        for block in blocks:
            self.free(self.tensors, block, self.live.pop(block))

    def work(self, layers=12, size=64 * MIB):
        self.drop(*[self.new(TEMPORARY, size) for _ in range(layers)])

    def shut_down(self):
        self.drop(*reversed(list(self.live)))
        return self.end()


class Growth(traces.TestCase):
    def growing(self, job):
        text = self.report(job.shut_down())
        return {row[-1]: row[1] for row in rows(text, "Growth")} if "Growth" in text else {}

    def test_it_leads_with_a_leak_that_the_shutdown_frees(self):
        job = Job()
        for _ in range(100):
            job.new(WEIGHTS, 100 * MIB)
        for _ in range(40):
            job.work()
            job.new(LEAK, 32 * MIB)
            job.mark("step").new("0x4", KIB)
        text = self.report(job.shut_down())
        self.assertTrue(text.split("\n\n")[1].startswith("Growth"), text)
        # A step has 27 events, of a millisecond each.
        self.assertEqual(
            section(text, "Growth"),
            [
                ["memory", "grew by", "per step", "per second", "from", "until", "site"],
                ["PyTorch 0", "1.3 GiB", "32.0 MiB", "1.2 GiB", "125.0 ms", "the end", LEAK],
                ["PyTorch 0", "40.0 KiB", "1.0 KiB", "37.0 KiB", "127.0 ms", "the end", "0x4"],
            ],
        )

    def test_what_the_same_line_frees_again_is_not_counted(self):
        for order in ("tk", "kt", "ttkt"):
            job = Job()
            for _ in range(20):
                blocks = [job.new(LEAK, MIB if each == "k" else 90 * MIB) for each in order]
                job.drop(*(block for block, each in zip(blocks, order, strict=True) if each == "t"))
            self.assertEqual(self.growing(job), {LEAK: "20.0 MiB"}, order)

    def test_frees_that_come_in_batches_hide_none_of_it(self):
        """Numba frees 11 blocks at once, so a job's first steps free nothing."""
        for batch in (11, 2, 5, 16, 29):
            job, pending = Job(), []
            for _ in range(30):
                pending.append(job.new(TEMPORARY, 32 * MIB))
                if len(pending) == batch:
                    job.drop(*pending)
                    pending.clear()
                job.new(LEAK, 32 * MIB)
            self.assertEqual(self.growing(job)[LEAK], "960.0 MiB", batch)

    def test_steps_of_uneven_work_hide_none_of_it(self):
        for seed in range(60):
            dice, job = random.Random(seed), Job()
            light, heavy = dice.randint(0, 3), dice.randint(4, 12)
            change = dice.randint(1, 12)
            for step in range(30):
                is_heavy = (step < change, step >= change, dice.random() < 0.5)[seed % 3]
                job.work(heavy if is_heavy else light)
                job.new(LEAK, 32 * MIB)
            self.assertEqual(self.growing(job), {LEAK: "960.0 MiB"}, seed)

    def test_a_line_that_keeps_blocks_of_several_sizes_counts_in_full(self):
        for seed in range(40):
            dice, job = random.Random(seed), Job()
            cuts = sorted(dice.sample(range(1, 32 << 10), dice.randint(1, 7)))
            for step in range(30):
                for start, end in zip([0, *cuts], [*cuts, 32 << 10], strict=True):
                    job.new(LEAK, (end - start) * KIB)
                job.work(12 if step == 0 else 2)
            self.assertEqual(self.growing(job), {LEAK: "960.0 MiB"}, seed)

    def test_a_small_leak_shows_under_large_blocks_of_changing_sizes(self):
        dice, job = random.Random(1), Job()
        job.drop(job.new(LEAK, 5000 * MIB))
        for _ in range(3000):
            job.drop(job.new(LEAK, dice.randint(1, 900) * MIB))
            job.new(LEAK, KIB)
        # It is 2.9 MiB, but the last steps can't be told from the large blocks.
        self.assertIn(self.growing(job)[LEAK], ("2.8 MiB", "2.9 MiB"))

    def test_a_leak_that_begins_late_is_found(self):
        job = Job()
        job.new(LEAK, 500 * MIB)
        for step in range(100):
            job.work()
            job.drop(job.new(LEAK, MIB)) if step < 80 else job.new(LEAK, MIB)
        self.assertEqual(self.growing(job), {LEAK: "20.0 MiB"})

    def test_a_leak_that_has_stopped_says_when_and_comes_after_one_that_has_not(self):
        job = Job()
        for step in range(100):
            job.work()
            job.new("0x4", KIB)
            if step < 50:
                job.new(LEAK, MIB)
        lines = rows(self.report(job.shut_down()), "Growth")
        self.assertEqual([line[-2:] for line in lines], [["the end", "0x4"], ["1.30 s", LEAK]])

    def test_a_leak_is_found_though_a_burst_of_allocations_follows(self):
        job = Job()
        for _ in range(20):
            job.work(layers=1)
            job.new(LEAK, MIB)
        job.step = 100
        for _ in range(500):
            job.work(layers=1)
        self.assertEqual(self.growing(job), {LEAK: "20.0 MiB"})

    def test_loading_is_no_growth_though_only_a_few_steps_follow(self):
        job = Job()
        for _ in range(200):
            job.new(WEIGHTS, MIB)
        job.step *= 20
        for _ in range(20):
            job.work(layers=1)
        self.assertEqual(self.growing(job), {})

    def test_a_python_job_with_none_is_told_how_to_look_further(self):
        trace = Trace()
        trace.allocate(trace.pool(), 1, MIB, trace.python_stack("main", "/job.py", 3))
        self.assertIn("--from and --to", section(self.report(trace.end()), "Growth")[0][0])

    def test_the_one_rank_that_leaks_is_shown_among_many(self):
        ranks = [Job(rank=rank) for rank in range(10)]
        for rank, job in enumerate(ranks):
            job.new(WEIGHTS, 1000 * MIB if rank < 3 else MIB)
            for _ in range(20 if rank == 5 else 0):
                job.new(LEAK, MIB)
        self.assertIn("rank 5: Growth", self.report(*(job.shut_down() for job in ranks)))

    def test_a_line_that_is_reached_in_several_ways_is_one_site(self):
        job = Job().module("/gone/app")
        for step in range(20):
            job.sites[LEAK] = job.stack(traces.BIAS + 1, 0x100 + step)
            job.new(LEAK, MIB)
        self.assertEqual(list(self.growing(job).values()), ["20.0 MiB"])

    def test_weights_activations_and_a_full_queue_are_no_growth(self):
        for steps in (2, 3, 5, 9, 50):
            job, queue = Job(), []
            for _ in range(30):
                job.new(WEIGHTS, MIB)
            for _ in range(steps):
                job.work(layers=48)
                queue += [job.new(LEAK, MIB) for _ in range(8)]
                job.drop(*queue[:-8])
                del queue[:-8]
                for _ in range(20):
                    job.drop(job.new("0x4", KIB))
            self.assertEqual(self.growing(job), {}, steps)

    def test_the_last_step_of_a_short_job_is_no_growth(self):
        job = Job()
        for _ in range(3):
            job.work(layers=48)
        self.assertEqual(self.growing(job), {})

    def test_a_level_that_varies_at_random_is_no_growth(self):
        for seed in range(15):
            dice, job = random.Random(seed), Job()
            blocks = {site: [job.new(site, MIB) for _ in range(5)] for site in job.sites}
            for _ in range(2000):
                site, index = dice.choice(list(blocks)), dice.randrange(5)
                job.drop(blocks[site][index])
                blocks[site][index] = job.new(site, dice.randrange(1, MIB))
            self.assertEqual(self.growing(job), {}, seed)


class HelpedJob(Job):
    """All its allocations go through one helper, so its sites are only that helper's callers."""

    def new(self, site, size):
        if site not in self.sites:
            self.sites[site] = self.python_stack("new", "/job.py", 1, [(site, "/job.py", 2)])
        return super().new(site, size)

    def work(self, layers=1, size=8 * MIB):
        self.drop(*[self.new("work", size) for _ in range(layers)])

    def load(self, blocks, size):
        for _ in range(blocks):
            self.new("load", size)

    def steps(self, count, layers=1, size=KIB, caller="log"):
        for _ in range(count):
            self.work(layers)
            self.new(caller, size)
            self.mark("step")


class Helper(traces.TestCase):
    def growth(self, job):
        """The table's one row by its columns, and the helper's caller in the stack under it."""
        columns, row, _, (caller,) = section(self.report(job.shut_down(), "--stacks"), "Growth")
        return dict(zip(columns, row, strict=True)) | {"caller": caller.split()[1]}

    def assert_growth(self, job, grew_by, each_step, caller="log"):
        row = self.growth(job)
        self.assertEqual(
            (row["grew by"], row["per step"], row["caller"]), (grew_by, each_step, caller)
        )
        return row

    def test_what_is_loaded_at_the_start_is_no_part_of_the_leak(self):
        job = HelpedJob()
        job.load(16, 64 * MIB)
        job.steps(100)
        row = self.assert_growth(job, "100.0 KiB", "1.0 KiB")
        # A step has 4 events, of a millisecond each.
        self.assertEqual((row["per second"], row["from"]), ("250.0 KiB", "19.0 ms"))

    def test_nor_is_a_load_of_any_other_shape(self):
        for blocks, size, layers in (
            (1, 900 * MIB, 1),
            (20, 64 * MIB, 0),
            (90, 4 * KIB, 1),
            (30, 4 * KIB, 1),
        ):
            with self.subTest(blocks=blocks, size=size):
                job = HelpedJob()
                job.load(blocks, size)
                job.steps(30, layers)
                self.assert_growth(job, "30.0 KiB", "1.0 KiB")

    def test_nor_is_a_burst_in_the_middle_or_at_the_end(self):
        for blocks, before in ((1, 1), (1, 50), (8, 50), (1, 90), (1, 100), (4, 100)):
            with self.subTest(blocks=blocks, before=before):
                job = HelpedJob()
                job.load(4, 64 * MIB)
                job.steps(before)
                job.load(blocks, 64 * MIB)
                job.steps(100 - before)
                row = self.growth(job)
                self.assertEqual((row["per step"], row["caller"]), ("1.0 KiB", "log"))
                # The leak is taken to go on under a burst, where two allocations make a step.
                grew_by = float(row["grew by"].removesuffix(" KiB"))
                self.assertAlmostEqual(grew_by, 100, delta=max(1.5, blocks / 2))

    def test_a_leak_with_a_new_stack_each_time_is_found(self):
        job = HelpedJob()
        job.load(16, 64 * MIB)
        for step in range(100):
            job.steps(1, caller=f"depth{step}")
            job.load(step == 50, 2 * KIB)
        row = self.growth(job)
        self.assertEqual((row["grew by"], row["per step"]), ("102.0 KiB", "1.0 KiB"))
        self.assertRegex(row["caller"], "^depth")

    def test_the_stack_is_the_one_that_adds_most_and_not_one_that_holds_more(self):
        dice, job = random.Random(1), HelpedJob()
        state = job.new("state", 64 * MIB)
        for _ in range(50):
            layers = [job.new("work", dice.randint(1, 90) * MIB) for _ in range(200)]
            job.new("count", KIB), job.new("count", KIB), job.new("log", MIB)
            layers += [job.new("work", MIB) for _ in range(200)]
            old, state = state, job.new("state", 64 * MIB)
            job.drop(old, *layers)
        self.assertEqual(self.growth(job)["caller"], "log")

    def test_large_blocks_that_keep_coming_are_no_bursts(self):
        job = HelpedJob()
        for _ in range(10):
            job.steps(9)
            job.steps(1, size=10 * MIB, caller="save")
        job.work()
        row = self.growth(job)
        self.assertEqual((row["grew by"], row["caller"]), ("100.1 MiB", "save"))

    def test_nor_is_a_faster_leak_that_lasts_or_is_still_going_on(self):
        for before, during in ((30, 30), (85, 15)):
            job = HelpedJob()
            job.steps(before)
            job.steps(during, size=10 * MIB, caller="save")
            job.steps(100 - before - during)
            row = self.growth(job)
            self.assertEqual((row["grew by"], row["caller"]), (f"{during * 10}.1 MiB", "save"))

    def test_a_long_steep_start_has_a_row_of_its_own(self):
        job = HelpedJob()
        job.steps(40, size=10 * MIB, caller="save")
        job.steps(60)
        lines = rows(self.report(job.shut_down(), "--stacks"), "Growth")
        self.assertEqual(
            [(row[1], row[2], row[5], stack[0]) for row, stack in (lines[:3:2], lines[3::2])],
            [
                ("60.0 KiB", "1.0 KiB", "the end", "> log at /job.py:2"),
                ("400.0 MiB", "10.0 MiB", "163.0 ms", "> save at /job.py:2"),
            ],
        )

    def test_a_leak_that_gets_faster_counts_in_full(self):
        job = HelpedJob()
        for step in range(20):
            job.steps(1, size=KIB << step)
        job.work()
        self.assertEqual(self.growth(job)["grew by"], "1024.0 MiB")


class Interval(traces.TestCase):
    def setUp(self):
        job = Job()
        job.new(WEIGHTS, 100 * MIB)
        for _ in range(10):
            job.work(layers=1)
            job.new(LEAK, MIB)
            job.mark("a step")
        self.trace = self.saved(job.shut_down())

    def kept(self, *words):
        text = self.report(self.trace, *words)
        self.assertTrue(text.split("\n\n")[1].startswith("Allocated from"), text)
        return {row[-1]: row[1] for row in rows(text, "Allocated from")}

    def test_between_marks(self):
        self.assertEqual(self.kept("--from", "a step:2", "--to", "a step:5"), {LEAK: "3.0 MiB"})
        self.assertEqual(self.kept("--to", "a step"), {WEIGHTS: "100.0 MiB", LEAK: "1.0 MiB"})

    def test_between_times_however_they_are_typed(self):
        for start, end in (("5.5ms", "10.5ms"), (" 0.0055 ", "10.5 MS\r")):
            self.assertEqual(
                self.kept("--from", start, "--to", end), {TEMPORARY: "64.0 MiB", LEAK: "1.0 MiB"}
            )

    def test_it_ends_before_the_shutdown(self):
        for end in ([], ["--to", "1h"]):
            self.assertEqual(self.kept("--from", "a step:6", *end), {LEAK: "4.0 MiB"})

    def test_the_other_tables_stay_whole(self):
        parts = self.report(self.trace, "--from", "a step:6").split("\n\n")
        self.assertEqual(parts[:1] + parts[2:], self.report(self.trace).split("\n\n"))

    def test_mistakes(self):
        for words, message in (
            (["--from", "a step:11"], "ends after mark a step:10, before a step:11"),
            (["--to", "10 parsecs"], 'has no mark "10 parsecs", and that is no time'),
            (["--from", "a step:0"], "marks count from 1"),
            (["--from", "2s"], "ends after 53.0 ms, before --from 2s"),
            (["--from", "a step:5", "--to", "a step:2"], "--to a step:2 comes before --from"),
        ):
            self.assert_refused([self.trace, *words], message, status=1)


if __name__ == "__main__":
    harness.main()
