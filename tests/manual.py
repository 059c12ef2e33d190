"""The manual's code blocks, for the tests that run them as they are written."""

import re

from harness import SOURCE


class Page:
    def __init__(self, name):
        self.text = (SOURCE / "docs" / name).read_text()

    def blocks(self, language):
        """`language` is a regular expression."""
        return re.findall(rf"^```{language}\n(.*?)^```", self.text, re.MULTILINE | re.DOTALL)

    def block_with(self, words):
        (block,) = (block for block in self.blocks(r"\w+") if words in block)
        return block


def replaced(text, old, new):
    assert old in text, f"{old} is not in:\n{text}"
    return text.replace(old, new)
