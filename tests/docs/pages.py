"""Reads the README and the pages under docs/."""

import re
from dataclasses import dataclass

from helpers import ROOT

PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")),
]

BLOCK = re.compile(
    r"^(?:<!-- needs: (?P<need>\w+) -->\n)?```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


@dataclass
class Block:
    language: str
    code: str
    line: int
    need: str | None
    output: str | None
    """The text block that directly follows."""


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page):
    text = read(page)
    return [
        Block(line=text.count("\n", 0, match.start("code")), **match.groupdict())
        for match in BLOCK.finditer(text)
    ]


def prose_of(page):
    return re.sub("```.*?```", "", read(page), flags=re.DOTALL)
