"""Kernels over the n-grams of many words: hashing them, adding up their vectors, and the fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.lanes import FLOAT_BYTES, REGISTER_BYTES, add_to, fma, load, store, zeros
from wordvane.jit.memory import address_of, prefetch, prefetch_address
from wordvane.vectors.subwords.ngrams import hash_ngrams

# The dimensions are independent, so the fit takes a cache line of them at a time.
COLUMNS = 16
ROW_BYTES = COLUMNS * FLOAT_BYTES
ROW = tuple(range(0, ROW_BYTES, REGISTER_BYTES))
AHEAD = 32  # rows

_hash_ngrams = inline(hash_ngrams)


class Ragged(NamedTuple):
    """A list for each word: that of word i is `items[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    items: np.ndarray


class Ridge(NamedTuple):
    """The equations `target = scale * sum(strength * row) + noise * dual`, one for each word."""

    ngrams: Ragged
    strengths: np.ndarray
    scales: np.ndarray
    """One over the root of the sum of a word's strengths."""
    noise: np.ndarray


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


@kernel
def sweep(
    order: np.ndarray,
    problem: Ridge,
    targets: np.ndarray,
    duals: np.ndarray,
    sums: np.ndarray,
) -> None:
    """One pass of dual coordinate descent (Hsieh et al. 2008), on `COLUMNS` dimensions.

    Each word in turn changes its dual so that its own equation holds. Throughout, a row of `sums`
    is the sum of `scales * duals` over the words that list it.
    """
    starts, rows = problem.ngrams
    for word in order:
        scale, noise, at = problem.scales[word], problem.noise[word], word * ROW_BYTES
        explained = _weighted_sum(problem.ngrams, word, problem.strengths, sums)
        residual = load(address_of(targets) + at, ROW) - scale * explained
        change = (residual - noise * load(address_of(duals) + at, ROW)) / (1 + noise)
        add_to(address_of(duals) + at, ROW, change)
        for row in rows[starts[word] : starts[word + 1]]:
            add_to(address_of(sums) + row * ROW_BYTES, ROW, scale * change)


@kernel
def weighted_sums(ngrams: Ragged, weights: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """For each word, the weighted sum of its rows of a matrix of `COLUMNS` dimensions."""
    for word in range(len(out)):
        store(address_of(out) + word * ROW_BYTES, ROW, _weighted_sum(ngrams, word, weights, matrix))


@inline
def _weighted_sum(ngrams: Ragged, word: int, weights: np.ndarray, matrix: np.ndarray) -> Any:
    """It also fetches the rows of the words that follow, which are usually next."""
    starts, rows = ngrams
    total = zeros(ROW)
    for at in range(starts[word], starts[word + 1]):
        row, ahead = rows[at], rows[min(at + AHEAD, len(rows) - 1)]
        prefetch_address(address_of(matrix) + ahead * ROW_BYTES)
        prefetch(weights, ahead)
        total = fma(weights[row], load(address_of(matrix) + row * ROW_BYTES, ROW), total)
    return total
