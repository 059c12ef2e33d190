"""The page of `cupool report --html`, in Chromium."""

import os
import shutil
import sys
import tempfile
from collections import Counter

import harness
import page_model
import test_sites
import traces
from browser import Browser
from traces import BIAS, EXTERNAL, KIB, MIB, PINNED, Trace, everything, rows

CHART = "page.explorer.plot.chart"
SEARCH, FROM, TO = "nav input", "input[name=from]", "input[name=to]"
PEAK, KEPT, ALLOCATED = (f".views button:nth-child({n})" for n in (1, 2, 3))
PACKAGES = "/env/lib/python3.12/site-packages"

LEAKY_JOB = """\
import ctypes

cuda, cupool = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
context = ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)


class Tensor:
    def __init__(self, mib):
        self.address = ctypes.c_uint64()
        cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(mib << 20))

    def __del__(self, free=cuda.cuMemFree_v2):
        free(self.address)
"""
TRAINING = """\
from tensors import Tensor, cupool

weights, losses = Tensor(200), []
for step in range(40):
    cupool.cupool_trace_mark(b"step")
    activations = [Tensor(16) for _ in range(4)]
    losses.append(Tensor(1))  # never let go
    del activations
"""


def steps(count=10, **process):
    """Steps of 3 ms. Each leaks 1 MiB, and step n has n MiB more for a moment."""
    trace = Trace(**process)
    pool = trace.pool()
    weights, scratch, log = (
        trace.python_stack(name, f"/job/{file}.py", line, [(caller, "/job/main.py", line)])
        for name, file, line, caller in (
            ("load", "model", 3, "set_up"),
            ("forward", "model", 37, "train"),
            ("log", "metrics", 5, "train"),
        )
    )
    trace.charge(600 * MIB).allocate(pool, 1 << 40, 50 * MIB, weights)
    for n in range(1, count + 1):
        trace.step = 0
        trace.mark("step").step = 1_000_000
        trace.allocate(pool, 1, n * MIB, scratch).free(pool, 1, n * MIB)
        trace.allocate(pool, n << 30, MIB, log)
    return trace.end()


class Case(traces.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        cls.addClassCleanup(folder.cleanup)
        cls.browser = Browser(folder.name)
        cls.addClassCleanup(cls.browser.close)

    def open(self, *inputs, **options):
        self.path = self.folder() / "page.html"
        text = self.report(*inputs, "--html", self.path)
        self.browser.open(self.path, **options)
        return text

    def tearDown(self):
        problems = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        self.assertEqual(self.browser.seen(*problems), [])
        requests = [
            each["request"]["url"] for each in self.browser.seen("Network.requestWillBeSent")
        ]
        self.assertEqual(requests, [self.path.as_uri()])

    def each(self, selector, expression):
        found = f"[...document.querySelectorAll({selector!r})]"
        return self.browser.evaluate(f"{found}.map(each => {expression})")

    def text(self, selector):
        return "\n".join(self.browser.texts(selector))

    def boxes(self):
        return dict(self.each(".flame button", "[each.ariaLabel, parseFloat(each.style.width)]"))

    def figures(self):
        return self.browser.texts(".views b")

    def bounds(self):
        return self.each(".range input", "each.value")

    def sites(self):
        """The rows under the flame graph that have a figure in the chosen view."""
        cells = (
            "[...each.querySelectorAll('.sorted:not(.net), .site > details > summary .location')]"
        )
        found = self.each(".explorer tr:has(td.site)", f"{cells}.map(cell => cell.textContent)")
        return [row for row in found if row[0] != "-"]

    def areas(self):
        """The highest figure of each, from the bottom up."""
        return self.browser.evaluate(
            f"{CHART}.data.datasets.filter(set => set.fill)"
            ".map(set => [set.label, most(set.data, point => point.own)])"
        )

    def drag(self, start, end):
        """Between two times, in milliseconds."""
        pixel = f"{CHART}.scales.x.getPixelForValue"
        pixels = self.browser.evaluate(f"[{pixel}({start}e6), {pixel}({end}e6)]")
        self.browser.drag(".plot.main", *pixels)


class Layout(Case):
    def test_figures_and_tables_are_those_of_the_text(self):
        text = self.open(everything())
        self.assertEqual(self.figures(), ["4.0 MiB", "3.0 MiB", "4 blocks"])
        self.browser.click(".table > details > summary")
        cells = "|".join(self.browser.texts(".whole td:not(.site, .opened)"))
        for title in ("Summary", "Failed", "At the peak of device", "Leaks", "Churn"):
            self.assertIn("|".join(rows(text, title)[0][:-1]), cells)
        self.assertIn("Write past the end", self.browser.texts("h2")[0])
        self.assertIn("Permission is hereby granted", self.text("footer"))

    def test_the_chart_is_stacked_by_site_under_nvmls_line(self):
        for scheme in ("light", "dark"):
            self.open(steps(), scheme=scheme)
            expected = [["log metrics.py:5", 10 * MIB], ["load model.py:3", 50 * MIB]]
            self.assertEqual(self.areas(), [*expected, ["forward model.py:37", 10 * MIB]])
            tops = f"{CHART}.data.datasets.map(set => [set.label, most(set.data, p => p.y)])"
            tops = dict(self.browser.evaluate(tops))
            self.assertEqual((tops["NVML"], tops["forward model.py:37"]), (600 * MIB, 69 * MIB))
            self.assertEqual(self.browser.evaluate(f"{CHART}.marks.length"), 10)
            painted, wanted = self.browser.evaluate(f"""(({{ctx, scales: {{x, y}}, data}}) => [
                [...ctx.getImageData(x.getPixelForValue(15.5e6), y.getPixelForValue({30 * MIB}), 1, 1).data],
                data.datasets.find(set => set.label.startsWith("load")).backgroundColor])({CHART})""")
            self.assertEqual("#" + bytes(painted[:3]).hex(), wanted)

    def test_a_line_can_be_hidden(self):
        self.open(steps())
        self.browser.click(".legend [aria-pressed]")
        self.assertLess(self.browser.evaluate(f"{CHART}.scales.y.max"), 80 * MIB)

    def test_small_kinds_get_a_chart_only_when_they_are_chosen(self):
        trace = Trace()
        trace.allocate(trace.pool(PINNED), 1, 8).allocate(trace.pool(), 2, 9 * MIB)
        self.open(trace.end())
        self.assertEqual(len(self.browser.texts(".plot:not(.overview)")), 1)
        self.assertEqual(self.browser.texts(".chooser button"), ["device 0 9.0 MiB", "pinned 8 B"])
        self.assertEqual(self.areas(), [["an unknown site", 9 * MIB]])
        self.browser.click(".chooser button:last-child")
        self.assertEqual(self.areas(), [["an unknown site", 8]])

    def test_a_pools_tensors_are_not_added_to_the_drivers_blocks(self):
        self.open(traces.python_job())
        self.assertEqual(self.areas(), [["train train.py:12", 7 * MIB]])
        self.browser.click(".chooser button:last-child")
        self.assertEqual(self.sites(), [["20.0 MiB", "1", "PyTorch's pool"]])

    def test_the_flame_graph_has_the_programs_lines_and_what_they_called(self):
        dispatch = ("_call_impl", f"{PACKAGES}/torch/nn/module.py", 9)
        callers = [dispatch, ("attend", f"{PACKAGES}/models/gpt.py", 40)]
        callers += [("train", "/job/train.py", 12), dispatch, ("main", "/job/train.py", 30)]
        trace = Trace()
        stack = trace.python_stack("forward", f"{PACKAGES}/torch/nn/linear.py", 125, callers)
        self.open(trace.allocate(trace.pool(), 1, 1, stack).end())
        self.assertEqual(list(self.boxes()), ["device 0", "main", "train", "attend", "forward"])
        roles = self.browser.evaluate("page.explorer.history.labels.slice(1).map(l => l.role)")
        self.assertEqual(roles, ["program", "site", "library", "library"])

    def test_the_flame_graph_zooms(self):
        self.open(everything())
        self.assertEqual(self.boxes()["app+0x10,0x20"], 75)
        self.browser.click(".flame button[aria-label='app+0x30']")
        self.assertEqual(self.boxes()["app+0x30"], 100)
        self.assertNotIn("app+0x10,0x20", self.boxes())

    def test_hostile_names_stay_text(self):
        name = "vector<T> </script><img src=x> <!--<script> &amp; \u2028 \" ' @page_style@"
        trace = Trace(command=name.encode() + b"\xff", host=name).record(2, name, name)
        trace.module("/gone/" + name.replace("/", ""))
        self.open(trace.mark(name).allocate(trace.pool(), 1, 1, trace.stack(BIAS + 1)))
        self.assertEqual(self.browser.texts("h1"), [name + r"\xff"])
        self.assertEqual(list(self.boxes())[-1], name.replace("/", "") + "+0x1")
        self.drag(1.5, 1.5)
        self.assertEqual(self.bounds()[0], name + ":1")
        self.assertEqual(self.browser.texts("img, main script"), [])
        self.assertIn("is cut short", self.text(".warning"))

    def test_a_python_job_leads_with_its_holders_and_its_names_stay_text(self):
        name = "<img src=x></script>"
        self.open(traces.python_job(pool_name=name, step=name, file=f"/job/{name}.py"))
        titles = [title.split()[0] for title in self.browser.texts("h2")]
        self.assertEqual(titles[:2], ["Out", "Growth:"])
        self.assertIn(f"per {name}", self.browser.texts("th"))
        self.assertIn(f"{name} 0", self.browser.texts("td"))
        self.assertIn("JAX has a pool", self.text(".warning"))
        self.assertEqual(self.browser.texts("img, main script"), [])

    def test_ranks_share_a_clock_and_fit_a_phone(self):
        self.open(everything(rank=0, start=0), everything(rank=1, start=10**9), width=360)
        starts = "page.all.plot.chart.data.datasets.map(set => [set.label, set.data[0].x])"
        expected = [["rank 0, device 0", 0], ["rank 1, device 0", 10**9]]
        self.assertEqual(self.browser.evaluate(starts), expected)
        self.browser.click("nav .choices :last-child")
        self.assertIn("pid 42, rank 1 on node7", self.text("main"))
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360)

    def test_of_many_ranks_the_highest_are_named(self):
        ranks = [Trace(rank=rank).record(2, "CUPOOL_CHECK", "on") for rank in range(64)]
        self.open(*(each.allocate(each.pool(), 1, 1 + n).end() for n, each in enumerate(ranks)))
        named = [f"rank {rank}, device 0" for rank in range(63, 55, -1)]
        self.assertEqual(self.browser.texts(".all + .legend > *"), [*named, "56 with lower peaks"])
        self.assertIn("64 processes, started 2001-09-09 01:46:40 UTC", self.text("main"))
        self.assertIn("no findings", self.text("main"))

    def test_a_trace_with_no_allocation(self):
        self.open(Trace().end())
        self.browser.enter(SEARCH, "anything")
        self.assertIn("No allocation was traced.", self.text("main"))


class Selecting(Case):
    def test_a_drag_updates_the_flame_graph_and_the_table_and_a_button_resets(self):
        self.open(steps())
        whole = self.figures(), self.boxes(), self.sites()
        self.assertEqual(whole[0], ["69.0 MiB", "60.0 MiB", "21 blocks"])
        self.drag(14, 5)
        self.assertEqual(self.bounds(), ["step:2", "step:5"])
        self.assertEqual(self.figures(), ["57.0 MiB", "3.0 MiB", "6 blocks"])
        expected = [["50.0 MiB", "1", "model.py:3"], ["4.0 MiB", "1", "model.py:37"]]
        self.assertEqual(self.sites(), [*expected, ["3.0 MiB", "3", "metrics.py:5"]])
        self.assertAlmostEqual(self.boxes()["forward"], 100 * 4 / 57, places=3)
        self.assertEqual(self.browser.evaluate(f"{CHART}.scales.x.max"), 14e6)

        self.browser.click(KEPT)
        self.assertEqual(self.sites(), [["3.0 MiB", "3", "metrics.py:5"]])
        self.assertEqual(self.boxes(), {"device 0": 100, "train": 100, "log": 100})
        self.browser.click(ALLOCATED)
        self.assertEqual(self.boxes()["forward"], 50)
        self.browser.click(PEAK)
        self.browser.click(".reset")
        self.assertEqual((self.figures(), self.boxes(), self.sites()), whole)

    def test_a_leak_comes_before_larger_blocks_that_are_only_replaced(self):
        trace = Trace()
        pool = trace.pool()
        gradient, leak, cache = (trace.python_stack("f", "/job/a.py", n) for n in (1, 2, 3))
        trace.allocate(pool, 1, 90 * MIB, gradient).allocate(pool, 2, 2 * MIB, cache)
        for n in range(1, 7):
            trace.mark("step").free(pool, 1, 90 * MIB)
            if n == 2:
                trace.free(pool, 2, 2 * MIB)
            trace.allocate(pool, 1, 90 * MIB, gradient).allocate(pool, n << 30, MIB, leak)
        self.open(trace.end())
        self.browser.enter(FROM, "step:2")
        self.browser.enter(TO, "step:5")
        self.browser.click(KEPT)
        self.assertEqual(self.sites(), [["3.0 MiB", "3", "a.py:2"], ["90.0 MiB", "1", "a.py:1"]])
        self.assertEqual(self.browser.texts("td.net"), ["+3.0 MiB", "0", "\u22122.0 MiB"])

    def test_a_click_selects_a_step_and_arrows_move_it(self):
        self.open(steps())
        self.drag(9, 9)
        self.assertEqual(self.bounds(), ["step:3", "step:4"])
        self.browser.click("[aria-label=later]")
        self.assertEqual((self.bounds(), self.figures()[0]), (["step:4", "step:5"], "57.0 MiB"))
        self.browser.click(".plot.main", clicks=2)
        self.assertEqual(self.bounds(), ["start", "end"])

    def test_bounds_can_be_typed(self):
        self.open(steps())
        for typed, shown in (
            (" 6 MS ", "6 ms"),
            ("0.0060001", "6 ms"),
            ("step", "step:1"),
            ("step:4", "step:4"),
        ):
            self.browser.enter(FROM, typed)
            self.assertEqual((self.bounds(), self.text(".problem")), ([shown, "end"], ""))
        for typed, problem in (("step:99", "nearest is step:10"), ("x", "neither"), ("1h", "That")):
            self.browser.enter(FROM, typed)
            self.assertEqual(self.bounds(), ["step:4", "end"])
            self.assertIn(problem, self.text(".problem"))
        self.browser.enter(TO, "step:2")
        self.assertEqual(self.bounds(), ["start", "step:2"])

    def test_the_range_and_the_view_stay_for_each_process_that_has_the_range(self):
        def choose(rank):
            self.browser.click(f"nav .choices :nth-child({rank + 1})")
            return self.bounds()

        late = steps(12, rank=1, start=10**18 + 10**9)
        self.open(steps(rank=0), late, steps(3, rank=2), Trace(rank=3).end())
        self.assertEqual((choose(2), choose(0)), (["start", "end"],) * 2)
        self.browser.click(KEPT)
        for bounds in (["step:5", "step:8"], ["14 ms", "23 ms"], ["step:5", "end"]):
            with self.subTest(bounds):
                self.browser.enter(FROM, bounds[0])
                self.browser.enter(TO, bounds[1])
                self.assertEqual(choose(1), bounds)
                self.assertEqual([row[2] for row in self.sites()], ["metrics.py:5"])
                self.assertEqual(choose(2), ["start", "end"])
                self.assertIn("no range from " + " to ".join(bounds), self.text(".problem"))
                self.assertEqual((choose(3), choose(0), self.text(".problem")), ([], bounds, ""))
        self.browser.click(".reset")
        self.assertEqual(choose(1), ["start", "end"])

    def test_a_search_keeps_the_stacks_that_have_a_function_or_a_file(self):
        self.open(steps())
        self.browser.press("/")
        for letter in "TRAIN":
            self.browser.press(letter)
        self.assertEqual(self.figures()[0], "19.0 MiB of 69.0 MiB")
        self.assertEqual([row[2] for row in self.sites()], ["model.py:37", "metrics.py:5"])
        self.assertEqual(self.each(".flame .found", "each.ariaLabel"), ["train"] * 2)
        self.assertEqual(len(self.areas()), 2)
        self.assertIn("The search hides 1 row.", self.text(".whole"))
        self.browser.enter(SEARCH, "model.py:3")
        self.assertEqual(self.browser.texts(".explorer mark .location"), ["model.py:3"])
        self.browser.enter(SEARCH, "(.*")
        self.assertEqual((self.sites(), self.boxes()), ([], {}))
        self.assertIn("No stack here matches", self.text(".remarks"))

    def test_a_long_trace_is_thinned_and_keeps_its_peak(self):
        trace = Trace()
        pool, start = trace.pool(), len(trace.data)
        pairs = trace.allocate(pool, 1, KIB).free(pool, 1, KIB).data[start:] * 20_000
        trace.data += pairs
        trace.allocate(pool, 1, MIB).free(pool, 1, MIB).data += pairs
        self.open(trace.end())
        self.assertEqual(self.areas(), [["an unknown site", MIB]])
        self.assertIn("a multiple of 64 ms", self.text(".resolution"))

    def test_a_condensed_trace_counts_its_churn_and_says_what_it_lacks(self):
        self.open(traces.python_job())
        self.assertEqual(self.figures(), ["7.0 MiB", "6.0 MiB", "9 blocks"])
        self.assertIn("live bytes reached 9.0 MiB", self.text(".remarks"))
        self.browser.enter(TO, "step:7")
        self.assertEqual(self.text(".remarks"), "")

    def test_a_leaking_python_job_leads_to_its_line(self):
        folder = self.folder()
        (packages := folder / "lib/site-packages").mkdir(parents=True)
        (packages / "tensors.py").write_text(LEAKY_JOB)
        (job := folder / "train.py").write_text(TRAINING)
        trace = folder / "job.trace"
        env = {"CUPOOL_TRACE": str(trace), "CUPOOL_STATS": "off", "PYTHONPATH": str(packages)}
        run = harness.run([sys.executable, job], env=env)
        self.assertEqual((run.status, run.err), (0, ""))
        self.open(trace, height=720)
        line = TRAINING.splitlines()[6]
        self.assertEqual(self.browser.texts(".here code"), [line])
        self.assertLess(self.each(".here", "each.getBoundingClientRect().bottom")[0], 720)
        self.browser.click(".rise")
        ((size, blocks, site),) = self.sites()
        self.assertEqual((size, site), (f"{blocks}.0 MiB", "train.py:7"))
        self.assertEqual(self.browser.texts(".explorer .here code"), [line])


class Exactness(Case):
    def ranges(self, dice, count):
        """Selects random ranges of random memories, and yields what the page has for each."""
        for _ in range(count):
            yield self.browser.evaluate(f"""(({{explorer}}, [a, b, c], pull) => {{
                const {{history, range, process: {{memories}}}} = explorer;
                explorer.memory = memories[Math.floor(c * memories.length)];
                range.set(...range.snap(a * history.end.time, b * history.end.time, pull));
                const bounds = [range.from, range.to], rows = explorer.siteRows();
                return {{
                    memory: explorer.memory.name, names: bounds.map(each => range.nameOf(each)),
                    bounds: bounds.map(each => each === history.start || each === history.end ||
                                               each.mark ? range.nameOf(each) : each.time),
                    partial: rows.filter(row => row.isPartial).map(row => row.site.location),
                    net: Object.fromEntries(rows.filter(row => row.net)
                                                .map(row => [row.site.location, row.net])),
                    top: most(explorer.areas.at(-1)?.data ?? [], point => point.y),
                    views: Object.fromEntries(VIEWS.map(({{key}}) => [key, Object.fromEntries(
                        rows.filter(row => row[key].blocks)
                            .map(row => [row.site.location, [row[key].bytes, row[key].blocks]]))]))}};
            }})(page, {self.fractions(dice)}, {dice.choice([0, 10**7])})""")

    def fractions(self, dice):
        start = dice.uniform(-0.1, 0.99)
        return [start, max(start, 0) + dice.choice([0.001, 0.02, 0.3, 1]), dice.random()]

    def net_change(self, job, shown):
        net = Counter()
        for sign, bound in zip((-1, 1), shown["bounds"], strict=True):
            for site, (size, _) in job.account(shown["memory"], "start", bound)["kept"].items():
                net[site] += sign * size
        return {site: size for site, size in net.items() if size}

    def test_any_range_is_as_a_plain_account_has_it(self):
        many_names = tuple(f"batch {n}" for n in range(9000))
        jobs = [(60, {}), (900, {}), (9000, {"marks": ()}), (25000, {})]
        for seed, (events, options) in enumerate([*jobs, (25000, {"marks": many_names})]):
            job = page_model.Job(seed, events, **options)
            self.open(job.trace)
            self.assertEqual("that the page keeps" in self.text(".resolution"), events > 9000)
            for shown in self.ranges(job.dice, 14):
                with self.subTest(seed=seed, memory=shown["memory"], bounds=shown["bounds"]):
                    account = job.account(shown["memory"], *shown["bounds"])
                    self.assertEqual(shown["views"], account)
                    self.assertEqual(shown["net"], self.net_change(job, shown))
                    self.assertEqual(shown["top"], sum(n for n, _ in account["peak"].values()))

    def test_what_a_range_left_behind_is_what_from_and_to_give(self):
        job = page_model.Job(7, 6000)
        trace = self.saved(job.trace)
        text = self.open(trace, "--top", "99")
        self.browser.evaluate("page.explorer.rowLimit = 99")
        for n, memory in enumerate(("PyTorch 0", "device 0", "pinned"), 1):
            self.browser.click(f".chooser button:nth-child({n})")
            table = rows(text, f"At the peak of {memory}")
            expected = [[size, blocks, site.split("/")[-1]] for size, _, blocks, site in table]
            self.assertCountEqual(self.sites(), expected)

        self.browser.click(KEPT)
        compared = 0
        for shown in self.ranges(job.dice, 20):
            start, end = shown["names"]
            if end == "end":
                continue
            text = self.report(
                trace, "--top=99", "--from", start.replace("start", "0"), "--to", end
            )
            table = [row for row in rows(text, "Allocated from") if row[0] == shown["memory"]]
            expected = [[size, blocks, site.split("/")[-1]] for _, size, blocks, site in table]
            own = [row for row in self.sites() if row[2] != page_model.POOLS_SITE]
            self.assertCountEqual(own, expected, shown["names"])
            compared += len(expected)
        self.assertGreater(compared, 20)

    def test_with_too_many_stacks_a_figure_is_exact_or_marked(self):
        # Other processes take the room that a far larger trace would need.
        others = [Trace(rank=rank).end() for rank in range(1, 64)]
        job = page_model.Job(8, 12000, sites=300, callers=20)
        self.open(job.trace, *others)
        self.assertLess(self.path.stat().st_size, 10**6)
        exact = partial = 0
        for shown in self.ranges(job.dice, 20):
            account = job.account(shown["memory"], *shown["bounds"])
            for view, sites in shown["views"].items():
                sums = [sum(n for n, _ in each.values()) for each in (sites, account[view])]
                self.assertEqual(*sums)
                for site in sites.keys() - {"small sites"}:
                    is_partial = site in shown["partial"]
                    check = self.assertLessEqual if is_partial else self.assertEqual
                    check(sites[site], account[view][site])
                    exact, partial = exact + (not is_partial), partial + is_partial
        self.assertGreater(min(exact, partial), 20)
        self.browser.click(".reset")
        self.browser.click(".chooser button:last-child")
        self.browser.click(ALLOCATED)
        self.browser.evaluate("page.explorer.rowLimit = 999, page.explorer.showSites()")
        marked = [site for size, _, site in self.sites() if size.startswith("\u2265")]
        expected = "page.explorer.siteRows().filter(row => row.isPartial).length"
        self.assertEqual(len(marked), self.browser.evaluate(expected))
        self.assertEqual(self.text("td.net").count("\u2248"), len(marked))
        self.assertIn("too many stacks", self.text(".remarks"))

    def test_a_large_block_keeps_its_stack_after_very_many_others(self):
        trace = Trace()
        pool = trace.pool()
        for n in range(1, 6000):
            trace.allocate(pool, n, KIB, trace.python_stack("small", "/job/a.py", n), EXTERNAL)
        large = trace.python_stack("large", "/job/b.py", 1, [("caller", "/job/b.py", 2)])
        self.open(trace.allocate(pool, 1 << 30, MIB, large).end())
        self.assertEqual(self.sites()[1], ["1.0 MiB", "1", "b.py:1"])
        self.assertIn("caller", self.boxes())


class Sources(Case):
    def show(self, path, line=1, *words, start=2**62):
        trace = Trace(start=start)
        trace.allocate(trace.pool(), 1, 1, trace.python_stack("f", str(path), line))
        self.open(trace.end(), *words)
        self.browser.click(".explorer .site summary")
        return self.browser.texts(".explorer .opened > .source code")

    def file(self, content, name="job.py"):
        (path := self.folder() / name).write_bytes(content)
        return path

    def test_only_the_lines_around_a_site_are_in_the_page(self):
        for ending in ("\n", "\r\n", "\r"):
            lines = [f"line_{n}_" for n in range(1, 41)]
            path = self.file(ending.join(lines).encode())
            self.assertEqual(self.show(path, 20), lines[14:25])
            self.assertEqual(self.browser.texts(".explorer .here > *"), ["20", "line_20_"])
            self.assertNotIn("line_26_", self.path.read_text())
        self.assertEqual(self.show(path, 40), lines[34:])
        self.browser.click(".flame button[aria-label=f]")
        self.assertEqual(self.browser.texts(".picked .here code"), ["line_40_"])

    def test_a_search_finds_a_frames_own_line(self):
        lines = ["train(Epochs)", 'kept.append(x.to("cuda:0"))', "optimizer.step()", "nearby()"]
        path = str(self.file("\n".join(lines).encode()))
        trace = Trace(start=2**62)
        pool = trace.pool()
        trace.allocate(pool, 1, 2, trace.python_stack("f", path, 2, [("main", path, 1)]))
        trace.allocate(pool, 9, 1, trace.python_stack("g", path, 3))
        self.open(trace.end())
        for words, expected in (
            ("optimizer.step", ["job.py:3"]),
            ("cuda:0", ["job.py:2"]),
            ("job.py:2 APPEND", ["job.py:2"]),
            ("(epochs)", ["job.py:2"]),
            ("nearby", []),
        ):
            with self.subTest(words):
                self.browser.enter(SEARCH, words)
                self.assertEqual([row[2] for row in self.sites()], expected)
                self.assertEqual(set(self.browser.texts(".whole .location")), set(expected))
                self.assertEqual(len(self.browser.texts(".flame .found")), len(expected))

    def test_the_source_has_the_tables_width_and_never_adds_to_it(self):
        for length, width, fits in ((120, 1280, True), (199, 1280, False), (120, 360, False)):
            with self.subTest(length=length, width=width):
                path = str(self.file(b"x" * length))
                trace = Trace(start=2**62)
                pool, stack = trace.pool(), trace.python_stack("f", path, 1)
                for n in range(1, 41):
                    trace.mark("step").allocate(pool, n << 30, MIB, stack)
                self.open(trace.end(), width=width)
                self.browser.click(".explorer .site summary")
                for part in (".leading", ".explorer"):
                    fitting = "each.scrollWidth <= each.clientWidth"
                    self.assertEqual(self.each(f"{part} .lines", fitting), [fits])
                    self.assertEqual(self.each(f"{part} .scroll", fitting), [True])
        self.browser.click(".leading .site summary")
        self.assertEqual(self.each(".leading .source", "each.checkVisibility()"), [False])

    def test_a_native_site_has_its_source_even_if_only_the_trace_has_its_names(self):
        program = test_sites.Planted.build(self.folder() / "app", "-O2", "-g")
        trace = self.folder() / "app.trace"
        self.assertEqual(harness.run([program], env={"CUPOOL_TRACE": str(trace)}).status, 0)
        self.assertEqual(traces.cupool("pack", trace).status, 0)
        program.unlink()
        self.open(trace)
        self.browser.click(KEPT)
        self.browser.click(".explorer .site summary")
        self.assertRegex(self.text(".explorer .here code"), r"// leak\Z")

    def test_source_stays_text(self):
        lines = [b"\xef\xbb\xbf</script><img src=x>", b"a\tb", b"caf\xe9 \x1b", "模".encode() * 999]
        expected = ["</script><img src=x>", "a   b", r"caf\xe9 \x1b", "模" * 66 + "..."]
        self.assertEqual(self.show(self.file(b"\n".join(lines))), expected)
        self.assertEqual(self.browser.texts("img, main script"), [])

    def test_a_changed_file_is_said_to_be(self):
        path = self.file(b"one\n")
        for start, is_changed in ((2**62, False), (10**18, True)):
            self.assertEqual(self.show(path, start=start), ["one"])
            self.assertEqual("written after the run" in self.text(".source"), is_changed)
        self.assertEqual(self.show(path, 2), [])
        self.assertIn("only 1 line,", self.text(".unread"))

    def test_a_file_that_is_no_source_is_not_read(self):
        folder, private = self.folder(), self.file(b"private_text\n", "notes")
        os.mkfifo(folder / "fifo.py")
        (folder / "link.py").symlink_to(private)
        (folder / "folder.py").mkdir()
        for path, reason in (
            (folder / "gone.py", "No such file"),
            (folder / "fifo.py", "not a regular file"),
            (folder / "folder.py", "not a regular file"),
            (private, "not that of a source file"),
            (folder / "link.py", "not that of a source file"),
            (self.file(b""), "empty"),
            (self.file(b"private_text\n\0"), "not text"),
            (self.file(b"private_text\n" * MIB), "larger than 8 MiB"),
        ):
            with self.subTest(reason):
                self.assertEqual(self.show(path), [])
                self.assertIn(reason, self.text(".unread"))
                self.assertNotIn("private_text", self.path.read_text())

    def test_a_script_needs_no_extension(self):
        self.assertEqual(self.show(self.file(b"#!/bin/python3\nx", "train"))[1], "x")

    def test_the_sysroot_is_tried_first(self):
        path, root = self.file(b"outside"), self.folder()
        self.assertEqual(self.show(path, 1, "--sysroot", root), ["outside"])
        (inside := root / path.relative_to("/")).parent.mkdir(parents=True)
        inside.write_text("inside")
        self.assertEqual(self.show(path, 1, "--sysroot", root), ["inside"])

    def test_no_source_leaves_it_out(self):
        self.assertEqual(self.show(self.file(b"private_text"), 1, "--no-source"), [])
        self.assertNotIn("private_text", self.path.read_text())


if __name__ == "__main__":
    if not shutil.which("chromium"):
        print("skipped: no chromium")
        sys.exit(harness.SKIPPED)
    harness.main()
