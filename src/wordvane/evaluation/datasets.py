"""Reading a test set: analogy questions in sections, or word pairs with scores."""

import codecs
import csv
import logging
import math
from collections.abc import Iterator
from itertools import zip_longest
from operator import itemgetter
from typing import NamedTuple

from wordvane.errors import WordvaneError
from wordvane.storage.files import Location, open_input

SEPARATORS = "\t;,"
BLANKS = " \u3000\xa0"
SAMPLE_ROWS = 50

log = logging.getLogger(__name__)


class Questions(NamedTuple):
    """`a b c d` stands for: a is to b as c is to d."""

    sections: dict[str, list[list[str]]]


class Pairs(NamedTuple):
    words: list[list[str]]
    scores: list[float]


Rows = dict[int, list[str]]
"""The cells of each line, by its number."""


def read_set(location: Location, encoding: str, separators: str = SEPARATORS) -> Questions | Pairs:
    lines, titles = dict[int, str](), dict[int, str]()
    for number, raw in enumerate(_text(location, encoding).splitlines(), 1):
        if (line := raw.strip(BLANKS)).strip(SEPARATORS + " ") and line[0] != "#":
            (titles if line[0] == ":" else lines)[number] = line
    if not lines:
        raise WordvaneError(f"{location} holds no analogies and no word pairs")
    rows = dict(zip(lines, _cells(list(lines.values()), separators), strict=True))
    if not titles and (columns := _pair_columns(rows)):
        return _pairs(location, rows, columns)
    return _questions(location, rows, titles)


def _text(location: Location, encoding: str) -> str:
    with open_input(location) as stream:
        content = stream.read()
    try:
        return codecs.decode(content, encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise WordvaneError(f"there is no encoding {encoding!r}") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise WordvaneError(
            f"{location}, line {line}: not {encoding}; name its encoding with the option encoding"
        ) from error


def _cells(lines: list[str], separators: str) -> Iterator[list[str]]:
    """Cut at the separator that most lines hold twice, or else at blanks."""
    sample = lines[-SAMPLE_ROWS:]
    for separator in separators:
        if 2 * sum(line.count(separator) > 1 for line in sample) > len(sample):
            # A reader for each line, so that an open quote cannot swallow the next.
            cut = (
                next(csv.reader([line[:10_000]], delimiter=separator))
                if '"' in line
                else line.split(separator)
                for line in lines
            )
            return (list(map(str.strip, row)) for row in cut)
    return map(str.split, lines)


def _questions(location: Location, rows: Rows, titles: dict[int, str]) -> Questions:
    sections: dict[str, list[list[str]]] = {}
    headings = sorted(titles, reverse=True)
    section = "all"
    for line, cells in rows.items():
        while headings and headings[-1] < line:
            section = titles[headings.pop()].strip(":" + SEPARATORS + " ")
        if len(words := list(filter(None, cells)) if "" in cells else cells) != 4:
            raise WordvaneError(
                f"{location}, line {line}: expected four words, or two words and a score; "
                f"found {' '.join(cells)!r:.60}"
            )
        sections.setdefault(section, []).append(words)
    return Questions(sections)


def _pairs(location: Location, rows: Rows, columns: list[int]) -> Pairs:
    pairs, in_body, pick = Pairs([], []), False, itemgetter(*columns)
    padding = [""] * max(columns)
    for line, cells in rows.items():
        *words, last = pick(cells + padding)
        if all(words) and (score := _score(last)) is not None:
            pairs.words.append(words)
            pairs.scores.append(score)
        elif in_body:
            raise WordvaneError(
                f"{location}, line {line}: expected two words and a score; "
                f"found {' '.join(cells)!r:.60}"
            )
        else:
            log.info(f"{location}, line {line}: taken as a heading: {' '.join(cells)!r:.60}")
        in_body = in_body or all([*words, last])
    if not pairs.words:
        raise WordvaneError(f"{location} holds no line with two words and a score")
    return pairs


def _pair_columns(rows: Rows) -> list[int] | None:
    """Where the two words and the score are, if the rows are pairs. They may carry more columns."""
    sample = list(rows.values())[-SAMPLE_ROWS:]
    words, numbers = [], []
    for column, cells in enumerate(zip_longest(*sample, fillvalue="")):
        if 2 * sum(_score(cell) is not None for cell in cells) >= len(sample):
            numbers.append(column)
        elif 2 * sum(map(bool, cells)) >= len(sample):
            words.append(column)
    if len(words) < 2:  # item ids
        filled = sorted(words + numbers)
        return filled if len(filled) == 3 else None
    scores = [column for column in numbers if column > words[1]] or numbers[::-1]
    return [*words[:2], scores[0]] if scores else None


def _score(cell: str) -> float | None:
    try:
        score = float(cell.replace(",", "."))
    except ValueError:
        return None
    return score if math.isfinite(score) else None
