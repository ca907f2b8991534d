"""Finding the separator and the header, if there is one, in the first rows of a CSV or TSV file."""

import csv
import io
import itertools
import re
from collections import Counter
from typing import Any, NamedTuple

from wordvane.text.sources.columns import SAMPLE_ROWS, is_text, same_name
from wordvane.text.tokenize.unspaced import HAN

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 30
SAMPLE_BYTES = 128_000  # under the csv module's limit on a field
NAME = rf"[{HAN}]{{0,4}}|[^\W\d{HAN}][^\W{HAN}]*|Unnamed: \d+"
# The start of a spreadsheet formula. Apostrophes may come first, so that escaping can be undone.
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@])")


class Dialect(NamedTuple):
    separator: str
    quoted: bool
    names: list[str]
    """The header or, where there is none, the columns' numbers from 1."""
    has_header: bool
    lines_before_data: int
    rows: list[list[str]]
    """A sample of the rows below the header."""

    def fit(self, min_columns: int) -> tuple[bool, float, int]:
        """Larger for a dialect that explains the first rows better."""
        regular = sum(len(row) == len(self.names) for row in self.rows) / (len(self.rows) or 1)
        return len(self.names) >= min_columns, regular, -self.lines_before_data


def find_dialect(
    head: bytes,
    column: str | None,
    *,
    tabs: bool = False,
    separators: str = SEPARATORS,
    min_columns: int = 2,
) -> Dialect | None:
    """None for a file with no rows. Of separators that fit equally, the first wins."""
    sample = head[:SAMPLE_BYTES].decode(errors="ignore")
    name = None if column is None or column.isdecimal() else column  # a number is a position
    ordered = sorted(separators, key=lambda separator: tabs and separator != "\t")
    found = [_with_separator(sample, each, name, len(head) > SAMPLE_BYTES) for each in ordered]
    dialects = [dialect for dialect in found if dialect]
    named = [each for each in dialects if name and any(same_name(n, name) for n in each.names)]
    return max(named or dialects, key=lambda dialect: dialect.fit(min_columns), default=None)


def _with_separator(
    sample: str, separator: str, column: str | None, is_truncated: bool
) -> Dialect | None:
    """The dialect of the first rows, assuming one separator."""
    quoted = separator != "\t" or _quotes_its_cells(sample)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, quoting=quoting)
    filled = ((row, reader.line_num) for row in reader if "".join(row).strip())
    numbered = list(itertools.islice(filled, SAMPLE_ROWS))
    if is_truncated and len(numbered) > 1:
        numbered.pop()
    if not numbered:
        return None
    rows, ends = [row for row, _ in numbered], [end for _, end in numbered]
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    top = rows[:MAX_TITLE_ROWS]
    # A title has another width than the table or, from a spreadsheet, fills only the first cell.
    wide = [at for at, row in enumerate(top) if len(row) == width] or [0]
    full = [at for at in wide if any(rows[at][1:] or rows[at])]
    named = [at for at, row in enumerate(top) if column and any(same_name(n, column) for n in row)]
    likely = [at for at in (*full[:1], wide[0]) if _is_header(rows[at], rows[at + 1 :])]
    if headers := [at for at in named if at in full] or named or likely:
        at = headers[0]
        return Dialect(separator, quoted, rows[at], True, ends[at], rows[at + 1 :])
    at = wide[0]
    numbers = [str(number + 1) for number in range(len(rows[at]))]
    return Dialect(separator, quoted, numbers, False, ends[at - 1] if at else 0, rows[at:])


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is clearly unlike those below it. If in doubt it is data, so none is lost."""
    names = [cell.strip() for cell in row]
    filled = list(filter(None, names))
    if filled == list(map(str, range(len(filled)))):  # as pandas numbers unnamed columns
        return True
    if not any(map(is_text, filled)):
        return False
    columns = [[cells[at].strip() for cells in below if at < len(cells)] for at in range(len(row))]
    for name, cells in zip(names, columns, strict=True):
        is_words = is_text(name) and not re.search(r"\b\d", name)
        if is_words and any(cells) and not any(map(is_text, cells)):
            return True
    return all(
        re.fullmatch(NAME, name) and not (name and name in cells)
        for name, cells in zip(names, columns, strict=True)
    )


def _quotes_its_cells(sample: str) -> bool:
    """Spreadsheets quote the cells of a TSV file; most programs write quotes as plain text."""
    opened = re.findall(r'(?<![^\t\r\n])"(?:[^"]|"")*+("(?![^\t\r\n]))?', sample + "\n")
    closings = opened[:-1] or opened  # the sample may end within the last
    return bool(closings) and all(closings)
