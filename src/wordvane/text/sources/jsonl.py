"""Reading fields from JSON Lines, a JSON array, or an iterable of dicts."""

import codecs
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.machine import format_size, usable_memory
from wordvane.parallel import spans
from wordvane.settings.text import ReadingSettings
from wordvane.text.sources.arrow import arrow_blocks, frame_events
from wordvane.text.sources.blocks import BLOCK_BYTES, Block, count_byte, item_blocks, text_blocks
from wordvane.text.sources.columns import (
    SAMPLE_ROWS,
    Batch,
    choose_column,
    event_columns,
    require_equal_lengths,
    same_name,
)
from wordvane.text.sources.lines import lines_of, whole_lines, with_line_feeds
from wordvane.text.sources.records import (
    TEXT_FIELD,
    Pending,
    Records,
    check_free,
    documents_of,
    lines_in,
    offsets_of,
    one_column,
    text_array,
)

Rows = Iterable[tuple[int, Any]]
"""Pairs of a line or item number and its record."""
BATCH_RECORDS = 1 << 15
ARRAY_MEMORY = 4  # times its size, for the text and the Python objects


def starts_with_record(head: bytes) -> bool:
    """Whether a file is JSON Lines, whatever its name."""
    try:
        return bool(re.match(rb'\s*\{\s*"', head) and json.loads(head.lstrip().splitlines()[0]))
    except (ValueError, RecursionError):
        return False


def json_blocks(
    chunks: Iterator[bytes], name: str, column: str | None, *, may_be_array: bool
) -> Iterator[Block]:
    rows, chunks, unit = _first_rows(chunks, name, may_be_array)
    if may_be_array and (table := _column_table(rows)):
        names, columns = list(table), list(table.values())
        at = choose_column(names, column, name, lambda at: columns[at][:SAMPLE_ROWS])
        return item_blocks(columns[at], name)
    field = _Field(rows[:SAMPLE_ROWS], name, unit, column)
    if field.holds_texts:
        return _text_line_blocks(rows, chunks, field)
    lines = itertools.chain.from_iterable(map(lines_of, chunks))
    return field.blocks(itertools.chain(rows, _parsed_lines(lines, name, len(rows))))


def json_events(
    chunks: Iterator[bytes], name: str, settings: ReadingSettings, *, may_be_array: bool
) -> Iterator[Batch]:
    """Arrow reads each chunk whose types are those of the first rows, and Python any other."""
    from wordvane.text.sources.events import arrow_column

    rows, chunks, unit = _first_rows(chunks, name, may_be_array)
    if may_be_array and (table := _column_table(rows)):
        yield frame_events(table, name, settings)
        return
    if not (fields := _event_fields(rows, name, settings)):
        return
    yield (first := _event_batch(rows, fields, name, unit))
    pairs, done = zip(fields, first.columns, strict=True), len(rows)
    types = {field: arrow_column(cells[:SAMPLE_ROWS]).type for field, cells in pairs}
    for chunk in chunks:
        if (parsed := _parsed_by_arrow(lines_in(chunk), types)) is not None:
            batch = Batch(name, [parsed[field] for field in fields])
        else:
            batch = _event_batch(_parsed_lines(lines_of(chunk), name, done), fields, name, unit)
        done += len(batch.columns[0])
        yield batch


def json_records(
    chunks: Iterator[bytes],
    name: str,
    column: str | None,
    added: Sequence[str],
    *,
    may_be_array: bool,
) -> Iterator[Pending]:
    """Each record keeps the bytes of its line. Blank lines and `null` are skipped."""
    # `_first_rows` would hold back a last line that ends in CR, in case LF follows.
    chunks = map(with_line_feeds, whole_lines(chunks, name))
    head: list[bytes] = []
    # `head` keeps the bytes of the lines that `_first_rows` parses.
    recording = (head.append(chunk) or chunk for chunk in chunks)  # type: ignore[func-returns-value]
    rows, _, unit = _first_rows(recording, name, may_be_array)
    lines: list[bytes | None] = [*b"".join(head).splitlines()]
    if may_be_array and (table := _column_table(rows)):
        require_equal_lengths(table.values(), name)
        records = (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
        rows, unit = list(enumerate(records, 1)), "item"
    field = _Field(rows[:SAMPLE_ROWS], name, unit, column)
    field.require_in(rows)
    size = sum(map(len, head)) / max(len(rows), 1)
    for span in spans(len(rows), 1 + int(BLOCK_BYTES / max(size, 1))):
        written = lines[span] if unit == "line" else [None] * len(rows[span])
        yield Pending(partial(field.records, rows[span], written, added), size * len(written))

    def parse(chunk: bytes, done: int) -> Records:
        types = {str(field.name): "large_string"} | dict.fromkeys(added, "null")
        written = lines_in(chunk)
        parsed = _parsed_by_arrow(written, types) if field.holds_texts else None
        if parsed is not None and not parsed.column(0).null_count:
            documents = documents_of(parsed.column(0), name)
            return Records("records", name, one_column(written), documents)
        rows = list(_parsed_lines(lines_of(chunk), name, done))
        return field.records(rows, chunk.splitlines(), added)

    done = len(rows)
    for chunk in chunks:
        yield Pending(partial(parse, chunk, done), len(chunk))
        done += count_byte(chunk, b"\n")


def record_events(records: Iterator[Any], where: str, settings: ReadingSettings) -> Iterator[Batch]:
    rows, fields = enumerate(records, 1), None
    while batch := list(itertools.islice(rows, BATCH_RECORDS)):
        fields = fields or _event_fields(batch, where, settings)
        yield _event_batch(batch, fields, where, "item")


def _event_fields(head: Rows, where: str, settings: ReadingSettings) -> list[str]:
    filled = [row for _, row in head if row is not None]
    names = list({name: None for row in filled if isinstance(row, Mapping) for name in row})
    return [names[at] for at in event_columns(names, settings, where)] if filled else []


def _event_batch(rows: Rows, fields: list[str], where: str, unit: str) -> Batch:
    records = [{} if row is None else _record(row, where, unit, number) for number, row in rows]
    return Batch(where, [[record.get(field) for record in records] for field in fields])


def _record(row: Any, where: str, unit: str, number: int) -> Mapping[Any, Any]:
    if not isinstance(row, Mapping):
        raise WordvaneError(f"{where}, {unit} {number:,}: {row!r:.40} is not a record")
    return row


def _first_rows(
    chunks: Iterator[bytes], name: str, may_be_array: bool
) -> tuple[list[tuple[int, Any]], Iterator[bytes], str]:
    """The parsed array or first lines, the remaining chunks, and "item" or "line" for messages."""
    head = next(chunks, b"")
    chunks = itertools.chain([head], chunks)
    if re.match(rb"\s*\[" if may_be_array else rb"\s*\[\s*\{", head):
        rows, unit = list(enumerate(_parsed(_whole_array(chunks, name), name, 1), 1)), "item"
    else:
        chunks, rows, unit = whole_lines(chunks, name), [], "line"
        while len(rows) < SAMPLE_ROWS and (chunk := next(chunks, None)):
            rows += _parsed_lines(lines_of(chunk), name, len(rows))
    return rows, chunks, unit


def _whole_array(chunks: Iterator[bytes], name: str) -> str:
    content, limit = bytearray(), usable_memory() // ARRAY_MEMORY
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            raise WordvaneError(
                f"{name}: a JSON array is read whole, and the free memory allows one of "
                f"{format_size(limit)}; save it as JSON Lines, with one record on each line"
            )
    return content.decode()


def _column_table(rows: list[tuple[int, Any]]) -> dict[str, list[Any]] | None:
    """The table of a file that is one object, with a list for each column."""
    table = rows[0][1] if len(rows) == 1 else None
    return table if isinstance(table, dict) and set(map(type, table.values())) == {list} else None


def record_blocks(
    rows: Iterator[tuple[int, Any]], where: str, unit: str, column: str | None
) -> Iterator[Block]:
    head = list(itertools.islice(rows, SAMPLE_ROWS))
    return _Field(head, where, unit, column).blocks(itertools.chain(head, rows))


class _Field:
    """The text field, chosen from the first rows. Rows that are texts or lists need none."""

    def __init__(self, head: list[Any], where: str, unit: str, column: str | None) -> None:
        records = [row for _, row in head if isinstance(row, Mapping)]
        names = list(dict.fromkeys(name for record in records for name in record))
        self.where, self.name, self._unit, self._names = where, column, unit, names
        self._is_needed = bool(records or (head and column is not None))
        # A named field may first appear late, so it is reported missing only at the end.
        self._is_found = any(column is None or same_name(name, column) for name in names)
        if self._is_found or (records and column is None):
            at = choose_column(names, column, where, lambda at: (r.get(names[at]) for r in records))
            self.name = names[at]
        self.holds_texts = any(isinstance(record.get(self.name), str) for record in records[:1])

    def blocks(self, rows: Rows) -> Iterator[Block]:
        cells = self.cells(rows) if self._is_needed else rows
        return item_blocks((cell for _, cell in cells), self.where)

    def require_in(self, rows: Rows) -> None:
        """Fails now unless some of these rows have the field."""
        if self._is_needed and not self._is_found:
            list(self.cells(rows))

    def records(self, rows: Rows, lines: Sequence[bytes | None], added: Sequence[str]) -> Records:
        """Whole records. An array's item or a bare text is serialised again."""
        written, filled = [], []
        for (number, row), line in zip(rows, lines, strict=True):
            if row is None:
                continue
            filled.append((number, row))
            if not isinstance(row, Mapping):
                row, line = {TEXT_FIELD: row}, None
            check_free(added, row, f"{self.where}, {self._unit} {number:,}")
            if line is None or not row:
                line = json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace")
            written.append(line.removeprefix(codecs.BOM_UTF8))
        cells = (cell for _, cell in (self.cells(filled) if self._is_needed else filled))
        table = one_column(text_array(written))
        return Records("records", self.where, table, documents_of(cells, self.where))

    def cells(self, rows: Rows) -> Iterator[tuple[int, Any]]:
        for number, row in rows:
            if row is None:
                yield number, None
            elif self.name in _record(row, self.where, self._unit, number):
                self._is_found = True
                yield number, row[self.name]
            else:
                other = [row[name] for name in row if same_name(name, str(self.name))]
                self._is_found = self._is_found or bool(other)
                yield number, other[0] if other else None
        if not self._is_found:
            choose_column(self._names, self.name, self.where, lambda _: ())


def _text_line_blocks(first: list[Any], chunks: Iterator[bytes], field: _Field) -> Iterator[Block]:
    """Arrow parses the later chunks where it can, and Python parses the others."""
    yield from text_blocks(field.cells(first), field.where)
    done = len(first)
    for chunk in chunks:
        table = _parsed_by_arrow(lines_in(chunk), {str(field.name): "string"})
        if table is not None and not (cells := table.column(0)).null_count:
            for array in cells.chunks:
                yield from arrow_blocks(array, field.where)
        else:
            cells = lines_of(chunk)
            yield from text_blocks(
                field.cells(_parsed_lines(cells, field.where, done)), field.where
            )
        done += len(cells)


def _parsed_by_arrow(lines: Any, types: Mapping[str, Any]) -> Any:
    """Some fields of each line, if each is one record with these Arrow types; otherwise None."""
    import pyarrow.json

    chunk, starts = lines.buffers()[2], offsets_of(lines)[:-1]
    # Arrow skips blank lines, and some of its versions crash on a line of `null`.
    if not len(starts) or (np.frombuffer(chunk, np.uint8)[starts] != ord("{")).any():
        return None
    try:
        table = pyarrow.json.read_json(
            pyarrow.BufferReader(chunk),
            pyarrow.json.ReadOptions(use_threads=False, block_size=min(len(chunk) + 1, 2**31 - 1)),
            pyarrow.json.ParseOptions(
                explicit_schema=pyarrow.schema(types),
                unexpected_field_behavior="ignore",
            ),
        )
        table.validate(full=True)  # an escape can be a lone surrogate
    except (pyarrow.ArrowException, UnicodeError):
        return None
    return table if len(table) == len(starts) else None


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
