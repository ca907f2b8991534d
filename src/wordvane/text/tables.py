"""The text column of a table: JSON Lines, Parquet, pandas, Arrow, or any run of records."""

import itertools
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.storage.arrays import read_only
from wordvane.text.blocks import BLOCK_BYTES, Block, item_blocks
from wordvane.text.decoding import lines_of, whole_lines
from wordvane.text.scanning import CARRIAGE_RETURN, LINE_FEED, SPACE

SAMPLE_ROWS = 200
ARROW_OFFSETS = {"string": np.int32, "large_string": np.int64}
# Numbers, dates and times, however they are punctuated, flags, and a spreadsheet's errors.
NOT_TEXT = re.compile(
    r"[\W\d]*(?:(?<=\d)[TeE][\W\d]+Z?)?|true|false|nan|null|#?n/?a|-?inf(?:inity)?"
    r"|#(?:div/0|ref|value|name|num)[!?]",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


def same_name(name: object, column: str) -> bool:
    return str(name).replace("\ufeff", "").strip().casefold() == column.strip().casefold()


def choose_column(
    names: Sequence[Any], column: str | None, where: str, sample: Callable[[int], Iterable[Any]]
) -> int:
    """The position of the column that was asked for, or else of the only one that holds text."""
    listed = ", ".join(f"{str(name)[:40]!r}" for name in names[:30])
    positions = range(len(names))
    if column is not None:
        found = [at for at in positions if names[at] == column]
        found = found or [at for at in positions if same_name(names[at], column)]
        if not found and column.isdecimal():  # its number, from 1
            found = [at for at in positions if str(at + 1) == column]
        if len(found) != 1:
            problem = f"{len(found)} columns are" if found else "no column is"
            raise WordvaneError(f"{where}: {problem} named {column!r}; its columns are {listed}")
        return found[0]
    found = [at for at in positions if len(names) == 1 or any(map(is_text, sample(at)))]
    if len(found) != 1:
        raise WordvaneError(
            f"{where}: say which column holds the text with --column (column= in Python); "
            f"its columns are {listed}"
        )
    log.info("Reading the column %.60r.", names[found[0]])
    return found[0]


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
    rows: Iterator[tuple[int, Any]]
    if re.match(rb"\s*\[" if may_be_array else rb"\s*\[\s*\{", head):
        rows, unit = enumerate(_parsed(b"".join(chunks).decode(), name, 1), 1), "item"
    else:
        lines = enumerate(itertools.chain.from_iterable(map(lines_of, whole_lines(chunks))), 1)
        rows, unit = ((number, _parsed(line, name, number)) for number, line in lines), "line"
    first = list(itertools.islice(rows, 2))
    table = first[0][1] if may_be_array and len(first) == 1 else None
    if isinstance(table, dict) and {type(cells) for cells in table.values()} == {list}:
        names, columns = list(table), list(table.values())  # one object, with a list a column
        at = choose_column(names, column, name, lambda at: columns[at][:SAMPLE_ROWS])
        return item_blocks(columns[at], name)
    return record_blocks(itertools.chain(first, rows), name, unit, column)


def record_blocks(
    rows: Iterator[tuple[int, Any]], where: str, unit: str, column: str | None
) -> Iterator[Block]:
    """One field of each numbered record. Rows that are all texts or all lists need no field."""
    head = list(itertools.islice(rows, SAMPLE_ROWS))
    records = [row for _, row in head if isinstance(row, Mapping)]
    rows = itertools.chain(head, rows)
    if not head or (not records and column is None):
        return item_blocks((row for _, row in rows), where)
    # A field that was asked for may first appear late, so its absence is judged at the end.
    names = list(dict.fromkeys(name for record in records for name in record))
    field = column
    if column is None or any(same_name(name, column) for name in names):
        at = choose_column(names, column, where, lambda at: (r.get(names[at]) for r in records))
        field = names[at]

    def cells() -> Iterator[Any]:
        found = False
        for number, row in rows:
            if row is None:
                yield None
            elif not isinstance(row, Mapping):
                raise WordvaneError(f"{where}, {unit} {number:,}: {row!r:.40} is not a record")
            elif field in row:
                found = True
                yield row[field]
            else:
                other = [row[name] for name in row if same_name(name, str(field))]
                found = found or bool(other)
                yield other[0] if other else None
        if not found:
            choose_column(names, column, where, lambda _: ())

    return item_blocks(cells(), where)


def parquet_blocks(stream: IO[bytes], name: str, column: str | None) -> Iterator[Block]:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream)
        names = file.schema_arrow.names

        def sample(at: int) -> list[Any]:
            first = itertools.islice(file.iter_batches(SAMPLE_ROWS, columns=[names[at]]), 1)
            return [cell for batch in first for cell in batch.column(0).to_pylist()]

        chosen = names[choose_column(names, column, name, sample)]
        for batch in file.iter_batches(8192, columns=[chosen]):
            batch.validate(full=True)  # the reader does not check that strings are UTF-8
            yield from arrow_blocks(batch.column(0), name)
    except (pyarrow.ArrowException, OSError) as error:
        reason = str(error).splitlines()[0]
        raise WordvaneError(f"{name}: not a sound Parquet file: {reason}") from error


def frame_blocks(source: Any, column: str | None) -> Iterator[Block] | None:
    """The blocks of a table or an Arrow column in memory; None if the source is neither."""
    where = "the table"
    names = list(source) if isinstance(source, Mapping) else getattr(source, "column_names", None)
    names = getattr(source, "columns", None) if names is None else names
    if names is not None and not hasattr(source, "dtype"):  # a Series shows its labels as fields
        table, names = source, list(names)

        def sample(at: int) -> Iterable[Any]:
            cells = itertools.islice(table[names[at]], SAMPLE_ROWS)
            return (cell.as_py() if hasattr(cell, "as_py") else cell for cell in cells)

        source = table[names[choose_column(names, column, where, sample)]]
        if isinstance(source, str) or not isinstance(source, Iterable):
            raise WordvaneError(f"{where}: each column must be a list of cells, not {source!r:.40}")
    elif not hasattr(source, "to_pylist"):
        return None
    if not hasattr(source, "to_pylist"):
        return item_blocks(source, where)
    arrays = getattr(source, "chunks", [source])
    return itertools.chain.from_iterable(arrow_blocks(array, where) for array in arrays)


def arrow_blocks(array: Any, where: str) -> Iterator[Block]:
    """Strings go from Arrow's buffers to blocks without becoming Python objects."""
    step = max(1, -(-len(array) // max(1, round(array.nbytes / BLOCK_BYTES))))
    parts = (array.slice(start, step) for start in range(0, len(array), step))
    if (offset_type := ARROW_OFFSETS.get(str(array.type))) is None:
        yield from item_blocks((cell for part in parts for cell in part.to_pylist()), where)
        return
    for part in parts:
        cells = part.fill_null("") if part.null_count else part  # a null may hide old bytes
        _, bounds, content = cells.buffers()
        offsets = np.frombuffer(bounds, offset_type)[cells.offset :][: len(cells) + 1]
        data = read_only(np.frombuffer(content or b"", np.uint8))
        lines = np.empty(int(offsets[-1] - offsets[0]) + len(cells), np.uint8)
        _one_a_line(data, offsets.astype(np.int64), lines)
        yield Block(lines.tobytes(), is_text=True)


@kernel
def _one_a_line(data: np.ndarray, offsets: np.ndarray, lines: np.ndarray) -> None:
    """Copies each cell, with blanks for its own line breaks, and a line feed after it."""
    for cell in range(len(offsets) - 1):
        shift, end = cell - peek(offsets, 0), peek(offsets, cell + 1)
        for at in range(peek(offsets, cell), end):
            byte = peek(data, at)
            poke(
                lines,
                at + shift,
                SPACE if (byte == LINE_FEED) | (byte == CARRIAGE_RETURN) else byte,
            )
        poke(lines, end + shift, LINE_FEED)


def is_text(cell: Any) -> bool:
    if isinstance(cell, str):
        return not NOT_TEXT.fullmatch(cell.strip())
    return isinstance(cell, Iterable) and not isinstance(cell, Mapping | bytes)


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff")) if text and not text.isspace() else None
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise WordvaneError(
            f"{name}, line {line:,}: not valid JSON ({getattr(error, 'msg', 'too large')}); "
            "JSON Lines has one whole record on each line"
        ) from None
