"""Parquet: a column of keys, a column of vectors, and perhaps one of counts."""

from typing import IO, Any, BinaryIO

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import spans
from wordvane.storage.keys import KeyTable, encode_key
from wordvane.vectors.formats.rows import Content, first_bad_row, first_occurrences

ROW_GROUP_NUMBERS = 1 << 22


def parquet_keys(words: KeyTable, name: str) -> Any:
    import pyarrow as pa

    try:
        return pa.array(words.keys or pa.array([], pa.string()))
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise WordvaneError(
            f"{name}: Parquet keys must be all text or all 64-bit integers; a .wv file holds any"
        ) from error


def write_parquet(file: BinaryIO, name: str, content: Content) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    words, (rows, dim) = parquet_keys(content.words, name), content.matrix.shape

    def row_group(span: slice) -> Any:
        values = pa.array(np.ascontiguousarray(content.matrix[span]).reshape(-1))
        vectors = pa.FixedSizeListArray.from_arrays(values, dim)
        counts = {} if content.counts is None else {"count": content.counts[span]}
        return pa.table({"word": words[span], "vector": vectors, **counts})

    schema = row_group(slice(0)).schema
    with pq.ParquetWriter(file, schema, use_dictionary=False, write_page_checksum=True) as writer:
        for span in spans(rows, ROW_GROUP_NUMBERS // dim + 1):
            writer.write_table(row_group(span))


def read_parquet(file: IO[bytes], name: str) -> Content:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from wordvane.text.sources.columns import unwrapped

    try:
        table = pq.ParquetFile(file, page_checksum_verification=True).read()
        table = pa.Table.from_arrays(list(map(unwrapped, table.columns)), table.column_names)
        lists = [field.name for field in table.schema if hasattr(field.type, "value_type")]
        others = [column for column in table.column_names if column not in (*lists, "count")]
        words, vectors = _column(table, name, "word", others), _column(table, name, "vector", lists)
        if words.type in (pa.binary(), pa.large_binary()):  # as old writers store text
            words = words.cast(pa.large_string())
        matrix = _matrix(vectors.combine_chunks(), name)
        keys, rows = first_occurrences(list(map(encode_key, words.to_pylist())), name)
        counted = "count" in table.column_names and not table["count"].null_count
        counts = table["count"].cast(pa.int64()).to_numpy()[rows] if counted else None
    except (pa.ArrowException, UnicodeError) as error:
        raise WordvaneError(f"{name}: cannot be read as a table of vectors: {error}") from error
    return Content(KeyTable.from_encoded(keys), matrix[rows], counts)


def _column(table: Any, name: str, usual: str, candidates: list[str]) -> Any:
    if usual not in candidates and len(candidates) != 1:
        raise WordvaneError(
            f"{name}: name one column {usual!r}; the columns are {', '.join(table.column_names)}"
        )
    return table[usual if usual in candidates else candidates[0]]


def _matrix(vectors: Any, name: str) -> np.ndarray:
    import pyarrow.compute as pc

    lengths = pc.list_value_length(vectors).fill_null(0).to_numpy()
    dim = int(lengths.max(initial=getattr(vectors.type, "list_size", 1)))
    if (lengths != dim).any():
        row = int((lengths != dim).argmax())
        raise WordvaneError(f"{name}, row {row + 1:,}: {lengths[row]} numbers instead of {dim}")
    values = vectors.flatten().cast("float32", safe=False).to_numpy(zero_copy_only=False)
    matrix: np.ndarray = values.reshape(-1, dim)
    if (bad := first_bad_row(matrix)) is not None:
        raise WordvaneError(f"{name}, row {bad + 1:,}: the vector holds NaN or an infinity")
    return matrix
