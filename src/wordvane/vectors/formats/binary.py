"""word2vec's binary format: each row is a key, a space and raw float32s, and perhaps a newline."""

import re
from collections.abc import Generator
from typing import BinaryIO

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordvane.errors import WordvaneError
from wordvane.vectors.formats.layout import RowLayout
from wordvane.vectors.formats.rows import ParsedRows, RowCountError, first_bad_row

BLOCK_BYTES = 1 << 19
MAX_KEY_BYTES = 1 << 20
KEY = re.compile(rb"(?:\r\n)?+\n*+([^ ]*+) ")
FLOAT = np.dtype("<f4")
# Letters and misaligned floats read as numbers far above this.
PLAUSIBLE = 1e9


def read_binary(
    head: bytes, stream: BinaryIO, name: str, layout: RowLayout
) -> Generator[ParsedRows]:
    width = FLOAT.itemsize * layout.dim
    # The second branch swallows an unfinished row, which would otherwise be searched for rows.
    row_pattern = re.compile(rb"([^ ]*+ ).{%d}|.+" % width, re.DOTALL)
    data, offset, rows_read = head[layout.start :], layout.start, 0
    while True:
        prefixes = row_pattern.findall(data)
        if prefixes and not prefixes[-1]:
            prefixes.pop()
        if prefixes:
            ends = np.cumsum(np.fromiter(map(len, prefixes), np.intp, len(prefixes)) + width)
            windows = sliding_window_view(np.frombuffer(data, np.uint8), width)
            keys = KEY.findall(b"".join(prefixes))
            rows = ParsedRows(keys, windows[ends - width].view(FLOAT))
            if damage := _first_damage(rows, prefixes):
                row, problem = damage
                yield ParsedRows(keys[:row], rows.matrix[:row])
                where = f"offset {offset + ends[row] - width:,} (row {rows_read + row + 1:,})"
                raise WordvaneError(f"{name}, {where}: {problem}")
            yield rows
            data, offset, rows_read = data[ends[-1] :], offset + ends[-1], rows_read + len(keys)
        if len(data) > width + MAX_KEY_BYTES or not (more := stream.read(BLOCK_BYTES)):
            break
        data += more
    if data.strip():
        raise RowCountError(
            f"{name}, offset {offset:,}: the file is cut off or damaged: the header says "
            f"{layout.rows:,} rows of {layout.dim:,} numbers, and {rows_read:,} are whole"
        )


def binary_rows(keys: list[bytes], matrix: np.ndarray) -> bytes:
    width = FLOAT.itemsize * matrix.shape[1]
    values = np.ascontiguousarray(matrix, FLOAT).reshape(-1).view(np.uint8).data
    pieces: list[bytes | memoryview] = [b"", b" ", b"", b"\n"] * len(keys)
    pieces[0::4] = keys
    pieces[2::4] = [values[start : start + width] for start in range(0, len(values), width)]
    return b"".join(pieces)


def _first_damage(rows: ParsedRows, prefixes: list[bytes]) -> tuple[int, str] | None:
    misaligned = "the rows are out of step; a key holds a space, or the header is wrong"
    if not -PLAUSIBLE < rows.matrix.min() <= rows.matrix.max() < PLAUSIBLE:
        for row in np.flatnonzero(~(np.abs(rows.matrix[:-1]).max(axis=1) < PLAUSIBLE)):
            following = prefixes[row + 1].decode(errors="surrogateescape")
            is_aligned = following[0] == "\n" or following.isprintable()
            if not is_aligned and first_bad_row(rows.matrix[: row + 1]) is None:
                return int(row), misaligned
        if (bad := first_bad_row(rows.matrix)) is not None:
            return bad, "the vector holds NaN or an infinity"
    if b"\n" in b"".join(rows.keys):
        return max(
            0, next(row for row, key in enumerate(rows.keys) if b"\n" in key) - 1
        ), misaligned
    return None
