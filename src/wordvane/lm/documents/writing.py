"""Writing records back with more columns, as JSON Lines, CSV, Parquet or plain lines.

Within one format a record keeps what it had: its bytes in JSON Lines, its cells' text in CSV, and
its types in Parquet. Text that is new to CSV is escaped, so that no spreadsheet runs it.
"""

import json
import math
from collections.abc import Iterable
from typing import Any, BinaryIO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wordvane.errors import WordvaneError
from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.documents.scores import with_columns
from wordvane.storage.container import read_only
from wordvane.storage.files import Location, is_compressed
from wordvane.storage.writer import output_suffix
from wordvane.text.sources.dialect import FORMULA, Dialect
from wordvane.text.sources.excel import is_sheet
from wordvane.text.sources.records import (
    Records,
    offsets_of,
    one_array,
    one_column,
    split_text,
    text_array,
    text_scalar,
)

Format = Literal["jsonl", "csv", "tsv", "parquet", "txt"]
FORMATS: dict[str, Format] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".csv": "csv",
    ".tsv": "tsv",
    ".txt": "txt",
}
ROW_GROUP_BYTES = 1 << 25
OPENING_BRACE, CLOSING_BRACE = b"{}"
NEGATIVE_NUMBER = r"^-(\d+\.?\d*([eE][-+]?\d+)?|inf)$"


def format_of(output: Location) -> Format | None:
    """None for a stream, which has no suffix to tell it."""
    suffix = output_suffix(output, for_stream="stream")
    if suffix != "stream" and suffix not in FORMATS:
        raise WordvaneError(f"{output}: scores are written as .jsonl, .csv, .tsv or .parquet")
    if FORMATS.get(suffix) == "parquet" and is_compressed(output):
        raise WordvaneError(f"{output}: Parquet is compressed within; end the name with .parquet")
    return FORMATS.get(suffix)


def prepared(records: Records, scores: Any, form: Format) -> Any:
    """A table of the records with their scores; for a format of lines, one column of those."""
    table = records.table
    if form == "txt":
        if records.kind != "lines":
            raise WordvaneError(
                f"{records.where}: a .txt file cannot hold a table; write .jsonl, .csv or .parquet"
            )
        return one_column(_joined(_text(table[0]), "\n"))
    if form == "jsonl":
        objects = table[0] if records.kind == "records" else _as_json(table, records.where)
        return one_column(_with_fields(one_array(objects), scores))
    if records.kind == "records":
        table = _from_json(table[0], records.where, is_typed=form == "parquet")
    if form != "parquet":
        cells = [_as_text(column, records.where) for column in table.columns]
        names = table.column_names
        if records.kind != "table" or is_sheet(records.where):
            cells = list(map(_without_formulas, cells))
            names = _without_formulas(_spelt(names, records.where)).to_pylist()
        table = pa.Table.from_arrays(cells, names)
    return with_columns(table, scores)


def shared_schema(earlier: Any, later: Any, added: list[str], where: str) -> Any:
    """A schema that holds two tables' columns, with the added ones last."""
    if earlier is None or earlier == later:
        return later
    try:
        schema = pa.unify_schemas([earlier, later], promote_options="permissive")
    except pa.ArrowException as error:
        raise _no_one_type(where, error) from None
    return pa.schema(sorted(schema, key=lambda field: field.name in added), schema.metadata)


def conformed(table: Any, schema: Any, where: str) -> Any:
    """The table with another's columns."""
    if table.schema == schema:
        return table
    if more := [name for name in table.column_names if name not in schema.names]:
        raise WordvaneError(
            f"{where}: has the column {more[0]!r}, which the first file lacks; "
            "score them apart, or write JSON Lines"
        )
    try:
        widened = pa.concat_tables([schema.empty_table(), table], promote_options="permissive")
        return widened.cast(schema)
    except pa.ArrowException as error:
        raise _no_one_type(where, error) from None


def encoded(table: Any, form: Format, dialect: Dialect | None) -> Any:
    """What `write` takes for a table that `prepared` gave."""
    if form == "parquet":
        return table
    if form in ("csv", "tsv"):
        return _bytes(_rows(list(map(_text, table.columns)), form, dialect))
    return _bytes(one_array(table[0]))


def write(
    file: BinaryIO, blocks: Iterable[Any], schema: Any, form: Format, dialect: Dialect | None
) -> None:
    if form == "parquet":
        _write_parquet(file, blocks, schema)
        return
    if form in ("csv", "tsv"):
        names = [text_array([name.encode()]) for name in schema.names]
        file.write(_bytes(_rows(names, form, dialect)))
    for block in blocks:
        file.write(block)


def _write_parquet(file: BinaryIO, tables: Iterable[Any], schema: Any) -> None:
    import pyarrow.parquet

    try:
        writer = pyarrow.parquet.ParquetWriter(file, schema)
    except pa.ArrowNotImplementedError as error:  # such as a field that is always {}
        raise WordvaneError(f"{error}; write JSON Lines") from None
    with writer:
        held, size = [], 0
        for table in tables:
            held.append(table)
            if (size := size + table.nbytes) >= ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held, size = [], 0
        if held:
            writer.write_table(pa.concat_tables(held))


# JSON.


def _with_fields(objects: Any, scores: Any) -> Any:
    """Each object's text, with the scores before its closing brace and a line feed after it."""
    parts: list[Any] = []
    for name, values in zip(scores.column_names, scores.columns, strict=True):
        numbers, null = values.combine_chunks(), text_scalar("null")  # JSON has no infinity
        spelt = pc.if_else(pc.is_finite(numbers), _text(numbers), null).fill_null(null)
        parts += f", {json.dumps(name, ensure_ascii=False)}: ", spelt
    (data, offsets), (fields, bounds) = _buffers(objects), _buffers(_joined(*parts, "}\n"))
    out, ends = np.empty(len(data) + len(fields), np.uint8), np.zeros_like(offsets)
    _insert_fields(data, offsets, fields, bounds, out, ends)
    return split_text(out.data, ends)


@kernel
def _insert_fields(data: Any, offsets: Any, fields: Any, bounds: Any, out: Any, ends: Any) -> None:
    """Copies the records once, where Arrow would to trim, to cut and to join them."""
    for row in range(len(offsets) - 1):
        start, brace = offsets[row], offsets[row + 1] - 1
        while brace > start + 1 and data[brace] != CLOSING_BRACE:
            brace -= 1
        first = bounds[row] + 2 * (data[brace - 1] == OPENING_BRACE)  # `{}` needs no comma
        middle = _copy(data, start, brace, out, ends[row])
        ends[row + 1] = _copy(fields, first, bounds[row + 1], out, middle)


@inline
def _copy(source: Any, start: int, end: int, out: Any, to: int) -> int:
    for at in range(end - start):
        poke(out, to + at, peek(source, start + at))
    return to + end - start


def _as_json(table: Any, where: str) -> Any:
    if len(set(names := table.column_names)) < len(names):
        raise WordvaneError(f"{where}: two columns have one name, which JSON cannot; write CSV")
    columns = [_text(cells) if pa.types.is_temporal(cells.type) else cells for cells in table]
    rows = pa.Table.from_arrays(columns, names).to_pylist()
    return pa.chunked_array([text_array([_dumped(row, where) for row in rows])])


def _dumped(value: Any, where: str) -> bytes:
    def spelt(other: Any) -> str:
        if isinstance(other, bytes):
            raise WordvaneError(f"{where}: has a column of binary data; write .parquet")
        return str(other)

    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=spelt)
    except ValueError as error:
        if isinstance(error, WordvaneError):
            raise
        return _dumped(_finite(value), where)
    return text.encode(errors="backslashreplace")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _from_json(objects: Any, where: str, *, is_typed: bool) -> Any:
    """Python parses them, since Arrow would turn text that looks like a date into one."""
    rows = list(map(json.loads, objects.to_pylist()))
    columns = {}
    for name in {name: None for row in rows for name in row}:
        cells = [row.get(name) for row in rows]
        try:
            columns[name] = pa.array(cells) if is_typed else _spelt(cells, where)
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise _no_one_type(f"{where}, field {name!r}", error) from None
    # A table without columns must still have its rows.
    return pa.table(columns) if columns else one_column(objects).select([])


def _no_one_type(where: str, error: Exception) -> WordvaneError:
    return WordvaneError(
        f"{where}: does not fit one type of column ({str(error)[:200]}); write JSON Lines"
    )


# CSV.


def _as_text(cells: Any, where: str) -> Any:
    if cells.type == pa.uuid():
        return _spelt([cell and str(cell) for cell in cells.to_pylist()], where)
    stored = getattr(cells.type, "storage_type", cells.type)
    is_plain = not (pa.types.is_nested(stored) or "binary" in str(stored))
    return _text(cells) if is_plain else _spelt(cells.to_pylist(), where)


def _spelt(cells: list[Any], where: str) -> Any:
    """Texts as they are, null as nothing, and all else as JSON."""
    return text_array(
        [
            (cell or "").encode(errors="backslashreplace")
            if isinstance(cell, str | None)
            else _dumped(cell, where)
            for cell in cells
        ]
    )


def _without_formulas(cells: Any) -> Any:
    is_formula = pc.and_not(
        pc.match_substring_regex(cells, f"^{FORMULA.pattern}"),
        pc.match_substring_regex(cells, NEGATIVE_NUMBER),
    )
    return pc.if_else(is_formula, _joined("'", cells), cells)


def _rows(columns: list[Any], form: Format, dialect: Dialect | None) -> Any:
    """Lines in the first file's dialect, if it suits the format, with quotes only where needed."""
    is_own = dialect is not None and (dialect.separator == "\t") == (form == "tsv")
    separator = dialect.separator if dialect and is_own else "\t" if form == "tsv" else ","
    quotes = "" if dialect and is_own and not dialect.quoted else '"'
    parts: list[Any] = []
    for cells in columns:
        cells = cells.fill_null(text_scalar(""))
        needs = pc.match_substring_regex(cells, f"[{separator}{quotes}\r\n]")
        quoted = _joined('"', pc.replace_substring(cells, '"', '""'), '"')
        parts += pc.if_else(needs, quoted, cells), separator
    return _joined(*parts[:-1], "\n")


# Arrow strings.


def _text(cells: Any) -> Any:
    return one_array(cells.cast(pa.large_string()))


def _joined(*parts: Any) -> Any:
    every = (text_scalar(part) if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*every)


def _bytes(texts: Any) -> Any:
    data, offsets = _buffers(texts)
    return data[offsets[0] : offsets[-1]].data


def _buffers(texts: Any) -> tuple[np.ndarray, np.ndarray]:
    return read_only(np.frombuffer(texts.buffers()[2] or b"", np.uint8)), offsets_of(texts)
