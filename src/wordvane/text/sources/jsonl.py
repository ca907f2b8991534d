"""One field of JSON Lines, of a JSON array, or of any run of records."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.text.sources.arrow import arrow_blocks
from wordvane.text.sources.blocks import Block, item_blocks, text_blocks
from wordvane.text.sources.columns import SAMPLE_ROWS, choose_column, same_name
from wordvane.text.sources.lines import lines_of, whole_lines

Rows = Iterable[tuple[int, Any]]
"""Records, each after its number."""


def starts_with_record(head: bytes) -> bool:
    """Whether a file is JSON Lines, whatever its name."""
    try:
        return bool(re.match(rb'\s*\{\s*"', head) and json.loads(head.lstrip().split(b"\n", 1)[0]))
    except (ValueError, RecursionError):
        return False


def json_blocks(
    chunks: Iterator[bytes], name: str, column: str | None, *, may_be_array: bool
) -> Iterator[Block]:
    head = next(chunks)
    chunks = itertools.chain([head], chunks)
    if re.match(rb"\s*\[" if may_be_array else rb"\s*\[\s*\{", head):
        rows, unit = list(enumerate(_parsed(b"".join(chunks).decode(), name, 1), 1)), "item"
    else:
        chunks, rows, unit = whole_lines(chunks, name), [], "line"
        while len(rows) < SAMPLE_ROWS and (piece := next(chunks, None)):
            rows += _parsed_lines(lines_of(piece), name, len(rows))
    table = rows[0][1] if may_be_array and len(rows) == 1 else None
    if isinstance(table, dict) and {type(cells) for cells in table.values()} == {list}:
        names, columns = list(table), list(table.values())  # one object, with a list a column
        at = choose_column(names, column, name, lambda at: columns[at][:SAMPLE_ROWS])
        return item_blocks(columns[at], name)
    field = _Field(rows[:SAMPLE_ROWS], name, unit, column)
    if field.holds_texts:
        return _text_line_blocks(rows, chunks, field)
    lines = itertools.chain.from_iterable(map(lines_of, chunks))
    return field.blocks(itertools.chain(rows, _parsed_lines(lines, name, len(rows))))


def record_blocks(
    rows: Iterator[tuple[int, Any]], where: str, unit: str, column: str | None
) -> Iterator[Block]:
    head = list(itertools.islice(rows, SAMPLE_ROWS))
    return _Field(head, where, unit, column).blocks(itertools.chain(head, rows))


class _Field:
    """The field to read, as the first rows show. Rows that are texts or lists need none."""

    def __init__(self, head: list[Any], where: str, unit: str, column: str | None) -> None:
        records = [row for _, row in head if isinstance(row, Mapping)]
        names = list(dict.fromkeys(name for record in records for name in record))
        self.where, self.name, self._unit, self._names = where, column, unit, names
        self._is_needed = bool(records or (head and column is not None))
        # One that was asked for may first appear late, so its absence is judged at the end.
        self._is_found = any(column is None or same_name(name, column) for name in names)
        if self._is_found or (records and column is None):
            at = choose_column(names, column, where, lambda at: (r.get(names[at]) for r in records))
            self.name = names[at]
        self.holds_texts = any(isinstance(record.get(self.name), str) for record in records[:1])

    def blocks(self, rows: Rows) -> Iterator[Block]:
        cells = self.cells(rows) if self._is_needed else rows
        return item_blocks((cell for _, cell in cells), self.where)

    def cells(self, rows: Rows) -> Iterator[tuple[int, Any]]:
        for number, row in rows:
            if row is None:
                yield number, None
            elif not isinstance(row, Mapping):
                raise WordvaneError(
                    f"{self.where}, {self._unit} {number:,}: {row!r:.40} is not a record"
                )
            elif self.name in row:
                self._is_found = True
                yield number, row[self.name]
            else:
                other = [row[name] for name in row if same_name(name, str(self.name))]
                self._is_found = self._is_found or bool(other)
                yield number, other[0] if other else None
        if not self._is_found:
            choose_column(self._names, self.name, self.where, lambda _: ())


def _text_line_blocks(first: list[Any], pieces: Iterator[bytes], field: _Field) -> Iterator[Block]:
    """Arrow reads each later piece that is regular, and Python reads any other."""
    yield from text_blocks(field.cells(first), field.where)
    done = len(first)
    for piece in pieces:
        if (cells := _regular_cells(piece, str(field.name))) is not None:
            for chunk in cells.chunks:
                yield from arrow_blocks(chunk, field.where)
        else:
            cells = lines_of(piece)
            yield from text_blocks(
                field.cells(_parsed_lines(cells, field.where, done)), field.where
            )
        done += len(cells)


def _regular_cells(piece: bytes, field: str) -> Any:
    """The field of each line, if each is one record in which that is text; otherwise None."""
    import pyarrow.json

    data = np.frombuffer(piece, np.uint8)
    starts = np.append(0, np.flatnonzero(data[:-1] == ord("\n")) + 1)
    # Arrow passes over blank lines, and some of its versions crash on a line of `null`.
    if (data[starts] != ord("{")).any():
        return None
    try:
        table = pyarrow.json.read_json(
            pyarrow.BufferReader(piece),
            pyarrow.json.ReadOptions(use_threads=False, block_size=min(len(piece) + 1, 2**31 - 1)),
            pyarrow.json.ParseOptions(
                explicit_schema=pyarrow.schema({field: pyarrow.string()}),
                unexpected_field_behavior="ignore",
            ),
        )
        table.validate(full=True)  # an escape can spell half of a character
    except (pyarrow.ArrowException, UnicodeError):
        return None
    cells = table.column(0)
    return None if cells.null_count or len(cells) != len(starts) else cells


def _parsed_lines(lines: Iterable[str], name: str, done: int) -> Iterator[tuple[int, Any]]:
    return ((number, _parsed(line, name, number)) for number, line in enumerate(lines, done + 1))


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff")) if text and not text.isspace() else None
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise WordvaneError(
            f"{name}, line {line:,}: not valid JSON ({getattr(error, 'msg', 'too large')}); "
            "JSON Lines has one whole record on each line"
        ) from None
