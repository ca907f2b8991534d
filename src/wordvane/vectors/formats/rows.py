"""Collecting parsed rows: the limit, the word filter, duplicate and undecodable keys."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.machine import require_memory
from wordvane.parallel import spans
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.keys import Key, KeyTable, decode_key
from wordvane.storage.quantized import Matrix
from wordvane.vectors.formats.layout import RowLayout

LARGE_BYTES = 1 << 28
BLOCK_NUMBERS = 1 << 17

log = logging.getLogger(__name__)


class RowCountError(WordvaneError):
    """A file that has more or fewer rows than its header says."""


class ParsedRows(NamedTuple):
    """Some rows of a file, with the keys in the file's encoding."""

    keys: list[bytes]
    matrix: np.ndarray


class Content(NamedTuple):
    """What an exchange format holds."""

    words: KeyTable
    matrix: Matrix
    counts: np.ndarray | None = None


def gather(
    blocks: Iterable[ParsedRows],
    name: str,
    layout: RowLayout,
    settings: LoadSettings,
    wanted: set[Key] | None,
    expected_rows: int,
) -> Content:
    """`expected_rows` comes from the file's size; a header is never trusted with memory."""
    limit = settings.limit
    wanted_keys = (
        None if wanted is None else {str(word).encode(errors="replace") for word in wanted}
    )
    most = min(filter(None, (layout.rows, limit, len(wanted_keys or ()))), default=np.inf)
    keys: list[bytes] = []
    matrix = np.empty((0, layout.dim), np.float32)
    seen = undecodable = 0
    for raw_keys, block in blocks:
        if limit is not None:
            raw_keys, block = raw_keys[: limit - seen], block[: limit - seen]
        seen += len(raw_keys)
        new_keys, failures = as_utf8(raw_keys, settings.encoding, settings.undecodable)
        undecodable += failures
        if wanted_keys is not None:
            kept = [row for row, key in enumerate(new_keys) if key in wanted_keys]
            new_keys, block = [new_keys[row] for row in kept], block[kept]
        used, needed = len(keys), len(keys) + len(new_keys)
        if needed > len(matrix):
            matrix = matrix.astype(block.dtype, copy=False)
            room = max(expected_rows, 2 * needed)
            matrix = _grown(matrix[:used], name, int(min(room, most)) if needed <= most else room)
        matrix[used:needed] = block
        keys += new_keys
        if seen == limit:
            break
    if layout.rows not in (None, seen) and seen != limit:
        raise count_mismatch(name, layout, seen)
    warn_of_undecodable(name, undecodable, settings)
    keys, rows = first_occurrences(keys, name)
    return Content(KeyTable.from_encoded(keys), matrix[rows])


def warn_of_undecodable(name: str, count: int, settings: LoadSettings) -> None:
    if count and settings.undecodable == "backslashreplace":
        log.warning(
            f"{name}: {count:,} keys are not {settings.encoding}, and their bytes are kept "
            "as \\xNN; if the file has another encoding, name it with the option encoding"
        )


def count_mismatch(name: str, layout: RowLayout, seen: int) -> WordvaneError:
    advice = f"; if it is an excerpt, limit={seen} reads it" if seen else ""
    return RowCountError(
        f"{name}, line 1: the header says {layout.rows:,} rows and the file has {seen:,}{advice}"
    )


def first_occurrences(keys: list[bytes], name: str) -> tuple[list[bytes], slice | list[int]]:
    """The distinct keys and their rows."""
    if len(set(keys)) == len(keys):
        return keys, slice(len(keys))
    first: dict[bytes, int] = {}
    repeats = [key for row, key in enumerate(keys) if first.setdefault(key, row) != row]
    log.warning(
        f"{name}: {len(repeats):,} rows repeat an earlier key, such as "
        f"{decode_key(repeats[0])!r}; the first of each is kept"
    )
    return list(first), list(first.values())


def first_bad_row(matrix: Matrix) -> int | None:
    """The first row that holds NaN or an infinity."""
    if not isinstance(matrix, np.ndarray):
        matrix = matrix.scales[:, None]
    for span in spans(len(matrix), BLOCK_NUMBERS // (matrix.shape[1] + 1) + 1):
        if np.count_nonzero(finite := np.isfinite(matrix[span])) < finite.size:
            return int(span.start + finite.all(axis=1).argmin())
    return None


def as_utf8(keys: list[bytes], encoding: str, errors: str) -> tuple[list[bytes], int]:
    """The keys in UTF-8, and how many held bytes that had to be escaped."""
    joined = b" ".join(keys)
    if joined.decode(encoding, "backslashreplace").encode() == joined:
        return keys, 0
    escaped = [key.decode(encoding, errors) for key in keys]
    plain = (key.decode(encoding, "ignore") for key in keys)
    return [key.encode() for key in escaped], sum(map(str.__ne__, escaped, plain))


def _grown(matrix: np.ndarray, name: str, rows: int) -> np.ndarray:
    size = matrix.itemsize * rows * matrix.shape[1]
    if size > LARGE_BYTES:
        require_memory(size, f"reading {name}", "read part of it, with limit or words")
    grown = np.empty((rows, matrix.shape[1]), matrix.dtype)
    grown[: len(matrix)] = matrix
    return grown
