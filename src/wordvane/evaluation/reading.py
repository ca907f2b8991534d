"""Reading a test set: analogy questions in sections, or word pairs with scores."""

import codecs
import csv
import math
import re
from typing import NamedTuple

from wordvane.errors import WordvaneError
from wordvane.storage.files import Location, open_input

SEPARATORS = "\t;,"
BLANKS = re.compile(r"[ \t\u3000\xa0]+")


class Questions(NamedTuple):
    """`a b c d` stands for: a is to b as c is to d."""

    sections: dict[str, list[list[str]]]


class Pairs(NamedTuple):
    words: list[list[str]]
    scores: list[float]


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_set(location: Location, encoding: str) -> Questions | Pairs:
    lines = {
        number: line
        for number, raw in enumerate(_text(location, encoding).splitlines(), 1)
        if (line := raw.strip()).strip(SEPARATORS) and not line.startswith("#")
    }
    titles = {number: line for number, line in lines.items() if line.startswith(":")}
    rows = _rows({number: line for number, line in lines.items() if number not in titles})
    if not rows:
        raise WordvaneError(f"{location} holds no analogies and no word pairs")
    scored = sum(_score(cell) is not None for cell in _likely_scores(rows))
    if titles or 2 * scored < len(rows):
        return _questions(location, rows, titles)
    return _pairs(location, rows)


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


def _rows(lines: dict[int, str]) -> list[_Row]:
    """Cut at the separator that most lines hold twice, or else at blanks."""
    for separator in SEPARATORS:
        if 2 * sum(line.count(separator) > 1 for line in lines.values()) > len(lines):
            cut = (
                next(csv.reader([line[:10_000]], delimiter=separator)) for line in lines.values()
            )
            cells = ([cell.strip() for cell in row] for row in cut)
            return list(map(_Row, lines, cells))
    return list(map(_Row, lines, map(BLANKS.split, lines.values())))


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


def _pairs(location: Location, rows: list[_Row]) -> Pairs:
    first, score_column = _columns(rows)
    pairs = Pairs([], [])
    for line, cells in rows:
        score = _score(cells[score_column]) if len(cells) > score_column else None
        if score is not None and all(cells[first : first + 2]):
            pairs.words.append(cells[first : first + 2])
            pairs.scores.append(score)
        elif pairs.words:  # what comes before the first pair is a title or column names
            raise WordvaneError(
                f"{location}, line {line}: expected two words and a score; "
                f"found {' '.join(cells)!r:.60}"
            )
    return pairs


def _columns(rows: list[_Row]) -> tuple[int, int]:
    """Where the first word and the score are. Rows may be numbered, and may carry more columns."""
    sample = [cells for _, cells in rows[-20:]]
    numeric = [
        2 * sum(_score(cells[column]) is not None for cells in sample if len(cells) > column)
        > len(sample)
        for column in range(max(map(len, sample)))
    ]
    first = int(len(numeric) > 3 and numeric[0] and not numeric[1])
    return first, next((at for at in range(first + 2, len(numeric)) if numeric[at]), first + 2)


def _likely_scores(rows: list[_Row]) -> list[str]:
    _, column = _columns(rows)
    return [cells[column] for _, cells in rows if len(cells) > column]


def _score(cell: str) -> float | None:
    try:
        score = float(cell.replace(",", "."))
    except ValueError:
        return None
    return score if math.isfinite(score) else None
