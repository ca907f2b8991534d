"""Counting the n-grams of each order: how often each occurs, and after how many distinct words.

An occurrence is a row: an n-gram's first word, then the words before it, nearest first. The
occurrences of an order come sorted by n-gram. Dropping the first column and sorting by the next,
stably, gives the sorted occurrences of the next order, as in a radix sort. No row has to spell
its n-gram, since two flags on its first word tell where the n-gram and its history change.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import copy_items, peek, pick, poke, prefetch
from wordvane.lm.markers import END, START
from wordvane.lm.sorting import WORD_MASK
from wordvane.parallel import spans
from wordvane.storage.scratch import Scratch

NEW_NGRAM, NEW_HISTORY = WORD_MASK + 1, -(1 << 31)
# The columns of the counts.
OCCURRENCES, EXTENSIONS = range(2)
AHEAD = 16


def unigram_occurrences(
    streams: Iterable[np.ndarray], words: int, order: int, block_rows: int
) -> Iterator[np.ndarray]:
    """A row for each token. A made-up row for each word comes first, so that none is missed."""
    for span in spans(words, block_rows):
        rows = np.full((span.stop - span.start, order), END, np.int32)
        rows[:, 0] = np.arange(span.start, span.stop) | NEW_NGRAM
        yield rows
    for stream in streams:
        for span in spans(len(stream), block_rows):
            rows = np.empty((span.stop - span.start, order), np.int32)
            _fill_occurrences(stream, span.start, rows)
            yield rows


@kernel
def _fill_occurrences(stream: np.ndarray, first: int, rows: np.ndarray) -> None:
    count, width = rows.shape
    for back in range(width):
        for row in range(count):
            at = first + row - back
            poke(rows, row * width + back, peek(stream, at) if at >= 0 else END)


@inline
def adjusted_count(counts: np.ndarray, ngram: int, is_adjusted: bool) -> int:
    """Kneser-Ney counts the distinct words before an n-gram, unless none can come before it."""
    extensions = peek(counts, 2 * ngram + EXTENSIONS)
    return pick(is_adjusted & (extensions > 0), extensions, peek(counts, 2 * ngram + OCCURRENCES))  # type: ignore[no-any-return]


class NgramCounts:
    """The counts of one order's n-grams, in their sorted order. `count` fills it."""

    def __init__(self, scratch: Scratch, order: int, capacity: int, is_top: bool) -> None:
        self.order, self._words = order, scratch.words
        self._dtype = count_type(scratch.rows)
        self.counts = scratch.spool(self._words if order == 1 else capacity, self._dtype, 2)
        """For each n-gram, its OCCURRENCES and its EXTENSIONS: the distinct words before it."""
        self.extensions = scratch.spool(0 if is_top else capacity, np.int32)
        """Those words, flagged where the longer n-gram that they start has a NEW_HISTORY."""
        self.counts_of_counts = np.zeros(5, np.int64)
        """How many n-grams have an adjusted count of 0, 1, 2, 3 and 4."""

    def count(self, occurrences: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Counts sorted occurrences, and yields those of the next order, not yet sorted."""
        last_seen = np.full(self._words, -1, np.int64)
        ngram, history, unfinished = -1, 0, np.zeros((1, 2), self._dtype)
        for rows in occurrences:
            counts = np.empty((len(rows) + 1, 2), self._dtype)
            longer = np.empty((len(rows), rows.shape[1] - 1), np.int32)
            extensions, first = np.empty(len(rows), np.int32), max(ngram, 0)
            counts[:1] = unfinished
            ngram, history, length, distinct = _count(
                rows, last_seen, ngram, history, counts, longer, extensions
            )
            unfinished = counts[ngram - first : ngram - first + 1].copy()
            self._append(counts[: ngram - first])
            self.extensions.append(extensions[:distinct])
            if length:
                yield longer[:length]
        if ngram >= 0:
            self._append(unfinished)

    def _append(self, counts: np.ndarray) -> None:
        if self.order == 1:
            counts[:, OCCURRENCES] -= 1  # the made-up row
            if 0 <= START - len(self.counts) < len(counts):
                counts[START - len(self.counts)] = 0  # it is never predicted
        _count_counts(counts, self.counts_of_counts)
        self.counts.append(counts)


def count_type(tokens: int) -> type[np.signedinteger]:
    return np.int32 if tokens < 2**31 else np.int64


@kernel
def _count(
    rows: np.ndarray,
    last_seen: np.ndarray,
    ngram: int,
    history: int,
    counts: np.ndarray,
    longer: np.ndarray,
    extensions: np.ndarray,
) -> tuple[int, int, int, int]:
    """Goes on from an n-gram, whose counts so far lead `counts`, and the first of its history.

    `last_seen` has the last n-gram that each word came before. Returns the new n-gram and
    history, and the lengths of `longer` and `extensions`.
    """
    count, width = rows.shape
    first, length, distinct = max(ngram, 0), 0, 0
    seen, words_before = np.int64(counts[0, OCCURRENCES]), np.int64(counts[0, EXTENSIONS])
    for row in range(count):
        flags = peek(rows, row * width)
        is_new = flags & NEW_NGRAM != 0
        ngram += is_new
        history = pick(flags < 0, ngram, history)
        seen, words_before = pick(is_new, 0, seen) + 1, pick(is_new, 0, words_before)
        word = peek(rows, row * width + 1) if width > 1 else END
        if word != END:
            prefetch(last_seen, peek(rows, min(row + AHEAD, count - 1) * width + 1))
            last = peek(last_seen, word)
            poke(last_seen, word, ngram)
            flagged = word | NEW_NGRAM * (last != ngram) | NEW_HISTORY * (last < history)
            copy_items(longer, length * (width - 1), rows, row * width + 1, width - 1)
            poke(longer, length * (width - 1), flagged)
            poke(extensions, distinct, flagged)
            length, distinct = length + 1, distinct + (last != ngram)
            words_before += last != ngram
        poke(counts, 2 * (ngram - first) + OCCURRENCES, seen)
        poke(counts, 2 * (ngram - first) + EXTENSIONS, words_before)
    return ngram, history, length, distinct


@kernel
def _count_counts(counts: np.ndarray, counts_of_counts: np.ndarray) -> None:
    for wanted in range(1, len(counts_of_counts)):
        found = 0
        for ngram in range(len(counts)):
            found += adjusted_count(counts, ngram, True) == wanted
        counts_of_counts[wanted] += found
