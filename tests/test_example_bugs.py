"""The bugs of examples/leak_and_overrun.cu, with the real runtime and Thrust. GPU only."""

import re
import shlex

import harness
from harness import BUILD, SOURCE

CUPOOL = BUILD / "cupool"


def place_of(comment):
    lines = (SOURCE / "examples/leak_and_overrun.cu").read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(comment))
    return rf"leak_and_overrun\.cu:{number}\b"


class ExampleBugs(harness.TestCase):
    def test_each_is_traced_to_its_line(self):
        trace = self.folder() / "app.trace"
        program = BUILD / "examples/leak_and_overrun"
        run = harness.run_bare([CUPOOL, "run", "--check", "on", "--trace", trace, program])
        self.assertEqual((run.status, run.out), (0, "1000\n" * 10))
        self.assertRegex(run.err, "past the end of a device block of 4000 bytes .* offset 4000;")

        overrun, leak = place_of("is overrun"), place_of("is never freed")
        where = shlex.split(re.search(r"was allocated, run: cupool (.*)", run.err)[1])
        self.assertRegex(harness.run_bare([CUPOOL, *where]).out, rf"\Asum_of_ones at .*{overrun}")
        report = harness.run_bare([CUPOOL, "report", trace]).out
        self.assertRegex(report, rf"allocated.* sum_of_ones at .*{overrun}")
        self.assertRegex(report, rf"Leaks.*\n.*\n.*80.0 MiB +10 +prepare_scratch at .*{leak}")


if __name__ == "__main__":
    harness.main()
