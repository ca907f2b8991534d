"""Turning a log with one event a row into a sentence of items for each user or session."""

import contextlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wordvane.errors import WordvaneError
from wordvane.parallel import weighted_spans
from wordvane.settings.text import ReadingSettings
from wordvane.storage.keys import encode_key
from wordvane.text.sources.blocks import END_OF_SENTENCE, END_OF_TOKEN, Block, is_missing
from wordvane.text.sources.columns import Batch, unwrapped
from wordvane.text.sources.dates import sortable

BLOCK_EVENTS = 1 << 17
# How databases and spreadsheets export a missing user or time. An item is always taken as written.
MISSING = ["", "NULL", "null", "\\N", "NaN", "nan", "NaT", "None", "<NA>", "NA", "N/A", "#N/A"]

log = logging.getLogger(__name__)


def event_blocks(batches: Iterable[Batch], settings: ReadingSettings) -> Iterator[Block]:
    """Groups come in order of first appearance, and events at one time in the order of their rows.

    Each batch has the items, then the columns of `group_by`, then those of `order_by`.
    """
    names = [settings.column or "the items", *settings.group_columns, *settings.order_columns]
    parts: list[list[Any]] = [[] for _ in names]
    places = set()
    for where, cells in batches:
        places.add(where)
        for at, name in enumerate(names):
            parts[at] += _normalised(
                cells[at], MISSING if at else [""], f"{where}: {name!r}"
            ).chunks
    where = places.pop() if len(places) == 1 else "the log"
    table = _without_empty_cells(pa.table(list(map(_concatenated, parts)), names=names), where)
    if not len(table):
        return
    first_time = 1 + len(settings.group_columns)
    times = [
        sortable(table[at], settings.date_order, f"{where}: the column {names[at]!r}")
        for at in range(first_time, len(names))
    ]
    groups = _group_numbers(table.columns[1:first_time])
    keys = pa.table({str(at): key for at, key in enumerate([groups, *times])})
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    yield from _sentences(table[0], order, np.bincount(groups).cumsum())


def arrow_column(cells: Any) -> Any:
    """Any column as an Arrow one. A mix of numbers and texts becomes texts."""
    if isinstance(cells, pa.ChunkedArray):
        return cells
    with contextlib.suppress(pa.ArrowException, OverflowError):
        if hasattr(cells, "__arrow_c_stream__"):
            return pa.chunked_array(cells)
        return pa.chunked_array([pa.array(cells, from_pandas=True)])
    texts = [None if is_missing(cell) else str(cell) for cell in cells]
    return pa.chunked_array([pa.array(texts, pa.large_string())])


def _normalised(cells: Any, missing: list[str], where: str) -> Any:
    """Texts without surrounding spaces, whole numbers as integers, and null for an empty cell."""
    cells = unwrapped(arrow_column(cells))
    if pa.types.is_nested(cells.type):
        raise WordvaneError(
            f"{where} holds lists or records, and a log has one value in each cell; "
            "if each row is already a sequence, leave out group_by"
        )
    if "string" in str(cells.type):
        cells = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
        return _null_where(pc.is_in(cells, pa.array(missing, cells.type)), cells)
    if pa.types.is_floating(cells.type):  # one empty cell makes pandas store ids as floats
        cells = _null_where(pc.is_nan(cells), cells)
    if not pa.types.is_temporal(cells.type) and "binary" not in str(cells.type):
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())
    return cells


def _null_where(mask: Any, cells: Any) -> Any:
    return pc.if_else(mask, None, cells) if pc.any(mask).as_py() else cells


def _concatenated(chunks: list[Any]) -> Any:
    """One column from many files or batches. If their types differ, it is text."""
    kinds = {chunk.type for chunk in chunks if chunk.null_count < len(chunk)}
    kind = kinds.pop() if len(kinds) == 1 else pa.large_string()
    return pa.chunked_array(
        [
            chunk.cast(kind) if chunk.null_count < len(chunk) else pa.nulls(len(chunk), kind)
            for chunk in chunks
        ],
        kind,
    )


def _without_empty_cells(table: Any, where: str) -> Any:
    complete = table.drop_null()
    if skipped := len(table) - len(complete):
        columns = zip(table.column_names, table.columns, strict=True)
        gaps = ", ".join(f"{c.null_count:,} in {name!r}" for name, c in columns if c.null_count)
        if not len(complete):
            raise WordvaneError(f"{where}: every row has an empty cell ({gaps}); check the columns")
        log.warning(f"{where}: skipped {skipped:,} rows with empty cells ({gaps}).")
    return complete


def _group_numbers(columns: Sequence[Any]) -> np.ndarray:
    """The same number for rows that agree in every column, by first appearance."""
    numbers = _dictionary_encoded(columns[0])[0]
    for column in columns[1:]:
        codes, distinct = _dictionary_encoded(column)
        numbers = _dictionary_encoded(
            pa.chunked_array([numbers.astype(np.int64) * len(distinct) + codes])
        )[0]
    return numbers


def _dictionary_encoded(column: Any) -> tuple[np.ndarray, Any]:
    """Each cell's index among the distinct values, and the distinct values."""
    encoded = column.dictionary_encode().combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def _sentences(items: Any, order: np.ndarray, ends: np.ndarray) -> Iterator[Block]:
    """The items in `order`, with a sentence ending at each of `ends`."""
    codes, distinct = _dictionary_encoded(items)
    keys = distinct if pa.types.is_integer(distinct.type) else distinct.cast(pa.large_string())
    if keys.type == pa.large_string() and pc.all(pc.ends_with(keys, ".0")).as_py():
        keys = pc.replace_substring_regex(keys, r"^(\d+)\.0$", r"\1")  # as pandas saved the ids
    tokens = [encode_key(key) + END_OF_TOKEN for key in keys.to_pylist()]
    if any(END_OF_TOKEN in token[:-1] for token in tokens):
        raise WordvaneError("an item of the log holds a NUL character; is this binary data?")
    encoded = pa.array([*tokens, END_OF_SENTENCE], pa.large_binary())
    stream = np.insert(codes[order], ends, len(tokens))
    bounds = np.append(0, ends) + np.arange(len(ends) + 1)
    for span in weighted_spans(bounds, BLOCK_EVENTS):
        start, stop = bounds[span.start], bounds[span.stop]
        _, offsets, data = encoded.take(stream[start:stop]).buffers()
        size = np.frombuffer(offsets, np.int64)[stop - start]
        yield Block(data[:size].to_pybytes(), is_text=False)
