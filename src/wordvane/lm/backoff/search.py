"""Kernels that walk the trie.

A search mostly waits for memory. So many run in step, each asking for its next line of memory
while the others take their turn, and none of them branches on what it finds.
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

WINDOW = 256
# The last steps of a search stay within a line or two of memory, so they need no turns.
LAST_STEPS = 3
NEAR = 1 << LAST_STEPS

new_window = stack_array(np.int64, WINDOW + 1)


@inline
def _halved(column: int, width: int, low: int, length: int, word: int) -> tuple[int, int]:
    half = length >> 1
    return pick(field(column, width, low + half) <= word, low + half, low), length - half


@inline
def _prefetch_middle(column: int, width: int, low: int, length: int) -> None:
    """Asks for the middle word of a run and those beside it, which may be in another line."""
    middle = column + ((low + (length >> 1)) * width >> 3)
    prefetch_for_reading(middle - NEAR)
    prefetch_for_reading(middle + NEAR + 7)


@inline
def descend(
    level: np.ndarray,
    count: int,
    nodes: Any,
    words: Any,
    found: Any,
    weight_places: Any,
    is_scoring: bool = True,
) -> None:
    """Finds each node's child with the given word, or -1, by binary searches in step.

    It also tells where the child's probability lies or, for -1, the node's back-off, and
    prefetches that if it `is_scoring`.
    """
    lengths, searching, column, width = new_window(), new_window(), level[WORDS], level[WORD_WIDTH]
    for each in range(count):
        prefetch_mark(level, peek(nodes, each))
    for each in range(count):
        before, through = find_in_list(level, peek(nodes, each))
        prefetch_field(level[STARTS], level[START_WIDTH], before)
        poke(found, each, before)
        poke(lengths, each, through)
    left = 0
    for each in range(count):
        node, before, through = peek(nodes, each), peek(found, each), peek(lengths, each)
        low, high = first_child(level, node, before), first_child(level, node + 1, through)
        poke(weight_places, each, backoff_place(before, through))
        # Children are distinct and rising, so word w is among the first w + 1: frequent words
        # have short searches.
        spare = low + peek(words, each) + 1 - high
        high += spare & if_negative(spare)
        _prefetch_middle(column, width, low, high - low)
        poke(found, each, low)
        poke(lengths, each, high - low)
        poke(searching, left, each)
        left += high - low > NEAR
    while left:
        turns, left = left, 0
        for turn in range(turns):
            each = peek(searching, turn)
            low, length = peek(found, each), peek(lengths, each)
            low, length = _halved(column, width, low, length, peek(words, each))
            _prefetch_middle(column, width, low, length)
            poke(found, each, low)
            poke(lengths, each, length)
            poke(searching, left, each)
            left += length > NEAR
    for each in range(count):
        low, length, word = peek(found, each), max(peek(lengths, each), 0), peek(words, each)
        for _ in range(LAST_STEPS):
            low, length = _halved(column, width, low, length, word)
        hit = (length > 0) & (field(column, width, low) == word)
        poke(found, each, low | (hit - 1))
        place = pick(hit, low, peek(weight_places, each))
        poke(weight_places, each, place)
        if is_scoring:
            prefetch_weight(level, not hit, place)


@inline
def unigram_probability(layout: np.ndarray, word: int) -> Any:
    return float_at(layout[0, PROBABILITIES] + 4 * word)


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
    weight_places = new_window()
    for at in range(start, end):
        word = peek(stream, at)
        predicted = word != START and word != NO_CONTEXT
        poke(scores, at, unigram_probability(layout, word) if predicted else 0)
        poke(orders, at, predicted)
        poke(places, at - start, at)
        poke(found, at - start, word)
    count = end - start
    for level in range(1, len(layout)):
        matches, count = count, 0
        for each in range(matches):
            at, node = peek(places, each) + 1, peek(found, each)
            word = peek(stream, min(at, end - 1))
            poke(places, count, at)
            poke(nodes, count, node)
            poke(words, count, word)
            count += (node >= 0) & (at < end) & (word != START) & (word != NO_CONTEXT)
        row = in_registers(layout[level])
        descend(row, count, nodes, words, found, weight_places)
        for each in range(count):
            at, ngram = peek(places, each), peek(found, each)
            value = weight(row, ngram < 0, peek(weight_places, each))
            score, matched = back_off(peek(scores, at), peek(orders, at), value, level, ngram)
            poke(scores, at, score)
            poke(orders, at, matched)


@kernel
def score_stream(
    layout: np.ndarray, stream: np.ndarray, scores: np.ndarray, orders: np.ndarray
) -> None:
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
            descend(in_registers(layout[level]), count, parents, words, found, new_window(), False)
        for each in range(count):
            poke(nodes, peek(rows, each), peek(found, each))
