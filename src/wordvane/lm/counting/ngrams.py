"""Counting: the distinct n-grams of a stream, an order at a time, in time linear in its length.

It is a radix sort, last word first. Take the places where n-grams begin, sorted by n-gram. Putting
each in the bucket of the word before it sorts the n-grams that are one word longer. The same pass
counts the distinct words before each n-gram, which is Kneser-Ney's adjusted count.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke, prefetch, prefetch_byte
from wordvane.lm.markers import END
from wordvane.parallel import in_order, spans

AHEAD = 24
ITEMS_PER_BLOCK = 1 << 20


class Ngrams(NamedTuple):
    """The n-grams of one order, sorted. Shorter ones are named by their place in their order."""

    histories: np.ndarray
    """Each without its last word."""
    suffixes: np.ndarray
    """Each without its first word."""
    words: np.ndarray
    counts: np.ndarray
    adjusted_counts: np.ndarray
    """The distinct words before each; its count, if it starts a sentence or is of the top order."""


def count_ngrams(stream: np.ndarray, words: int, order: int, threads: int) -> Iterator[Ngrams]:
    """Yields the n-grams of each order from 1 up. Every word of the vocabulary is a unigram."""
    counts = np.zeros(words, np.int32)
    _count_words(stream, counts)
    bounds = np.append(0, counts.cumsum())  # where each word's bucket begins
    places, buckets = np.zeros(len(stream) + 2 * AHEAD, np.int32), np.empty(len(stream), np.int64)
    _sort_places(stream, bounds.copy(), places)
    histories, suffixes = np.zeros((2, words), np.int32)
    last_words, firsts = np.arange(words, dtype=np.int32), np.arange(words + 1)
    for length in range(1, order):
        tails = np.full(2 * words, -1, np.int32)
        tails[::2] = bounds[:-1]
        adjusted = np.empty(len(counts), np.int32)
        distinct = _distribute(stream, places, counts, tails, buckets, adjusted)
        yield Ngrams(histories, suffixes, last_words, counts, adjusted)
        del adjusted, counts  # each array goes as soon as it can: together they set the peak
        shorter_firsts, shorter_suffixes = firsts.copy(), suffixes
        suffixes, counts = np.empty(distinct, np.int32), np.empty(distinct, np.int32)
        _collect(buckets, bounds, tails, places, firsts, suffixes, counts)
        if length == order - 1:
            del places, buckets, stream
        last_words = gather(last_words, suffixes, threads)
        histories = gather(histories, suffixes, threads)
        _find_histories(firsts, shorter_firsts, shorter_suffixes, histories)
        del shorter_suffixes
    yield Ngrams(histories, suffixes, last_words, counts, counts)


def gather(values: np.ndarray, places: np.ndarray, threads: int) -> np.ndarray:
    """`values[places]` for items of four bytes, without NumPy's int64 copy of the places."""
    source, result = values.view(np.int32), np.empty(len(places), np.int32)
    blocks = spans(len(places), ITEMS_PER_BLOCK)
    list(in_order(lambda span: _gather(source, places[span], result[span]), blocks, threads))
    return result.view(values.dtype)


@kernel
def _gather(values: np.ndarray, places: np.ndarray, result: np.ndarray) -> None:
    for at in range(len(places)):
        prefetch_byte(values, 4 * peek(places, min(at + 2 * AHEAD, len(places) - 1)))
        poke(result, at, peek(values, peek(places, at)))


@kernel
def _count_words(stream: np.ndarray, counts: np.ndarray) -> None:
    for word in stream:
        counts[word] += 1


@kernel
def _sort_places(stream: np.ndarray, tails: np.ndarray, places: np.ndarray) -> None:
    for place, word in enumerate(stream):
        prefetch(places, tails[word] + 16)
        places[tails[word]] = place
        tails[word] += 1


@kernel
def _distribute(
    stream: np.ndarray,
    places: np.ndarray,
    counts: np.ndarray,
    tails: np.ndarray,
    buckets: np.ndarray,
    adjusted: np.ndarray,
) -> int:
    """Puts each place, with its n-gram, in the bucket of the word before; counts the new n-grams.

    `tails` holds, for each word, the end of its bucket and the n-gram that it got last.
    """
    at = distinct = 0
    for ngram, count in enumerate(counts):
        seen = 0
        for _ in range(count):
            prefetch(stream, peek(places, at + 2 * AHEAD))
            prefetch(tails, 2 * stream[peek(places, at + AHEAD) - 1])
            place, at = peek(places, at) - 1, at + 1
            word = stream[place]  # the stream ends with END, so -1 wraps to the right answer
            if word == END:
                seen += 1
                continue
            tail, is_new = peek(tails, 2 * word), peek(tails, 2 * word + 1) != ngram
            poke(buckets, tail, ngram << 32 | place)
            prefetch(buckets, tail + 8)
            poke(tails, 2 * word, tail + 1)
            poke(tails, 2 * word + 1, ngram)
            seen, distinct = seen + is_new, distinct + is_new
        adjusted[ngram] = seen
    return distinct


@kernel
def _collect(
    buckets: np.ndarray,
    bounds: np.ndarray,
    tails: np.ndarray,
    places: np.ndarray,
    firsts: np.ndarray,
    suffixes: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Reads the buckets back into `places`. A run of one suffix in a bucket is one n-gram."""
    at = ngrams = run = 0
    for word in range(len(bounds) - 1):
        firsts[word], previous = ngrams, -1
        for entry in buckets[bounds[word] : tails[2 * word]]:
            is_new = entry >> 32 != previous
            ngrams, run = ngrams + is_new, (run & (is_new - 1)) + 1
            poke(places, at, entry & 0xFFFFFFFF)
            poke(suffixes, ngrams - 1, entry >> 32)
            poke(counts, ngrams - 1, run)
            previous, at = entry >> 32, at + 1
    firsts[-1] = ngrams


@kernel
def _find_histories(
    firsts: np.ndarray,
    shorter_firsts: np.ndarray,
    shorter_suffixes: np.ndarray,
    middles: np.ndarray,
) -> None:
    """Replaces each n-gram's middle by its history: the same first word, then that middle."""
    for word in range(len(firsts) - 1):
        history = shorter_firsts[word]
        for ngram in range(firsts[word], firsts[word + 1]):
            history += peek(shorter_suffixes, history) != peek(middles, ngram)
            while peek(shorter_suffixes, history) != peek(middles, ngram):
                history += 1
            poke(middles, ngram, history)
