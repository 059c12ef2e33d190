"""The page of `cupool report --html`, in Chromium."""

import shutil
import sys
import tempfile

import harness
import traces
from browser import Browser
from traces import BIAS, KIB, MIB, Trace, everything, rows

CHART = "Chart.getChart(document.querySelector('canvas'))"
BLUE_PIXELS = """[...document.querySelectorAll("canvas")].map((canvas) => {
    const {data} = canvas.getContext("2d").getImageData(0, 40, canvas.width, canvas.height);
    return data.filter((red, i) => i % 4 === 0 && data[i + 2] > red + 100).length;
})"""


class Page(traces.TestCase):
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

    def boxes(self):
        return self.browser.evaluate(
            "[...document.querySelectorAll('.flame button')].map(b => [b.ariaLabel, b.style.width])"
        )

    def test_figures_charts_and_tables(self):
        text = self.open(everything())
        self.assertEqual(
            self.browser.texts(".figures b"), ["4.0 MiB", "8.0 MiB", "5", "40.0%", "3.0 MiB"]
        )
        self.assertEqual([count > 100 for count in self.browser.evaluate(BLUE_PIXELS)], [True] * 2)
        cells = "|".join(self.browser.texts("td:not(.site)"))
        for title in ("Summary", "Failed", "At the peak of device", "Leaks", "Churn"):
            self.assertIn("|".join(rows(text, title)[0][:-1]), cells)
        self.assertIn("Write past the end", self.browser.texts("h2")[0])
        self.assertIn("Permission is hereby granted", self.browser.texts("footer")[0])

    def test_the_flame_graph_and_the_charts_zoom(self):
        self.open(everything())
        self.assertIn(["app+0x10,0x20", "75%"], self.boxes())
        self.browser.drag(".flame button[aria-label='app+0x30']", 0.5, 0.5)
        self.assertEqual(self.boxes()[-1], ["app+0x30", "100%"])
        self.assertNotIn("app+0x10,0x20", dict(self.boxes()))

        self.browser.drag("canvas", 0.4, 0.6)
        spans = "Object.values(Chart.instances).map(({scales: {x}}) => x.max - x.min)"
        self.assertEqual([round(span, 3) for span in self.browser.evaluate(spans)], [0.003] * 2)

    def test_hostile_names_stay_text(self):
        name = "vector<T> </script><img src=x> <!--<script> &amp; \u2028 \" ' @page_style@"
        trace = Trace(command=name.encode() + b"\xff", host=name).record(2, name, name)
        trace.module("/gone/" + name.replace("/", ""))
        self.open(trace.allocate(trace.pool(), 1, 1, trace.stack(BIAS + 1)))
        self.assertEqual(self.browser.texts("h1"), [name + r"\xff"])
        self.assertEqual(self.boxes()[-1][0], name.replace("/", "") + "+0x1")
        self.assertEqual(self.browser.texts("img, main script"), [])
        self.assertIn("is cut short", self.browser.texts(".warning")[0])

    def test_a_python_job_leads_with_its_holders_and_its_names_stay_text(self):
        name = "<img src=x></script>"
        self.open(traces.python_job(pool_name=name, step=name, file=f"/job/{name}.py"))
        titles = [title.split()[0] for title in self.browser.texts("h2")]
        self.assertEqual(titles[:3], ["Out", "Growth:", "NVML's"])
        self.assertIn(f"per {name}", self.browser.texts("th"))
        self.assertIn(f"{name} 0", self.browser.texts("td"))
        self.assertIn("JAX has a pool", self.browser.texts(".warning")[0])
        self.assertEqual(self.browser.texts("img, main script"), [])

    def test_ranks_share_a_clock_and_fit_a_phone(self):
        self.open(everything(rank=0, start=0), everything(rank=1, start=10**9), width=360)
        starts = self.browser.evaluate(
            f"{CHART}.data.datasets.map(set => [set.label, set.data[0].x])"
        )
        self.assertEqual(starts[::2], [["rank 0, device 0", 0], ["rank 1, device 0", 1]])
        self.browser.evaluate("document.querySelector('main > .choices :last-child').click()")
        self.assertIn("pid 42, rank 1 on node7", self.browser.texts("main")[0])
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360)

    def test_many_ranks_leave_the_chart_its_room(self):
        ranks = [Trace(rank=rank).record(2, "CUPOOL_CHECK", "on") for rank in range(64)]
        self.open(*(each.allocate(each.pool(), 1, 1 + n).end() for n, each in enumerate(ranks)))
        named = self.browser.evaluate(f"{CHART}.legend.legendItems.map(item => item.text)")
        self.assertEqual(named, [f"rank {rank}, device 0" for rank in (63, 62, 61, 60)])
        self.assertLess(self.browser.evaluate(f"{CHART}.legend.height"), 40)
        text = self.browser.texts("main")[0]
        self.assertIn("64 processes, started 2001-09-09 01:46:40 UTC", text)
        self.assertIn("no findings", text)

    def test_a_long_trace_is_thinned_and_keeps_its_peak(self):
        trace = Trace()
        pool, start = trace.pool(), len(trace.data)
        pairs = trace.allocate(pool, 1, KIB).free(pool, 1, KIB).data[start:] * 20_000
        trace.data += pairs
        trace.allocate(pool, 1, MIB).free(pool, 1, MIB).data += pairs
        self.open(trace.end())
        levels = self.browser.evaluate(f"{CHART}.data.datasets[0].data.map(point => point.y)")
        self.assertEqual((max(levels), levels[-1]), (MIB, 0))
        self.assertLess(len(levels), 4000)

    def test_a_trace_with_no_allocation(self):
        self.open(Trace().end())
        self.assertIn("No allocation was traced.", self.browser.texts("main")[0])


if __name__ == "__main__":
    if not shutil.which("chromium"):
        print("skipped: no chromium")
        sys.exit(harness.SKIPPED)
    harness.main()
