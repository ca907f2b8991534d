"""Kernels that walk the trie.

A search mostly waits for memory. So many run in step, and none of them branches on what it finds.
Each step is a short loop of its own, so that LLVM does its arithmetic in vector registers. A
prefetch would prevent that, so prefetches have their own loops.
"""

from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import (
    float_at,
    if_negative,
    peek,
    pick,
    poke,
    prefetch_for_reading,
    stack_array,
    without_gathers,
)
from wordvane.lm.backoff.bits import field, prefetch_field
from wordvane.lm.backoff.level import (
    PROBABILITIES,
    START_WIDTH,
    STARTS,
    WORD_WIDTH,
    WORDS,
    backoff_place,
    find_in_list,
    first_child,
    in_registers,
    prefetch_mark,
    prefetch_weight,
    weight,
)
from wordvane.lm.markers import NO_CONTEXT, START

WINDOW = 1024  # searches in step; with more, scoring would not fit a thread's stack of 256 KB
STEPS = 3  # of a binary search, between looks at which searches are still long
SHORT_RUN = 1 << STEPS

new_window = stack_array(np.int64, WINDOW + 1)


@inline
def _bisect(level: Any, count: int, lows: Any, lengths: Any, words: Any) -> None:
    """Takes STEPS steps of each binary search, in the run of children from `lows` on."""
    for _ in range(STEPS):
        for each in range(count):
            low, length = peek(lows, each), peek(lengths, each)
            middle = low + (length >> 1)
            is_past = field(level[WORDS], level[WORD_WIDTH], middle) > peek(words, each)
            poke(lows, each, pick(is_past, low, middle))
            poke(lengths, each, length - (length >> 1))


@inline
def _prefetch_middle(level: Any, low: int, length: int) -> None:
    """Asks for the middle word of a run and those beside it, which may be in another line."""
    middle = level[WORDS] + ((low + (length >> 1)) * level[WORD_WIDTH] >> 3)
    prefetch_for_reading(middle - 8)
    prefetch_for_reading(middle + 15)


@inline
def _shorten_runs(level: Any, count: int, lows: Any, lengths: Any, words: Any) -> None:
    """Bisects until no run is longer than SHORT_RUN. The long ones are kept side by side."""
    which, own_lows, own_lengths, own_words = new_window(), new_window(), new_window(), new_window()
    for each in range(count):
        poke(which, each, each)
        poke(own_lows, each, peek(lows, each))
        poke(own_lengths, each, peek(lengths, each))
    while True:
        turns, count = count, 0
        for turn in range(turns):
            each, low, length = peek(which, turn), peek(own_lows, turn), peek(own_lengths, turn)
            _prefetch_middle(level, low, length)
            poke(lows, each, low)
            poke(lengths, each, length)
            poke(which, count, each)
            poke(own_lows, count, low)
            poke(own_lengths, count, length)
            poke(own_words, count, peek(words, each))
            count += length > SHORT_RUN
        if not count:
            return
        _bisect(level, count, own_lows, own_lengths, own_words)


@inline
def descend(level: Any, count: int, nodes: Any, words: Any, found: Any, weight_places: Any) -> None:
    """Finds each node's child with the given word, or -1.

    It also tells where the child's probability lies or, for -1, the node's back-off.
    """
    lows, lengths = new_window(), new_window()
    for each in range(count):
        prefetch_mark(level, peek(nodes, each))
    for each in range(count):
        before, through = find_in_list(level, peek(nodes, each))
        poke(lows, each, before)
        poke(lengths, each, through)
    for each in range(count):
        prefetch_field(level[STARTS], level[START_WIDTH], peek(lows, each))
    for each in range(count):
        node, before, through = peek(nodes, each), peek(lows, each), peek(lengths, each)
        low, high = first_child(level, node, before), first_child(level, node + 1, through)
        poke(weight_places, each, backoff_place(before, through))
        poke(lows, each, low)
        # Children are distinct and rising, so word w is among the first w + 1: frequent words
        # have short searches.
        poke(lengths, each, max(min(high - low, peek(words, each) + 1), 0))
    _shorten_runs(level, count, lows, lengths, words)
    _bisect(level, count, lows, lengths, words)
    for each in range(count):
        low, word = peek(lows, each), peek(words, each)
        hit = (peek(lengths, each) > 0) & (field(level[WORDS], level[WORD_WIDTH], low) == word)
        poke(found, each, low | (hit - 1))
        poke(weight_places, each, pick(hit, low, peek(weight_places, each)))


@inline
def unigram_probability(unigrams: Any, word: int) -> Any:
    return float_at(unigrams[PROBABILITIES] + 4 * word)


@inline
def back_off(score: Any, matched: int, weight: Any, level: int, ngram: int) -> tuple[Any, int]:
    """The back-off rule: a word's score and matched order after one more level.

    An n-gram's probability replaces the score, and a missing one adds its history's back-off.
    """
    missed = if_negative(ngram)
    kept = np.int32(np.float32(score).view(np.int32) & missed)
    return weight + kept.view(np.float32), matched & missed | (level + 1) & ~missed


@inline
def _score_window(
    layout: np.ndarray, stream: Any, start: int, end: int, scores: Any, orders: Any
) -> None:
    places, nodes, words, found = new_window(), new_window(), new_window(), new_window()
    weight_places, predicted, count = new_window(), new_window(), end - start
    for each in range(count):
        word = peek(stream, start + each)
        is_predicted = (word != START) & (word != NO_CONTEXT)
        poke(predicted, each, word | (is_predicted - 1))
        poke(places, each, each)
        poke(found, each, word)
    poke(predicted, count, -1)
    unigrams = in_registers(layout[0])
    for each in range(count):
        word = peek(predicted, each)
        probability = unigram_probability(unigrams, max(word, 0))
        poke(scores, start + each, probability if word >= 0 else np.float32(0))
    for each in range(count):
        poke(orders, start + each, peek(predicted, each) >= 0)
    for level in range(1, len(layout)):
        matches, count = count, 0
        for each in range(matches):
            at, node = peek(places, each) + 1, peek(found, each)
            word = peek(predicted, at)
            poke(places, count, at)
            poke(nodes, count, node)
            poke(words, count, word)
            count += (node | word) >= 0
        row = in_registers(layout[level])
        descend(row, count, nodes, words, found, weight_places)
        for each in range(count):
            prefetch_weight(row, peek(found, each) < 0, peek(weight_places, each))
        for each in range(count):
            at, ngram = start + peek(places, each), peek(found, each)
            value = weight(row, ngram < 0, peek(weight_places, each))
            score, matched = back_off(peek(scores, at), peek(orders, at), value, level, ngram)
            poke(scores, at, score)
            poke(orders, at, matched)


@kernel
def score_stream(
    layout: np.ndarray, stream: np.ndarray, scores: np.ndarray, orders: np.ndarray
) -> None:
    without_gathers()
    # Backwards, so that each window rewrites the start of the next, which lacked its history.
    end = len(stream)
    while True:
        start = max(0, end - WINDOW)
        _score_window(layout, stream, start, end, scores, orders)
        if start == 0:
            return
        end = start + len(layout) - 1


@kernel
def find_ngrams(layout: np.ndarray, ngrams: np.ndarray, nodes: np.ndarray) -> None:
    """The place of each row's n-gram in its level, or -1."""
    without_gathers()
    rows, parents, words, found = new_window(), new_window(), new_window(), new_window()
    total, order = ngrams.shape
    for start in range(0, total, WINDOW):
        count = min(WINDOW, total - start)
        for each in range(count):
            poke(rows, each, start + each)
            poke(found, each, peek(ngrams, (start + each) * order))
            poke(nodes, start + each, -1)
        for level in range(1, order):
            matches, count = count, 0
            for each in range(matches):
                row, node = peek(rows, each), peek(found, each)
                poke(rows, count, row)
                poke(parents, count, node)
                poke(words, count, peek(ngrams, row * order + level))
                count += node >= 0
            descend(in_registers(layout[level]), count, parents, words, found, new_window())
        for each in range(count):
            poke(nodes, peek(rows, each), peek(found, each))
