"""The table of a back-off model's n-grams, which is used straight from a mapped file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.backoff import search
from wordvane.lm.backoff.bits import pack, packed_length, unpack
from wordvane.lm.markers import NO_CONTEXT, START
from wordvane.lm.vocabulary import ScoreStream
from wordvane.parallel import in_order, spans
from wordvane.settings.base import ALL_CORES
from wordvane.settings.language_model import MAX_ORDER
from wordvane.storage.container import Record, read_only

MAX_NGRAMS = 2**31 - 2
NGRAMS_PER_BLOCK = 1 << 16
BYTES_PER_NGRAM = 14


class Level(NamedTuple):
    """The n-grams of one order, sorted by history and then by word. Logarithms are base 10.

    A history is an n-gram of the order below, and is named by its place there. Unigrams are the
    vocabulary's words, and share the one empty history.
    """

    starts: np.ndarray
    """Where each history's n-grams begin, and where the last end."""
    backoffs: np.ndarray
    """The weight, for each history, of the words that it has no n-gram for."""
    words: np.ndarray
    probabilities: np.ndarray

    def histories(self) -> np.ndarray:
        """The history of each n-gram."""
        return np.repeat(np.arange(len(self.backoffs), dtype=np.int32), np.diff(self.starts))


def starts_of(histories: np.ndarray, count: int) -> np.ndarray:
    """The inverse of `Level.histories`."""
    return np.append(0, np.bincount(histories, minlength=count).cumsum()).astype(np.int32)


def sorted_distinct(histories: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The rows that put n-grams in a level's order, with only the first of any that repeat."""
    keys = histories.astype(np.int64) << 32 | words
    if (keys[1:] > keys[:-1]).all():
        return np.arange(len(keys))
    rows = _stable_order(words)
    rows = rows[_stable_order(histories[rows])]
    return rows[np.diff(keys[rows], prepend=-1) != 0]  # type: ignore[no-any-return]


def without_dropped(levels: Iterable[tuple[Level, np.ndarray | None]]) -> Iterator[Level]:
    """The levels with only their marked n-grams, or all for None. No mark may lack its history."""
    kept_histories = None
    for level, kept in levels:
        starts, backoffs, words, probabilities = level
        if kept is not None:
            places = np.zeros(len(kept) + 1, np.int32)
            np.cumsum(kept, out=places[1:])
            starts, words, probabilities = places[starts], words[kept], probabilities[kept]
        if kept_histories is not None:
            starts, backoffs = starts[np.append(kept_histories, True)], backoffs[kept_histories]
        yield Level(starts, backoffs, words, probabilities)
        kept_histories = kept
        del level, starts, backoffs, words, probabilities  # before the next is made


def with_ngrams(levels: Iterable[Level]) -> Iterator[tuple[Level, np.ndarray]]:
    """Each level, and its n-grams as a matrix of word ids."""
    ngrams = np.empty((1, 0), np.int32)
    for level in levels:
        ngrams = np.column_stack([ngrams.take(level.histories(), axis=0), level.words])
        yield level, ngrams


@dataclass(frozen=True, eq=False)
class Trie:
    """Every level, with words and starts packed into `bits` and the logarithms in `weights`."""

    bits: np.ndarray
    weights: np.ndarray
    layout: np.ndarray

    @classmethod
    def from_levels(cls, levels: Iterable[Level], below: "Trie | None" = None) -> Self:
        """Packs each level as it comes, on top of the orders of another trie if one is given."""
        counts, bits, weights = (
            (below.counts, [below.bits], [below.weights]) if below else ([], [], [])
        )
        for level in levels:
            counts.append(len(level.words))
            if counts[-1] > MAX_NGRAMS:
                raise WordvaneError(f"a model holds at most {MAX_NGRAMS:,} n-grams of an order")
            bits += pack(level.words, _width(counts[0])), pack(level.starts, _width(counts[-1]))
            weights += level.probabilities, level.backoffs
            del level
        return cls(
            _concatenated(bits, np.uint64), _concatenated(weights, np.float32), _layout(counts)[0]
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Kernels trust the layout, so it is worked out afresh and held against the arrays."""
        counts, bits, weights = (
            record.values["counts"],
            *map(record.arrays.get, ("bits", "weights")),
        )
        if not 1 <= len(counts) <= MAX_ORDER or not 0 <= min(counts) <= max(counts) <= MAX_NGRAMS:
            raise ValueError("its counts of n-grams are impossible")
        layout, *lengths = _layout(counts)
        shapes = [(array.dtype, *array.shape) for array in (bits, weights)]  # type: ignore[union-attr]
        if shapes != list(zip((np.uint64, np.float32), lengths, strict=True)):
            raise ValueError("its arrays do not match its counts of n-grams")
        return cls(bits, weights, layout)  # type: ignore[arg-type]

    def to_record(self) -> Record:
        return Record("trie", {"counts": self.counts}, {"bits": self.bits, "weights": self.weights})

    @property
    def counts(self) -> list[int]:
        """How many n-grams each order has."""
        return self.layout[:, search.COUNT].tolist()  # type: ignore[no-any-return]

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.bits, self.weights, self.layout

    def truncated(self, order: int) -> Self:
        layout, packed, weights = _layout(self.counts[:order])
        return type(self)(self.bits[:packed], self.weights[:weights], layout)

    def level(self, order: int, histories: slice = slice(None)) -> Level:
        """The n-grams of one order; or those of a run of its histories, as if they were all."""
        count, words, word_width, starts, width, probabilities, backoffs = self.layout[
            order - 1
        ].tolist()
        first, last, _ = histories.indices(self.counts[order - 2] if order > 1 else 1)
        bounds = unpack(self.bits, starts + first * width, width, last - first + 1)
        low, high = bounds.item(0), bounds.item(-1)
        if high > count or (bounds[1:] < bounds[:-1]).any():
            raise WordvaneError("the model's file is damaged: its n-grams are out of order")
        ids = unpack(self.bits, words + low * word_width, word_width, high - low)
        if ids.max(initial=0) >= self.counts[0]:
            raise WordvaneError("the model's file is damaged: it holds ids that are no word")
        return Level(
            bounds - low,
            self.weights[backoffs + first : backoffs + last],
            ids,
            self.weights[probabilities + low : probabilities + high],
        )

    def tables(self) -> Iterator[tuple[Level, np.ndarray]]:
        return with_ngrams(map(self.level, range(1, len(self.layout) + 1)))

    def find(self, ngrams: np.ndarray, threads: int = ALL_CORES) -> np.ndarray:
        """The place of each n-gram of a matrix in its level, or -1."""
        nodes = ngrams[:, 0].copy()

        def descend(span: slice) -> None:
            for level, words in enumerate(ngrams[span, 1:].T.copy(), 1):
                search.find_children(self.bits, self.layout, level, nodes[span], words)

        list(in_order(descend, spans(len(ngrams), NGRAMS_PER_BLOCK), threads))
        return nodes

    def score(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, orders = np.empty(len(stream), np.float32), np.empty(len(stream), np.uint8)
        search.score_stream(*self.arrays, stream, scores, orders)
        return scores, orders


def score_last_words(score_stream: ScoreStream, ngrams: np.ndarray) -> np.ndarray:
    """The log probability of each n-gram's last word after its others."""

    def score(span: slice) -> np.ndarray:
        fragments = np.pad(ngrams[span], ((0, 0), (1, 0)), constant_values=NO_CONTEXT)
        scores = score_stream(fragments.ravel())[0].reshape(fragments.shape)[:, -1]
        return np.where(fragments[:, -1] == START, -np.inf, scores)

    blocks = in_order(score, spans(len(ngrams), NGRAMS_PER_BLOCK))
    return np.concatenate([np.empty(0, np.float32), *blocks])


def from_log10(logarithms: np.ndarray) -> np.ndarray:
    return np.exp(logarithms.astype(np.float64) * np.log(10))  # type: ignore[no-any-return]


class RepeatedNgramError(ValueError):
    """Its argument is the row of the table that repeats an earlier one."""


def unigram_trie(probabilities: np.ndarray) -> Trie:
    ids = np.arange(len(probabilities), dtype=np.int32)
    return Trie.from_levels([Level(np.array([0, len(ids)]), np.zeros(1), ids, probabilities)])


def extended(
    trie: Trie,
    backoffs: np.ndarray,
    ngrams: np.ndarray,
    probabilities: np.ndarray,
    next_backoffs: np.ndarray,
) -> tuple[Trie, np.ndarray]:
    """The trie with one more order, and that order's back-offs, sorted.

    `backoffs` are those of the present top order. A history that the trie lacks is added with
    the probability that backing off gave it, so no score changes.
    """
    histories = trie.find(ngrams[:, :-1])
    if (histories < 0).any():
        missing = np.unique(ngrams[histories < 0, :-1], axis=0)
        *_, (top, present) = trie.tables()
        trie, backoffs = extended(
            trie.truncated(len(trie.counts) - 1),
            top.backoffs,
            np.concatenate([present, missing]),
            np.append(top.probabilities, np.minimum(score_last_words(trie.score, missing), 0)),
            np.append(backoffs, np.zeros(len(missing), np.float32)),
        )
        histories = trie.find(ngrams[:, :-1])
    words = ngrams[:, -1].copy()
    rows = sorted_distinct(histories, words)
    if len(rows) < len(ngrams):
        raise RepeatedNgramError(np.setdiff1d(np.arange(len(ngrams)), rows).item(0))
    level = Level(starts_of(histories, len(backoffs)), backoffs, words[rows], probabilities[rows])
    return Trie.from_levels([level], trie), next_backoffs[rows]


def _width(largest: int) -> int:
    return max(1, largest.bit_length())


def _layout(counts: list[int]) -> tuple[np.ndarray, int, int]:
    """Where each column lies, and the lengths of the two arrays. The unigrams' weights lead."""
    rows, packed, weights = [], 0, 0
    for histories, count in zip([1, *counts], counts, strict=False):
        row = [count]
        for items, width in (count, _width(counts[0])), (histories + 1, _width(count)):
            row += 64 * packed, width
            packed += packed_length(items, width)
        rows.append([*row, weights, weights + count])
        weights += count + histories
    return np.array(rows, np.int64), packed, weights


def _concatenated(pieces: list[np.ndarray], dtype: type) -> np.ndarray:
    """Joins arrays, letting go of each as it is copied, so that memory does not double."""
    joined: np.ndarray = np.empty(sum(map(len, pieces)), dtype)
    end = 0
    while pieces:
        start, end = end, end + len(pieces[0])
        joined[start:end] = pieces.pop(0)
    return read_only(joined)


def _stable_order(values: np.ndarray) -> np.ndarray:
    """A stable argsort by way of a plain sort, which NumPy vectorises."""
    keys = values.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(values), dtype=np.int32)
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys
