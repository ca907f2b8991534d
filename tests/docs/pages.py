"""The manual's pages, and the examples, links and code spans on them.

An example that cannot run here has a line `<!-- not run: the reason -->` above it.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
NOT_RUN = re.compile(r"<!-- not run: (.+) -->\s*")
SHELL = {"", "sh", "bash", "shell"}
# What a program prints or a file holds. A language that is in no list is an error.
DATA = {"json", "text", "toml", "yaml"}


class Example(NamedTuple):
    language: str
    code: str
    line: int
    reason_not_run: str | None


@dataclass(frozen=True)
class Page:
    path: Path
    examples: list[Example]
    links: list[str]
    spans: list[str]
    anchors: set[str]

    @classmethod
    def read(cls, path):
        page = cls(path, [], [], [], set())
        blocks = MarkdownIt().enable("table").parse(path.read_text("utf-8"))
        for before, block in zip([blocks[-1], *blocks], blocks, strict=False):
            if block.type in ("fence", "code_block") and block.info not in DATA:
                mark = before.type == "html_block" and NOT_RUN.fullmatch(before.content)
                language = "shell" if block.info in SHELL else block.info
                reason = mark[1] if mark else None
                page.examples.append(Example(language, block.content, block.map[0] + 2, reason))
            if before.type == "heading_open":
                page.anchors.add(re.sub(r"[^\w -]", "", block.content.lower()).replace(" ", "-"))
            for part in block.children or ():
                page.links.extend(filter(None, map(part.attrGet, ("href", "src"))))
                if part.type == "code_inline":
                    page.spans.append(part.content)
        return page


PAGES = {path: Page.read(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=[path.stem for path in PAGES])
