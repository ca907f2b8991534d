"""Reading text, log events or whole records from Parquet, pandas and Arrow tables."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import IO, Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.settings.text import ReadingSettings
from wordvane.storage.container import read_only
from wordvane.text.encode.scan import CARRIAGE_RETURN, LINE_FEED, SPACE
from wordvane.text.sources.blocks import BLOCK_BYTES, MAX_LINE_BYTES, Block, item_blocks, too_long
from wordvane.text.sources.columns import (
    SAMPLE_ROWS,
    Batch,
    choose_column,
    event_columns,
    require_equal_lengths,
)
from wordvane.text.sources.records import Pending, Records, check_free, documents_of

BATCH_ROWS = 8192
ARROW_OFFSETS = {"string": np.int32, "large_string": np.int64}


def parquet_blocks(stream: IO[bytes], name: str, column: str | None) -> Iterator[Block]:
    with parquet_file(stream, name) as file:
        chosen = _text_column(file, name, column)
        for batch in file.iter_batches(BATCH_ROWS, columns=[chosen]):
            batch.validate(full=True)  # the reader does not check that strings are UTF-8
            yield from arrow_blocks(batch.column(0), name)


def parquet_records(
    stream: IO[bytes], name: str, column: str | None, added: Sequence[str]
) -> Iterator[Pending]:
    import pyarrow

    def parse(table: Any) -> Records:
        return Records("parquet", name, table, documents_of(table[chosen], name))

    with parquet_file(stream, name, buffer_size=BLOCK_BYTES, pre_buffer=False) as file:
        check_free(added, file.schema_arrow.names, name)
        chosen, rows = _text_column(file, name, column), file.metadata.num_rows
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = 1 + sum(group.total_byte_size for group in groups)
        row_size = os.fstat(stream.fileno()).st_size / max(rows, 1)
        for batch in file.iter_batches(min(1 + BLOCK_BYTES * rows // size, BATCH_ROWS)):
            batch.validate(full=True)
            table = pyarrow.Table.from_batches([batch])
            yield Pending(partial(parse, table), row_size * len(table))
        if not rows:
            yield Pending(partial(parse, file.schema_arrow.empty_table()), 0)


def _text_column(file: Any, name: str, column: str | None) -> Any:
    def sample(at: int) -> list[Any]:
        first = itertools.islice(file.iter_batches(SAMPLE_ROWS, columns=[names[at]]), 1)
        return [cell for batch in first for cell in batch.column(0).to_pylist()]

    names = file.schema_arrow.names
    return names[choose_column(names, column, name, sample)]


def parquet_events(stream: IO[bytes], name: str, settings: ReadingSettings) -> Iterator[Batch]:
    with parquet_file(stream, name) as file:
        names = file.schema_arrow.names
        chosen = [names[at] for at in event_columns(names, settings, name)]
        for batch in file.iter_batches(columns=list(set(chosen))):
            batch.validate(full=True)
            yield Batch(name, [batch.column(column) for column in chosen])


@contextlib.contextmanager
def parquet_file(stream: IO[bytes], name: str, **options: Any) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        yield pyarrow.parquet.ParquetFile(stream, **options)
    except (pyarrow.ArrowException, OSError) as error:
        reason = str(error).splitlines()[0]
        raise WordvaneError(f"{name}: not a valid Parquet file: {reason}") from error


def frame_blocks(source: Any, column: str | None) -> Iterator[Block] | None:
    """The blocks of a table or an Arrow column in memory; None if the source is neither."""
    where = "the table"
    if column_names(source) is not None:
        source = frame_column(source, column)
    elif not hasattr(source, "to_pylist"):
        return None
    if not hasattr(source, "to_pylist"):
        return item_blocks(source, where)
    arrays = getattr(source, "chunks", [source])
    return itertools.chain.from_iterable(arrow_blocks(array, where) for array in arrays)


def frame_column(table: Any, column: str | None) -> Any:
    """The text column of a table in memory."""

    def sample(at: int) -> Iterable[Any]:
        cells = itertools.islice(table[names[at]], SAMPLE_ROWS)
        return (cell.as_py() if hasattr(cell, "as_py") else cell for cell in cells)

    names, where = column_names(table) or [], "the table"
    return _cells(table, names[choose_column(names, column, where, sample)], where)


def frame_events(table: Any, where: str, settings: ReadingSettings) -> Batch:
    names = column_names(table) or []
    columns = [_cells(table, names[at], where) for at in event_columns(names, settings, where)]
    require_equal_lengths(columns, where)
    return Batch(where, columns)


def column_names(source: Any) -> list[Any] | None:
    """None unless the source is a table in memory."""
    names = list(source) if isinstance(source, Mapping) else getattr(source, "column_names", None)
    names = getattr(source, "columns", None) if names is None else names
    # A pandas Series has an attribute for each of its labels, which may include `columns`.
    return None if names is None or hasattr(source, "dtype") else list(names)


def _cells(table: Any, name: Any, where: str) -> Any:
    if isinstance(cells := table[name], str) or not isinstance(cells, Iterable):
        raise WordvaneError(f"{where}: each column must be a list of cells, not {cells!r:.40}")
    return cells


def arrow_blocks(array: Any, where: str) -> Iterator[Block]:
    """Strings go from Arrow's buffers to blocks without becoming Python objects."""
    step = max(1, -(-len(array) // max(1, round(array.nbytes / BLOCK_BYTES))))
    parts = (array.slice(start, step) for start in range(0, len(array), step))
    if (offset_type := ARROW_OFFSETS.get(str(array.type))) is None:
        yield from item_blocks((cell for part in parts for cell in part.to_pylist()), where)
        return
    for part in parts:
        cells = part.fill_null("") if part.null_count else part  # a null may still have bytes
        _, bounds, content = cells.buffers()
        offsets = np.frombuffer(bounds, offset_type)[cells.offset :][: len(cells) + 1]
        if offsets[-1] - offsets[0] > MAX_LINE_BYTES and np.diff(offsets).max() > MAX_LINE_BYTES:
            raise too_long(where, "cell")
        data = read_only(np.frombuffer(content or b"", np.uint8))
        lines = np.empty(int(offsets[-1] - offsets[0]) + len(cells), np.uint8)
        _cells_to_lines(data, offsets.astype(np.int64), lines)
        yield Block(lines.tobytes(), is_text=True)


@kernel
def _cells_to_lines(data: np.ndarray, offsets: np.ndarray, lines: np.ndarray) -> None:
    """Copies each cell, with spaces for its own line breaks, and a line feed after it."""
    for cell in range(len(offsets) - 1):
        shift, end = cell - peek(offsets, 0), peek(offsets, cell + 1)
        for at in range(peek(offsets, cell), end):
            byte = peek(data, at)
            is_break = (byte == LINE_FEED) | (byte == CARRIAGE_RETURN)
            poke(lines, at + shift, SPACE if is_break else byte)
        poke(lines, end + shift, LINE_FEED)
