"""Reading a test set: analogy questions in sections, or word pairs with scores."""

import codecs
import csv
import logging
import math
import re
from itertools import zip_longest
from typing import NamedTuple

from wordvane.errors import WordvaneError
from wordvane.storage.files import Location, open_input

SEPARATORS = "\t;,"
WORD = re.compile(r"[^ \t\u3000\xa0]+")
SAMPLE_ROWS = 50

log = logging.getLogger(__name__)


class Questions(NamedTuple):
    """`a b c d` stands for: a is to b as c is to d."""

    sections: dict[str, list[list[str]]]


class Pairs(NamedTuple):
    words: list[list[str]]
    scores: list[float]


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_set(location: Location, encoding: str, separators: str = SEPARATORS) -> Questions | Pairs:
    lines = {
        number: line
        for number, raw in enumerate(_text(location, encoding).splitlines(), 1)
        if (line := raw.strip(" \u3000\xa0")).strip(SEPARATORS + " ") and not line.startswith("#")
    }
    titles = {number: line for number, line in lines.items() if line.startswith(":")}
    rows = _rows(
        {number: line for number, line in lines.items() if number not in titles}, separators
    )
    if not rows:
        raise WordvaneError(f"{location} holds no analogies and no word pairs")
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


def _rows(lines: dict[int, str], separators: str) -> list[_Row]:
    """Cut at the separator that most lines hold twice, or else at blanks."""
    sample = list(lines.values())[-SAMPLE_ROWS:]
    for separator in separators:
        if 2 * sum(line.count(separator) > 1 for line in sample) > len(sample):
            cut = (
                next(csv.reader([line[:10_000]], delimiter=separator)) for line in lines.values()
            )
            cells = ([cell.strip() for cell in row] for row in cut)
            return list(map(_Row, lines, cells))
    return list(map(_Row, lines, map(WORD.findall, lines.values())))


def _questions(location: Location, rows: list[_Row], titles: dict[int, str]) -> Questions:
    sections: dict[str, list[list[str]]] = {}
    headings = sorted(titles, reverse=True)
    section = "all"
    for line, cells in rows:
        while headings and headings[-1] < line:
            section = titles[headings.pop()].strip(":" + SEPARATORS + " ")
        if len(words := [cell for cell in cells if cell]) != 4:
            raise WordvaneError(
                f"{location}, line {line}: expected four words, or two words and a score; "
                f"found {' '.join(cells)!r:.60}"
            )
        sections.setdefault(section, []).append(words)
    return Questions(sections)


def _pairs(location: Location, rows: list[_Row], columns: list[int]) -> Pairs:
    pairs, in_body = Pairs([], []), False
    for line, cells in rows:
        *words, last = (cells[column] if column < len(cells) else "" for column in columns)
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


def _pair_columns(rows: list[_Row]) -> list[int] | None:
    """Where the two words and the score are, if the rows are pairs. They may carry more columns."""
    sample = [cells for _, cells in rows[-SAMPLE_ROWS:]]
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
