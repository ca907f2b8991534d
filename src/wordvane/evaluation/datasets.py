"""Reading a test set: analogy questions in sections, or word pairs with scores.

Columns are never guessed. They come from the option `columns`, from a header that names them, or
from a layout that has only one reading.
"""

import codecs
import csv
import logging
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from wordvane.errors import WordvaneError
from wordvane.storage.files import Location, display_name
from wordvane.storage.reader import open_input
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

Item = TypeVar("Item")


class UnclearColumnsError(WordvaneError):
    """A table that can be read in several ways."""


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
    lines, sections = dict[int, str](), dict[int, str]()
    for number, raw in enumerate(read_text(location, encoding).splitlines(), 1):
        if (line := raw.strip(SPACES)).strip(SEPARATORS + " ") and line[0] != "#":
            (sections if line[0] == ":" else lines)[number] = line
    if not lines:
        raise WordvaneError(f"{location} holds no analogies and no word pairs")
    dialect, cells = _table(list(lines.values()), columns[0] if columns else None, separators)
    rows = dict(zip(lines, cells, strict=True))
    titles = list(lines)[: dialect.lines_before_data]
    chosen = None
    if sections and not columns:
        titles = [number for number in titles if number < min(sections)]
    else:
        sample = cells[dialect.lines_before_data : SAMPLE_LINES] or cells[-1:]
        chosen, has_header = _choose_columns(display_name(location), dialect, sample, columns)
        if dialect.has_header:
            number = titles.pop()  # if it is no header, it must be an item
            if has_header:
                header = _shown(rows.pop(number))
                log.info(f"{display_name(location)}, line {number}: taken as the header: {header}")
    if chosen and len(chosen) == PAIR:
        pairs = _parse(location, rows, titles, partial(_pair, chosen), "two words and a score")
        return Pairs([words for words, _ in pairs.values()], [score for _, score in pairs.values()])
    questions = _parse(location, rows, titles, partial(_question, chosen), "four words")
    return _in_sections(questions, sections)


def read_text(location: Location, encoding: str) -> str:
    with open_input(location) as stream:
        content = stream.read_whole()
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


def _choose_columns(
    where: str, dialect: Dialect, sample: list[list[str]], columns: Sequence[str] | None
) -> tuple[list[int] | None, bool]:
    """The columns to read, or None for four words alone; and whether a likely header is one."""
    names, kinds = dialect.names, _column_kinds(sample)
    if columns:
        chosen = [choose_column(names, column, where, lambda _: ()) for column in columns]
        if not columns[0].isdecimal():
            return chosen, True
    elif chosen := _named_columns(names, kinds):
        return chosen, True
    else:
        chosen = _only_reading(where, sample, kinds)
    # A first row of unfamiliar words may be a question, and one without a score a damaged pair.
    if set(kinds.values()) == {"w"}:
        is_header = sum(bool(WORD_NAME.fullmatch(name.strip())) for name in names) > 1
    else:
        is_header = any(is_text(name) or name.isdecimal() for name in names[chosen[-1] :][:1])
    return None if len(kinds) == len(chosen) == QUESTION and not columns else chosen, is_header


def _column_kinds(sample: list[list[str]]) -> dict[int, str]:
    """What most of each filled column holds: w for words, i for integers, d for decimals."""
    kinds = {}
    for at, cells in enumerate(zip_longest(*sample, fillvalue="")):
        numbers = [cell for cell in cells if not cell.isalpha() and _score(cell) is not None]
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
    words = words or [
        at for at in kinds if at not in scores and (kinds[at] == "w" or len(kinds) == PAIR)
    ]
    return [*words, *scores] if len(words) == 2 and len(scores) == 1 else []


def _only_reading(where: str, sample: list[list[str]], kinds: dict[int, str]) -> list[int]:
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
    found = _shown(sample[0])
    if len(layout) < PAIR or layout == "www":
        raise WordvaneError(
            f"{where}: expected four words, or two words and a score; found {found}"
        )
    raise UnclearColumnsError(
        f"{where}: cannot tell which columns of {found} to use; give those of two words and a "
        "score, or of four words, with the option columns, such as 1,2,4"
    )


def _parse(
    location: Location,
    rows: dict[int, list[str]],
    titles: list[int],
    parse: Callable[[list[str]], Item | None],
    expected: str,
) -> dict[int, Item]:
    """The item on each line. Only a title may be skipped, which a spreadsheet pads with cells."""
    items: dict[int, Item] = {}
    for line, cells in rows.items():
        if item := parse(cells):
            items[line] = item
        elif not items and (line in titles or not any(cells[1:])):
            log.info(f"{display_name(location)}, line {line}: taken as a title: {_shown(cells)}")
        else:
            raise WordvaneError(
                f"{location}, line {line}: expected {expected}; found {_shown(cells)}"
            )
    if not items:
        raise WordvaneError(f"{location} holds no line with {expected}")
    return items


def _question(columns: list[int] | None, cells: list[str]) -> list[str] | None:
    words = cells if columns is None else [cells[at] for at in columns if at < len(cells)]
    words = list(filter(None, words)) if "" in words else words
    return words if len(words) == QUESTION else None


def _pair(columns: list[int], cells: list[str]) -> tuple[list[str], float] | None:
    first, second, last = columns
    try:
        words, score = [cells[first], cells[second]], _score(cells[last])
    except IndexError:
        return None
    return None if score is None or "" in words else (words, score)


def _in_sections(questions: dict[int, list[str]], names: dict[int, str]) -> Questions:
    sections: dict[str, list[list[str]]] = defaultdict(list)
    name, starts = "all", sorted(names, reverse=True)
    for line, words in questions.items():
        while starts and starts[-1] < line:
            name = names[starts.pop()].strip(":" + SEPARATORS + " ")
        sections[name].append(words)
    return Questions(dict(sections))


def _score(cell: str) -> float | None:
    try:
        score = float(cell.replace(",", "."))
    except ValueError:
        return None
    return score if math.isfinite(score) else None


def _shown(cells: list[str]) -> str:
    return f"{' '.join(cells)!r:.60}"
