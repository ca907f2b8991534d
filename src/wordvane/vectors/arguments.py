"""Checking the keys, matrices and counts that callers pass."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wordvane.errors import WordvaneError
from wordvane.storage.keys import Key, KeyTable
from wordvane.vectors.formats.rows import first_bad_row


def as_keys(words: Iterable[Key]) -> KeyTable:
    return words if isinstance(words, KeyTable) else KeyTable.from_keys(distinct_keys(words))


def distinct_keys(words: Iterable[Key]) -> list[Key]:
    """As plain text and integers."""
    if isinstance(words, str):
        raise WordvaneError(f"words is the one string {words!r:.40}; give a list of keys")
    keys = list(words)
    if not {str, int}.issuperset(map(type, keys)):
        keys = KeyTable.from_keys(keys).keys
    if len(set(keys)) < len(keys):
        ((key, count),) = Counter(keys).most_common(1)
        raise WordvaneError(f"the key {key!r} is given {count} times")
    return keys


def as_matrix(
    matrix: ArrayLike, keys: Sequence[Key], dim: int | None = None, kind: DTypeLike = np.float32
) -> np.ndarray:
    """A finite copy, with a row for each key."""
    try:
        with np.errstate(over="ignore"):
            copy = np.asarray(matrix).astype(kind, order="C")
    except (ValueError, TypeError) as error:
        raise WordvaneError(f"vectors must be rows of numbers of one length: {error}") from error
    if dim is not None and copy.shape == (0,):
        copy = copy.reshape(0, dim)
    if copy.ndim != 2 or not copy.shape[1] or dim not in (None, copy.shape[1]):
        raise WordvaneError(
            f"expected rows of {dim or 'one or more'} numbers, found the shape {copy.shape}"
        )
    if len(keys) != len(copy):
        raise WordvaneError(f"there are {len(keys):,} words and {len(copy):,} vectors")
    require_finite(copy, keys)
    return copy


def require_finite(matrix: np.ndarray, keys: Sequence[Key]) -> None:
    if (bad := first_bad_row(matrix)) is not None:
        raise WordvaneError(f"the vector of {keys[bad]!r} holds NaN or an infinity")


def positive_count(name: str, value: int) -> int:
    if not isinstance(value, (int, np.integer)) or value < 1:
        raise WordvaneError(f"{name} is {value!r:.40}; it must be a whole number, 1 or more")
    return int(value)
