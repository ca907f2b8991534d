"""CSV and TSV as people save them: finding the separator and the header, then one column."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from wordvane.errors import WordvaneError
from wordvane.text.blocks import Block, count_byte
from wordvane.text.decoding import whole_lines
from wordvane.text.tables import SAMPLE_ROWS, arrow_blocks, choose_column, same_name

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 30
SAMPLE_BYTES = 128_000  # under the csv module's limit on a field
# Appended to each piece as a last row. If it does not come back, the piece ended within quotes.
PROBE = "\x01end"


class Layout(NamedTuple):
    separator: str
    quoted: bool
    names: list[str]
    lines_before_data: int
    rows: list[list[str]]

    @property
    def fit(self) -> tuple[bool, float, int]:
        """Larger for a layout that explains the first rows better."""
        regular = sum(len(row) == len(self.names) for row in self.rows) / (len(self.rows) or 1)
        return len(self.names) > 1, regular, -self.lines_before_data


def delimited_blocks(
    chunks: Iterator[bytes], name: str, column: str | None, *, tabs: bool
) -> Iterator[Block]:
    pieces = whole_lines(chunks)
    head = next(pieces, b"")
    sample = head[:SAMPLE_BYTES].decode(errors="ignore")
    separators = sorted(SEPARATORS, key=lambda separator: tabs and separator != "\t")
    found = [_layout(sample, each, column, len(head) > SAMPLE_BYTES) for each in separators]
    layouts = [layout for layout in found if layout]
    if not layouts:
        return
    named = [each for each in layouts if column and any(same_name(n, column) for n in each.names)]
    layout = max(named or layouts, key=lambda layout: layout.fit)
    position = choose_column(
        layout.names, column, name, lambda at: (row[at] for row in layout.rows if at < len(row))
    )
    body = b"".join(head.splitlines(keepends=True)[layout.lines_before_data :])
    for cells in _column(itertools.chain([body], pieces), layout, position, name):
        if isinstance(cells, int):
            yield Block(b"\n" * cells, is_text=True)
        else:
            yield from arrow_blocks(cells, name)


def _layout(sample: str, separator: str, column: str | None, cut_short: bool) -> Layout | None:
    """How the first rows read with one separator."""
    quoted = separator != "\t" or _quotes_its_cells(sample)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, quoting=quoting)
    filled = ((row, reader.line_num) for row in reader if "".join(row).strip())
    rows = list(itertools.islice(filled, SAMPLE_ROWS))
    if cut_short and len(rows) > 1:
        rows.pop()
    if not rows:
        return None
    widths = Counter(len(row) for row, _ in reversed(rows))
    width = widths.most_common(1)[0][0]
    top = [row for row, _ in rows[:MAX_TITLE_ROWS]]
    # A title has another width than the table or, from a spreadsheet, fills only the first cell.
    full = [at for at, row in enumerate(top) if len(row) == width and any(row[1:] or row)]
    named = [at for at, row in enumerate(top) if column and any(same_name(n, column) for n in row)]
    header = ([at for at in named if at in full] or named or full or [0])[0]
    return Layout(separator, quoted, *rows[header], [row for row, _ in rows[header + 1 :]])


def _quotes_its_cells(sample: str) -> bool:
    """Spreadsheets quote the cells of a TSV file; most programs write quotes as plain text."""
    opened = re.findall(r'(?<![^\t\r\n])"(?:[^"]|"")*+("(?![^\t\r\n]))?', sample + "\n")
    closings = opened[:-1] or opened  # the sample may end within the last
    return bool(closings) and all(closings)


def _column(pieces: Iterator[bytes], layout: Layout, position: int, name: str) -> Iterator[Any]:
    """Arrow arrays of one column's cells, and counts of blank rows."""
    held, line, retry_at = bytearray(), layout.lines_before_data + 1, 0
    for piece in itertools.chain(pieces, [None]):
        held += piece or b""
        if not held or (piece is not None and len(held) < retry_at):
            continue
        end = _last_row_end(held) if piece is not None and layout.quoted else len(held)
        rows = bytes(memoryview(held)[:end])
        cells, irregular = _parsed(rows, layout, position)
        if not len(cells) or cells[-1].as_py() != PROBE:
            retry_at = 2 * len(held)  # doubling keeps the time linear for a huge cell
            continue
        lines = count_byte(rows, b"\n")
        if lines >= len(cells) + len(irregular):  # some cell spans lines
            _check_quotes(rows, layout.separator, name, line)
        for row in irregular:
            if row.text.replace(layout.separator, "").strip():
                before = re.search(rb"(?<![^\r\n])%s[\r\n]" % re.escape(row.text.encode()), rows)
                line += len(rows[: before.start() if before else 0].splitlines())
                raise WordvaneError(
                    f"{name}, line {line:,}: has {row.actual_columns} cells and the header has "
                    f"{row.expected_columns}; a cell that holds {layout.separator!r} or a line "
                    "break must be in double quotes"
                )
        yield from cells[:-1].chunks
        if irregular:
            yield len(irregular)
        del held[:end]
        line, retry_at = line + lines, 0
    if held:
        opening = max(held.rfind(before + b'"') for before in (layout.separator.encode(), b"\n"))
        line += held.count(b"\n", 0, opening + 1)
        raise WordvaneError(f"{name}, line {line:,}: a quote is never closed; is the file cut off?")


def _check_quotes(rows: bytes, separator: str, name: str, first_line: int) -> None:
    """Refuses a stray opening quote, which would make one cell of the rows up to the next quote."""
    within = rb"[^\r\n%s]" % separator.encode()
    for cell in re.finditer(rb'"(?<!%s")(?:[^"]++|"")*+"(%s)?' % (within, within), rows):
        if cell[1] and cell[1].strip() and b"\n" in cell[0]:
            line = first_line + rows.count(b"\n", 0, cell.start())
            raise WordvaneError(
                f"{name}, line {line:,}: a quote opens a cell and is not closed at its end; "
                'write a quote within a cell as ""'
            )


def _last_row_end(data: bytearray) -> int:
    """The last line end that has an even number of quotes before it, if there is one."""
    end, quotes = len(data), count_byte(data, b'"')
    while quotes % 2 and end:
        start = data.rfind(b"\n", 0, end - 1) + 1
        end, quotes = start, quotes - data.count(b'"', start, end)
    return end or len(data)


def _parsed(rows: bytes, layout: Layout, position: int) -> tuple[Any, list[Any]]:
    import pyarrow.csv

    irregular: list[Any] = []

    def set_aside(row: Any) -> str:
        irregular.append(row)
        return "skip"

    names = list(map(str, range(len(layout.names))))
    data = rows + layout.separator.join([PROBE] * len(names)).encode() + b"\n"
    table = pyarrow.csv.read_csv(
        pyarrow.py_buffer(data),
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=min(len(data) + 1, 2**31 - 1)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            quote_char='"' if layout.quoted else False,
            newlines_in_values=layout.quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=[names[position]],
            column_types={names[position]: pyarrow.string()},
            check_utf8=False,
        ),
    )
    return table.column(0), irregular
