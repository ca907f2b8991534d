"""Reading columns of a CSV or TSV file, in chunks, with errors that name the line."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.text.sources.arrow import arrow_blocks
from wordvane.text.sources.blocks import MAX_LINE_BYTES, Block, count_byte, too_long
from wordvane.text.sources.columns import Batch, choose_column, event_columns
from wordvane.text.sources.dialect import Dialect, find_dialect
from wordvane.text.sources.lines import whole_lines
from wordvane.text.sources.records import Pending, Records, check_free, documents_of, text_array

# Appended to each chunk as a last row. If the parser loses it, the chunk ended within quotes.
SENTINEL = "\x01end"

log = logging.getLogger(__name__)


def delimited_blocks(
    chunks: Iterator[bytes], name: str, column: str | None, *, tabs: bool
) -> Iterator[Block]:
    dialect, body = open_table(chunks, name, column, tabs=tabs)
    if dialect is None:
        return
    for columns, blank_rows in row_batches(body, dialect, [_position(dialect, column, name)], name):
        for cells in columns[0].chunks:
            yield from arrow_blocks(cells, name)
        if blank_rows:
            yield Block(b"\n" * blank_rows, is_text=True)


def delimited_events(
    chunks: Iterator[bytes], name: str, settings: ReadingSettings, *, tabs: bool
) -> Iterator[Batch]:
    given = *settings.group_columns, *settings.order_columns, settings.column
    named = next((column for column in given if column and not column.isdecimal()), None)
    dialect, body = open_table(chunks, name, named, tabs=tabs)
    if dialect is not None:
        positions = event_columns(dialect.names, settings, _name_for_errors(dialect, name))
        for columns, _ in row_batches(body, dialect, positions, name):
            yield Batch(name, columns)


def delimited_records(
    chunks: Iterator[bytes], name: str, column: str | None, added: Sequence[str], *, tabs: bool
) -> Iterator[Pending]:
    import pyarrow.compute

    dialect, body = open_table(chunks, name, column, tabs=tabs)
    if dialect is None:
        return
    check_free(added, dialect.names, name)
    position = _position(dialect, column, name)

    def parse(columns: list[Any]) -> Records:
        table = pyarrow.Table.from_arrays(columns, dialect.names)
        if len(columns) > 1:  # blank lines are skipped; with one column they are empty cells
            sizes = reduce(pyarrow.compute.add, map(pyarrow.compute.binary_length, columns))
            table = table.filter(sizes.cast("bool"))
        return Records("table", name, table, documents_of(table[position], name), dialect)

    all_columns = range(len(dialect.names))
    for columns, _ in row_batches(body, dialect, all_columns, name):
        # Arrow has a 4-byte offset for each cell, where the file has a separator.
        size = sum(cells.nbytes - 3 * len(cells) for cells in columns)
        yield Pending(partial(parse, columns), size)
    if not dialect.rows:  # so that the header is written
        yield Pending(partial(parse, [text_array([]).cast("string")] * len(all_columns)), 0)


def open_table(
    chunks: Iterator[bytes], name: str, column: str | None, *, tabs: bool
) -> tuple[Dialect | None, Iterator[bytes]]:
    """A file's dialect, or None if it has no rows; and its lines below the header."""
    chunks = whole_lines(chunks, name)
    head = next(chunks, b"")
    if (dialect := find_dialect(head, column, tabs=tabs)) is None:
        return None, chunks
    body = b"".join(head.splitlines(keepends=True)[dialect.lines_before_data :])
    return dialect, itertools.chain([body], chunks)


def _name_for_errors(dialect: Dialect, name: str) -> str:
    if dialect.has_header:
        return name
    first = dialect.separator.join(dialect.rows[0])[:200]
    return f"{name} (its first row, {first!r}, may not be a header)"


def _position(dialect: Dialect, column: str | None, name: str) -> int:
    where = _name_for_errors(dialect, name)
    position = choose_column(
        dialect.names, column, where, lambda at: (row[at] for row in dialect.rows if at < len(row))
    )
    if not dialect.has_header:
        log.info(f"{name} seems to have no header; if it has one, give the column's name.")
    if titles := dialect.lines_before_data - dialect.has_header:
        log.info(f"{name}: the table starts below line {titles}.")
    return position


def row_batches(
    chunks: Iterator[bytes], dialect: Dialect, positions: Sequence[int], name: str
) -> Iterator[tuple[list[Any], int]]:
    """Batches of some columns as Arrow strings, each with the number of blank rows skipped."""
    pending, line, retry_at = bytearray(), dialect.lines_before_data + 1, 0
    for chunk in itertools.chain(chunks, [None]):
        pending += chunk or b""
        if not pending or (chunk is not None and len(pending) < retry_at):
            continue
        end = _last_row_end(pending) if chunk is not None and dialect.quoted else len(pending)
        rows = bytes(memoryview(pending)[:end])
        columns, malformed = _parsed(rows, dialect, positions)
        cells = columns[0]
        if not len(cells) or cells[-1].as_py() != SENTINEL:
            if len(pending) > MAX_LINE_BYTES:
                raise too_long(f"{name}, after line {line - 1:,}", "quoted cell")
            retry_at = min(2 * len(pending), MAX_LINE_BYTES)  # doubling keeps the time linear
            continue
        lines = count_byte(rows, b"\n")
        if lines >= len(cells) + len(malformed):  # some cell spans lines
            _check_quotes(rows, dialect.separator, name, line)
        for row in malformed:
            if row.text.replace(dialect.separator, "").strip():
                before = re.search(rb"(?<![^\r\n])%s[\r\n]" % re.escape(row.text.encode()), rows)
                line += len(rows[: before.start() if before else 0].splitlines())
                raise WordvaneError(
                    f"{name}, line {line:,}: has {row.actual_columns} cells and the table has "
                    f"{row.expected_columns}; a cell that holds {dialect.separator!r} or a line "
                    "break must be in double quotes"
                )
        yield [column[:-1] for column in columns], len(malformed)
        del pending[:end]
        line, retry_at = line + lines, 0
    if pending:
        opening = max(
            pending.rfind(before + b'"') for before in (dialect.separator.encode(), b"\n")
        )
        line += pending.count(b"\n", 0, opening + 1)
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


def _parsed(rows: bytes, dialect: Dialect, positions: Sequence[int]) -> tuple[list[Any], list[Any]]:
    import pyarrow.csv

    malformed: list[Any] = []

    def skip(row: Any) -> str:
        malformed.append(row)
        return "skip"

    names = list(map(str, range(len(dialect.names))))
    data = rows + dialect.separator.join([SENTINEL] * len(names)).encode() + b"\n"
    table = pyarrow.csv.read_csv(
        pyarrow.py_buffer(data),
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=min(len(data) + 1, 2**31 - 1)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if dialect.quoted else False,
            newlines_in_values=dialect.quoted,
            ignore_empty_lines=False,
            invalid_row_handler=skip,
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=[names[at] for at in set(positions)],
            column_types=dict.fromkeys(names, pyarrow.string()),
            check_utf8=False,
        ),
    )
    return [table.column(names[at]) for at in positions], malformed
