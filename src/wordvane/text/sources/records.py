"""Whole records of a table and their text column, for jobs that write the records back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.text.sources.blocks import is_missing
from wordvane.text.sources.dialect import Dialect

TEXT_FIELD = "text"  # for rows that are only a text

FileKind = Literal["records", "table", "lines", "parquet"]
"""JSON records, a CSV or TSV table, plain lines, or Parquet."""


class Records(NamedTuple):
    """Some rows of a file."""

    kind: FileKind
    where: str
    table: Any
    """An Arrow table of every column. JSON records have one: each object as it was written."""
    documents: Any
    """As `documents_of` gives them."""
    dialect: Dialect | None = None


class Pending(NamedTuple):
    """Rows that have been read but not yet parsed, which any thread may do."""

    parse: Callable[[], Records]
    size: float
    """About how many of the file's bytes they take."""


def check_free(added: Sequence[str], names: Iterable[Any], where: str) -> None:
    """Fails if a table already has one of the columns that will be `added`."""
    for name in names:
        if name in added:
            raise WordvaneError(
                f"{where}: already has {name!r}, which would be lost; give the added columns "
                "other names with --prefix (prefix= in Python)"
            )


def documents_of(cells: Any, where: str) -> Any:
    """A column as Arrow's `large_string`; or as a list, if its cells are lists of tokens."""
    import pyarrow as pa

    if hasattr(getattr(cells, "array", None), "__arrow_array__"):  # pandas, which may hold Arrow
        cells = pa.array(cells) if cells.dtype != object else cells
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        if str(cells.type) in ("string", "large_string", "string_view"):
            cells = one_array(cells.cast(pa.large_string()))
            return cells.fill_null(text_scalar("")) if cells.null_count else cells
        cells = cells.to_pylist()
    cells = list(cells)
    for cell in cells:
        is_scalar = isinstance(cell, str | int | float | np.number) or is_missing(cell)
        if not is_scalar and (isinstance(cell, bytes | Mapping) or not isinstance(cell, Iterable)):
            raise WordvaneError(
                f"{where}: found {type(cell).__name__} {cell!r:.40}; "
                "a document is a text or a list of tokens"
            )
        if not is_scalar:
            return [() if is_missing(cell) else cell for cell in cells]
    # Text from the web often has lone surrogates, which are replaced.
    texts = ("" if is_missing(cell) else str(cell) for cell in cells)
    return text_array([text.encode(errors="replace") for text in texts])


# Arrow's own conversions from Python import pandas, which takes longer than a small job.


def text_array(texts: Sequence[bytes]) -> Any:
    return split_text(b"".join(texts), np.cumsum([0, *map(len, texts)], dtype=np.int64))


def split_text(data: bytes | memoryview, offsets: np.ndarray) -> Any:
    """The Arrow strings between some int64 offsets, without a copy."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def text_scalar(text: str) -> Any:
    return text_array([text.encode()])[0]


def offsets_of(texts: Any) -> np.ndarray:
    """The `len(texts) + 1` offsets of a `large_string` array in its buffer."""
    if not len(texts):
        return np.zeros(1, np.int64)
    return np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :][: len(texts) + 1].copy()


def one_array(cells: Any) -> Any:
    """A column as an array. `combine_chunks` would copy even a single chunk."""
    chunks = getattr(cells, "chunks", [cells])
    return chunks[0] if len(chunks) == 1 else cells.combine_chunks()


def one_column(cells: Any) -> Any:
    import pyarrow as pa

    return pa.Table.from_arrays([cells], [TEXT_FIELD])


def lines_in(piece: bytes) -> Any:
    """Each line of some whole lines, with its line feed, as Arrow strings."""
    ends = np.flatnonzero(np.frombuffer(piece, np.uint8) == ord("\n")) + 1
    return split_text(piece, np.append(0, ends).astype(np.int64))
