"""The n-grams of many words at once, as a sparse matrix, and its product with their vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.vectors.subwords.ngrams import hash_ngrams

_hash_ngrams = inline(hash_ngrams)


class Ragged(NamedTuple):
    """A list for each word: that of word i is `items[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    items: np.ndarray


def hash_words(words: Sequence[bytes], lengths: np.ndarray) -> Ragged:
    """`lengths` has a row for each word: its shortest and its longest n-gram."""
    sizes = np.fromiter(map(len, words), np.int64, len(words)) + 2
    marked = np.frombuffer(b"<%b>" % b"><".join(words), np.uint8)
    most = int(sizes @ (lengths[:, 1] - lengths[:, 0] + 1).clip(0))
    starts, hashes = np.zeros(len(words) + 1, np.int64), np.empty(most, np.int64)
    _hash_words(marked, sizes, lengths, starts, hashes)
    return Ragged(starts, hashes[: starts[-1]])


@kernel
def _hash_words(
    marked: np.ndarray, sizes: np.ndarray, lengths: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    at = 0
    for word in range(len(sizes)):
        spelling, rest = marked[at : at + sizes[word]], out[starts[word] :]
        count = _hash_ngrams(spelling, lengths[word, 0], lengths[word, 1], rest)
        starts[word + 1] = starts[word] + count
        at += sizes[word]


@kernel
def add_ngram_rows(ngrams: Ragged, matrix: np.ndarray, sums: np.ndarray) -> None:
    """Adds to each word's row of `sums` the rows of `matrix` that it lists."""
    for word in range(len(sums)):
        total = sums[word]
        for at in range(ngrams.starts[word], ngrams.starts[word + 1]):
            row = matrix[ngrams.items[at]]
            for column in range(len(total)):
                total[column] += row[column]
