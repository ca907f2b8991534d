"""Reading a test set: analogy questions in sections, or word pairs with scores.

Columns are never guessed. They come from the option `columns`, from a header that names them, or
from a layout that has only one reading.
"""

import codecs
import csv
import logging
import math
import re
from collections.abc import Sequence
from itertools import zip_longest
from operator import itemgetter
from typing import NamedTuple

from wordvane.errors import WordvaneError
from wordvane.storage.files import Location, open_input
from wordvane.text.sources.columns import choose_column, is_text
from wordvane.text.sources.dialect import Dialect, find_dialect

SEPARATORS = "\t;,|"
SPACES = " \u3000\xa0"
SAMPLE_LINES = 50
MAX_LINE = 10_000
PAIR, QUESTION = 3, 4  # how many columns each has
WORD_NAME = re.compile(r"(?:word|term|item)[ _]?[1-4a-d]|target|answer", re.IGNORECASE)
SCORE_NAME = re.compile(
    r"score|sim|similarity|relatedness|rating|gold|mean|human(?: \(mean\))?|simlex999",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)

Rows = dict[int, list[str]]
"""The cells of each line, by line number."""


class Questions(NamedTuple):
    """`a b c d` stands for: a is to b as c is to d."""

    sections: dict[str, list[list[str]]]


class Pairs(NamedTuple):
    words: list[list[str]]
    scores: list[float]


def read_set(
    location: Location,
    encoding: str,
    columns: Sequence[str] | None = None,
    separators: str = SEPARATORS,
) -> Questions | Pairs:
    lines, titles = dict[int, str](), dict[int, str]()
    for number, raw in enumerate(_text(location, encoding).splitlines(), 1):
        if (line := raw.strip(SPACES)).strip(SEPARATORS + " ") and line[0] != "#":
            (titles if line[0] == ":" else lines)[number] = line
    if not lines:
        raise WordvaneError(f"{location} holds no analogies and no word pairs")
    dialect, cells = _table(list(lines.values()), columns[0] if columns else None, separators)
    rows = dict(zip(lines, cells, strict=True))
    preamble = list(lines)[: dialect.lines_before_data]
    if titles and not columns:
        return _questions(location, rows, titles, None, [n for n in preamble if n < min(titles)])

    sample = cells[dialect.lines_before_data : SAMPLE_LINES] or cells[-1:]
    kinds = _column_kinds(sample)
    if columns:
        chosen = [
            choose_column(dialect.names, each, str(location), lambda _: ()) for each in columns
        ]
    else:
        chosen = _named_columns(dialect.names, kinds) or _only_reading(location, sample, kinds)
    by_name = columns and not columns[0].isdecimal()
    is_named = by_name or any(map(WORD_NAME.fullmatch, dialect.names))
    if dialect.has_header:
        header, last = preamble.pop(), "".join(dialect.names[chosen[-1] :][:1])
        # Not a question of unfamiliar words, nor a pair whose score is missing or NaN.
        if is_named or (set(kinds.values()) != {"w"} and (is_text(last) or last.isdecimal())):
            _skip(location, header, rows.pop(header))
    if len(chosen) == PAIR:
        return _pairs(location, rows, chosen, preamble)
    is_plain = not columns and len(kinds) == QUESTION and not is_named
    return _questions(location, rows, titles, None if is_plain else chosen, preamble)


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


def _table(
    lines: list[str], column: str | None, separators: str
) -> tuple[Dialect, list[list[str]]]:
    """The dialect and each line's cells. Spaces separate them if nothing else gives three."""
    head = "\n".join(lines[:SAMPLE_LINES])
    present = "".join(filter(head.__contains__, separators))
    dialect = find_dialect(head.encode(), column, separators=present, min_columns=PAIR)
    if dialect and len(dialect.names) >= PAIR:
        return dialect, [_cells(line, dialect.separator) for line in lines]
    cells = list(map(str.split, lines))
    head = "\n".join(map("\t".join, cells[:SAMPLE_LINES]))
    dialect = find_dialect(head.encode(), column, separators="\t")
    return dialect or Dialect("\t", False, [], False, 0, []), cells


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return list(map(str.strip, line.split(separator)))
    # A reader for each line, so that an open quote cannot swallow the next.
    return list(map(str.strip, next(csv.reader([line[:MAX_LINE]], delimiter=separator))))


def _column_kinds(sample: list[list[str]]) -> dict[int, str]:
    """What most of each filled column holds: w for words, i for integers, d for decimals."""
    kinds = {}
    for at, cells in enumerate(zip_longest(*sample, fillvalue="")):
        numbers = [cell for cell in cells if _score(cell) is not None]
        if 2 * len(numbers) >= len(sample):
            kinds[at] = "i" if all(map(str.isdecimal, numbers)) else "d"
        elif 2 * sum(map(bool, cells)) > len(sample):
            kinds[at] = "w"
    return kinds


def _named_columns(names: list[str], kinds: dict[int, str]) -> list[int]:
    """The columns that a header names as four words, or as two words and a score; or none."""
    words = [at for at, name in enumerate(names) if WORD_NAME.fullmatch(name.strip())]
    if len(words) == QUESTION:  # word1 to word4 in any order; a target comes last
        return sorted(words, key=lambda at: names[at].strip()[-1].lower())
    scores = [at for at, name in enumerate(names) if SCORE_NAME.fullmatch(name.strip())]
    words = words or [at for at in kinds if kinds[at] == "w"]
    return [*words, *scores] if len(words) == 2 and len(scores) == 1 else []


def _only_reading(location: Location, sample: list[list[str]], kinds: dict[int, str]) -> list[int]:
    """The columns of a layout that can be read in only one way. An integer may be an item id."""
    columns, layout = list(kinds), "".join(kinds.values())
    first = [cells[0] for cells in sample]
    is_numbered = any(first == [str(start + n) for n in range(len(first))] for start in (0, 1))
    if is_numbered and len(columns) > PAIR:
        # Three more columns of integers may be a pair of ids, or the rest of an analogy.
        columns, layout = columns[1:], "????" if layout == "iiii" else layout[1:]
    if re.fullmatch("[wi][wi][id]|wwww|iiii", layout):
        return columns
    if re.fullmatch("[id]ww|w[id]w", layout):
        return sorted(columns, key=lambda at: kinds[at] != "w")
    found = f"{' '.join(sample[0])!r:.60}"
    if len(layout) < PAIR or layout == "www":
        raise WordvaneError(
            f"{location}: expected four words, or two words and a score; found {found}"
        )
    raise WordvaneError(
        f"{location}: cannot tell which columns of {found} to use; give those of two words and a "
        "score, or of four words, with the option columns, such as 1,2,4"
    )


def _questions(
    location: Location,
    rows: Rows,
    titles: dict[int, str],
    columns: list[int] | None,
    preamble: list[int],
) -> Questions:
    """Without `columns`, a line must hold four words and nothing else."""
    sections: dict[str, list[list[str]]] = {}
    section, starts = "all", sorted(titles, reverse=True)
    for line, cells in rows.items():
        while starts and starts[-1] < line:
            section = titles[starts.pop()].strip(":" + SEPARATORS + " ")
        words = cells if columns is None else [cells[at] for at in columns if at < len(cells)]
        if len(words := list(filter(None, words)) if "" in words else words) == QUESTION:
            sections.setdefault(section, []).append(words)
        elif sections or not _is_title(line, cells, preamble):
            raise _bad_line(location, line, cells, "four words")
        else:
            _skip(location, line, cells)
    if not sections:
        raise WordvaneError(f"{location} holds no line with four words")
    return Questions(sections)


def _pairs(location: Location, rows: Rows, columns: list[int], preamble: list[int]) -> Pairs:
    pairs, pick, padding = Pairs([], []), itemgetter(*columns), [""] * max(columns)
    for line, cells in rows.items():
        *words, last = pick(cells + padding)
        if all(words) and (score := _score(last)) is not None:
            pairs.words.append(words)
            pairs.scores.append(score)
        elif pairs.words or not _is_title(line, cells, preamble):
            raise _bad_line(location, line, cells, "two words and a score")
        else:
            _skip(location, line, cells)
    if not pairs.words:
        raise WordvaneError(f"{location} holds no line with two words and a score")
    return pairs


def _score(cell: str) -> float | None:
    try:
        score = float(cell.replace(",", "."))
    except ValueError:
        return None
    return score if math.isfinite(score) else None


def _is_title(line: int, cells: list[str], preamble: list[int]) -> bool:
    """A spreadsheet pads a title with empty cells, to the table's width."""
    return line in preamble or not any(cells[1:])


def _skip(location: Location, line: int, cells: list[str]) -> None:
    log.info(f"{location}, line {line}: taken as a heading: {' '.join(cells)!r:.60}")


def _bad_line(location: Location, line: int, cells: list[str], expected: str) -> WordvaneError:
    return WordvaneError(
        f"{location}, line {line}: expected {expected}; found {' '.join(cells)!r:.60}"
    )
