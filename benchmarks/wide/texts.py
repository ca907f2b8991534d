"""The texts that reading, phrases and language models are timed on."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import corpus
from wide.case import kept


class Text(NamedTuple):
    name: str
    size: str
    content: Callable[[], str]

    @property
    def path(self) -> Path:
        name = re.sub(r"\W+", "-", f"text {self.name}") + ".txt"
        return kept(name, lambda path: path.write_bytes(self.content().encode()))

    def lines(self):
        return self.path.read_text("utf-8").splitlines()

    def sentences(self):
        return _sentences(self)


@lru_cache(1)  # for the two sides of a case
def _sentences(text):
    return list(map(str.split, text.lines()))


@cache
def _wikipedia():
    return corpus("en_wikipedia").read_text("utf-8")


def wikipedia(millions, start=0.0):
    """Whole lines with about this many million tokens, of the 17 that there are."""
    text = _wikipedia()
    first, last = (int(len(text) * each / 17) for each in (start, start + millions))
    return text[text.rfind("\n", 0, first) + 1 : text.rfind("\n", 0, last) + 1]


def lines_of(words, length):
    return "".join(" ".join(words[at : at + length]) + "\n" for at in range(0, len(words), length))


def million_words(millions):
    """English in which a million of the tokens are each seen once."""
    words = wikipedia(millions).split()
    for number, at in enumerate(np.random.default_rng(0).choice(len(words), 10**6, replace=False)):
        words[at] += f"_{number:x}"
    return lines_of(words, 20)


def item_ids(rows):
    """Sessions of 20 views among 200,000 items with nine-digit ids; the first are the popular."""
    random = np.random.default_rng(0)
    items = random.choice(9 * 10**8, 200_000, replace=False) + 10**8
    return items[(len(items) ** random.random((rows, 20))).astype(int) - 1]


def item_lines(rows):
    return lines_of(list(map(str, item_ids(rows).ravel().tolist())), 20)


def shared(name, share=1):
    """The first lines of one of the real corpora."""
    lines = corpus(name).read_text("utf-8").splitlines(keepends=True)
    return "".join(lines[: int(len(lines) * share)])


TINY = Text("2,000 tokens", "tiny", lambda: wikipedia(0.002))
ONE_LINE = Text("one 100 MB line", "special", lambda: wikipedia(17).replace("\n", " ") + "\n")
