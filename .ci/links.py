"""Checks that each link of the manual leads to a file, and to a heading if it names one."""

import re
import sys
from pathlib import Path


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def main() -> None:
    broken = [
        f"{page}: {link} leads nowhere"
        for page in (Path("README.md"), *sorted(Path("docs").rglob("*.md")))
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page))
        if not leads_somewhere(page, link)
    ]
    if broken:
        sys.exit("\n".join(broken))


if __name__ == "__main__":
    main()
