"""The neighbours of many words as a CSV or Parquet table, written a block of queries at a time."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import spans
from wordvane.progress import progress_bar
from wordvane.storage.files import Location
from wordvane.storage.formats import parquet_columns
from wordvane.storage.keys import Key, KeyTable
from wordvane.storage.reader import Input
from wordvane.storage.writer import descriptor_of, open_output, output_suffix
from wordvane.text.sources.dialect import FORMULA
from wordvane.vectors.formats.parquet import parquet_keys

COLUMNS = ("query", "rank", "neighbor", "similarity")
BLOCK_QUERIES = 4096
BLOCK_ROWS = 1 << 17

Search = Callable[[Sequence[Key]], Iterable[Sequence[tuple[Key, float]]]]


def table_suffix(path: Location) -> str:
    if (suffix := output_suffix(path, for_stream=".csv")) not in (".csv", ".parquet"):
        raise WordvaneError(f"{path}: a table of neighbours is saved as .csv or .parquet")
    return suffix


def is_table(file: Input) -> bool:
    """Whether a file is such a table, which a new one may replace."""
    header = file.head.removeprefix(codecs.BOM_UTF8).partition(b"\n")[0].decode(errors="replace")
    return list(COLUMNS) in (header.strip().split(","), parquet_columns(file))


def write_neighbors(
    path: Location, words: KeyTable, queries: Sequence[Key], k: int, search: Search
) -> None:
    write = _write_csv if table_suffix(path) == ".csv" else _write_parquet
    with open_output(path) as file, progress_bar(len(queries), stage="neighbours") as bar:

        def blocks() -> Iterator[list[Sequence[Any]]]:
            for span in spans(len(queries), min(BLOCK_QUERIES, BLOCK_ROWS // k + 1)):
                asked = queries[span]
                rows = [
                    (query, rank, *neighbor)
                    for query, found in zip(asked, search(asked), strict=True)
                    for rank, neighbor in enumerate(found, 1)
                ]
                if rows:
                    yield list(zip(*rows, strict=True))
                bar.update(advance=len(asked))

        write(file, path, words, blocks())


def _write_csv(
    file: BinaryIO, path: Location, words: KeyTable, blocks: Iterable[list[Sequence[Any]]]
) -> None:
    import pyarrow as pa
    from pyarrow import csv

    def cells(keys: Sequence[Key]) -> Any:
        return pa.array(map({key: _cell(key) for key in set(keys)}.get, keys), pa.string())

    # Excel takes a file without the mark to be in the system's own code page.
    if descriptor_of(path) is None and not "".join(map(str, words)).isascii():
        file.write(codecs.BOM_UTF8)
    file.write(",".join(COLUMNS).encode() + b"\n")
    for queries, ranks, neighbors, similarities in blocks:
        columns = [
            cells(queries),
            pa.array(ranks),
            cells(neighbors),
            np.array(similarities, np.float32),
        ]
        text = pa.BufferOutputStream()
        csv.write_csv(pa.table(columns, COLUMNS), text, csv.WriteOptions(include_header=False))
        file.write(text.getvalue())


def _cell(key: Key) -> str:
    if not isinstance(key, str):
        return str(key)
    return "'" * bool(FORMULA.match(key)) + key.encode(errors="backslashreplace").decode()


def _write_parquet(
    file: BinaryIO, path: Location, words: KeyTable, blocks: Iterable[list[Sequence[Any]]]
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    key = parquet_keys(words, str(path)).type
    schema = pa.schema(zip(COLUMNS, (key, pa.int32(), key, pa.float32()), strict=True))
    with pq.ParquetWriter(file, schema) as writer:
        for columns in blocks:
            writer.write_table(pa.table(columns, schema=schema))
