"""Takes the manual's picture of the page.

python3 tests/page_picture.py TRACE docs/report-page.png [--from WHEN --to WHEN]
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from browser import Browser


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace")
    parser.add_argument("picture", type=Path)
    parser.add_argument("--cupool", default="build/cupool")
    parser.add_argument("--from", dest="start")
    parser.add_argument("--to", dest="end")
    parser.add_argument("--height", type=int, default=1100)
    parser.add_argument("--scheme", choices=("light", "dark"), default="light")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "page.html")
        report = [options.cupool, "report", options.trace, "--html", page]
        subprocess.run(report, stdout=subprocess.DEVNULL, check=True)
        browser = Browser(folder)
        try:
            browser.open(page, height=options.height, scheme=options.scheme)
            for field, text in (("from", options.start), ("to", options.end)):
                if text:
                    browser.enter(f"input[name={field}]", text)
                if problem := "".join(browser.texts(".problem")):
                    raise SystemExit(problem)
            browser.evaluate("document.activeElement.blur(), scrollTo(0, 0)")
            browser.screenshot(options.picture)
        finally:
            browser.close()


if __name__ == "__main__":
    main()
