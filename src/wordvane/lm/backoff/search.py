"""Kernels that walk the trie.

A search mostly waits for memory. So many run in step, each asking for its next line of memory
while the others take their turn, and none of them branches on what it finds.
"""

from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import if_negative, peek, poke, prefetch_byte, stack_array
from wordvane.lm.backoff.bits import field, prefetch_field
from wordvane.lm.markers import NO_CONTEXT, START

# The columns of a trie's layout, which has a row for each order.
COUNT, WORDS, WORD_WIDTH, STARTS, START_WIDTH, PROBABILITIES, BACKOFFS = range(7)
WINDOW = 256

new_window = stack_array(np.int64, WINDOW + 1)


@inline
def descend(
    bits: np.ndarray, layout: np.ndarray, level: int, count: int, nodes: Any, words: Any, found: Any
) -> None:
    """Finds each node's child with the given word, or -1, by binary searches in step."""
    lengths, searching = new_window(), new_window()
    starts, start_width = layout[level, STARTS], layout[level, START_WIDTH]
    column, width, total = layout[level, WORDS], layout[level, WORD_WIDTH], layout[level, COUNT]
    for each in range(count):
        prefetch_field(bits, starts, start_width, peek(nodes, each))
    left = 0
    for each in range(count):
        node = peek(nodes, each)
        # A damaged file must not lead outside itself. Children are distinct and rising, so word
        # w is among the first w + 1: frequent words have short searches.
        low = min(field(bits, starts, start_width, node), total)
        high = min(field(bits, starts, start_width, node + 1), total)
        spare = low + peek(words, each) + 1 - high
        high += spare & if_negative(spare)
        prefetch_field(bits, column, width, (low + high) >> 1)
        poke(found, each, low)
        poke(lengths, each, high - low)
        poke(searching, left, each)
        left += high - low > 1
    while left:
        turns, left = left, 0
        for turn in range(turns):
            each = peek(searching, turn)
            low, half = peek(found, each), peek(lengths, each) >> 1
            low += half & if_negative(
                field(bits, column, width, low + half) - peek(words, each) - 1
            )
            length = peek(lengths, each) - half
            prefetch_field(bits, column, width, low + (length >> 1))
            poke(found, each, low)
            poke(lengths, each, length)
            poke(searching, left, each)
            left += length > 1
    for each in range(count):
        low = peek(found, each)
        hit = (peek(lengths, each) > 0) & (field(bits, column, width, low) == peek(words, each))
        poke(found, each, low | (hit - 1))


# The back-off rule, in two steps so that a weight can be prefetched between them. Order by order,
# an n-gram's probability replaces the score, and a missing one adds its history's back-off.


@inline
def weight_place(layout: np.ndarray, level: int, history: int, ngram: int) -> int:
    """Where the n-gram's probability lies or, if `ngram` is -1, its history's back-off."""
    missed = if_negative(ngram)
    backoff, probability = layout[level, BACKOFFS] + history, layout[level, PROBABILITIES] + ngram
    return backoff & missed | probability & ~missed  # type: ignore[no-any-return]


@inline
def back_off(score: Any, matched: int, weight: Any, level: int, ngram: int) -> tuple[Any, int]:
    """A word's score and matched order after one more level."""
    missed = if_negative(ngram)
    kept = np.int32(np.float32(score).view(np.int32) & missed)
    return weight + kept.view(np.float32), matched & missed | (level + 1) & ~missed


@inline
def _score_window(
    bits: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    stream: Any,
    start: int,
    end: int,
    scores: Any,
    orders: Any,
) -> None:
    places, nodes, words, found = new_window(), new_window(), new_window(), new_window()
    for at in range(start, end):
        word = peek(stream, at)
        predicted = word != START and word != NO_CONTEXT
        poke(scores, at, peek(weights, word) if predicted else 0)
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
        descend(bits, layout, level, count, nodes, words, found)
        for each in range(count):
            poke(nodes, each, weight_place(layout, level, peek(nodes, each), peek(found, each)))
            prefetch_byte(weights, 4 * peek(nodes, each))
        for each in range(count):
            at, weight, ngram = (
                peek(places, each),
                peek(weights, peek(nodes, each)),
                peek(found, each),
            )
            score, matched = back_off(peek(scores, at), peek(orders, at), weight, level, ngram)
            poke(scores, at, score)
            poke(orders, at, matched)


@kernel
def score_stream(
    bits: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    stream: np.ndarray,
    scores: np.ndarray,
    orders: np.ndarray,
) -> None:
    # Backwards, so that each window rewrites the start of the next, which lacked its history.
    end = len(stream)
    while True:
        start = max(0, end - WINDOW)
        _score_window(bits, weights, layout, stream, start, end, scores, orders)
        if start == 0:
            return
        end = start + len(layout) - 1


@kernel
def find_children(
    bits: np.ndarray, layout: np.ndarray, level: int, nodes: np.ndarray, words: np.ndarray
) -> None:
    """Replaces each node by its child with the given word. -1 stands for none, and stays."""
    places, parents, wanted, found = new_window(), new_window(), new_window(), new_window()
    for start in range(0, len(nodes), WINDOW):
        count = 0
        for at in range(start, min(start + WINDOW, len(nodes))):
            places[count], parents[count], wanted[count] = at, nodes[at], words[at]
            count += nodes[at] >= 0
        descend(bits, layout, level, count, parents, wanted, found)
        for each in range(count):
            nodes[places[each]] = found[each]
