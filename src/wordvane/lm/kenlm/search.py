"""Kernels that apply the back-off rule to KenLM's tables, which are keyed by the last word."""

from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import brief_kernel, inline, kernel
from wordvane.jit.memory import (
    eight_bytes,
    peek,
    pick,
    poke,
    prefetch_byte,
    to_bytes,
    without_gathers,
)
from wordvane.lm.backoff.search import back_off
from wordvane.lm.kenlm.entries import (
    ALL_32_BITS,
    DAMAGED,
    ENDS_HISTORY,
    WINDOW,
    as_float,
    byte_of,
    extend,
    new_window,
    probability_bits,
    weight_bits,
    weight_columns,
)
from wordvane.lm.markers import NO_CONTEXT, START
from wordvane.lm.scoring import State

# Back-offs can lift a score a little above 0. One above this, or NaN, shows damage.
HIGHEST_SCORE = 30.0


@inline
def _score_window(
    data: np.ndarray,
    levels: np.ndarray,
    file_ids: np.ndarray,
    stream: Any,
    start: int,
    end: int,
    scores: Any,
    orders: Any,
) -> None:
    """`longest` has the entry of the longest n-gram so far that ends at each place."""
    ids, longest, places = new_window(), new_window(), new_window()
    nodes, words, found = new_window(), new_window(), new_window()
    probability, backoff = weight_columns(levels, 0)
    last, count = end - start - 1, 0
    for at in range(last + 1):
        word = peek(stream, start + at)
        entry = peek(file_ids, max(word, 0))
        prefetch_byte(data, byte_of(probability, entry))
        poke(ids, at, entry)
        poke(longest, at, entry)
        poke(orders, start + at, (word != START) & (word != NO_CONTEXT))
        poke(places, count, at)
        poke(found, count, entry)
        count += (word != NO_CONTEXT) & (at < last)
    for at in range(last + 1):
        bits = probability_bits(data, probability, peek(ids, at))
        poke(scores, start + at, as_float(pick(peek(orders, start + at) > 0, bits, 0)))
    for level in range(1, len(levels)):
        histories, count = count, 0
        for each in range(histories):
            # A word backs off from its history, until a longer n-gram replaces its score.
            at, bits = peek(places, each) + 1, weight_bits(data, backoff, peek(found, each))
            matched = peek(orders, start + at)
            weight = as_float(pick(matched > 0, bits, 0))
            poke(scores, start + at, peek(scores, start + at) + weight)
            poke(places, count, at)
            poke(nodes, count, peek(longest, at))
            poke(words, count, peek(ids, at - level))
            count += (bits != ENDS_HISTORY) & (matched == level)
        extend(data, levels, level, count, nodes, words, found)
        probability, backoff = weight_columns(levels, level)
        searches, count = count, 0
        for each in range(searches):
            at, entry = peek(places, each), peek(found, each)
            weight = as_float(
                pick(entry < 0, 0, probability_bits(data, probability, max(entry, 0)))
            )
            score, matched = back_off(peek(scores, start + at), level, weight, level, entry)
            poke(scores, start + at, score)
            poke(orders, start + at, matched)
            poke(longest, at, entry)
            poke(places, count, at)
            poke(found, count, entry)
            count += (entry >= 0) & (at < last)


@kernel
def score_stream(
    data: np.ndarray,
    levels: np.ndarray,
    file_ids: np.ndarray,
    stream: np.ndarray,
    scores: np.ndarray,
    orders: np.ndarray,
) -> None:
    without_gathers()
    # Backwards, so that each window rewrites the start of the next, which lacked its history.
    start = end = len(stream)
    while start:
        start = max(0, end - WINDOW)
        _score_window(data, levels, file_ids, stream, start, end, scores, orders)
        end = start + len(levels) - 1
    is_sound = True
    for at in range(len(stream)):
        is_sound &= peek(scores, at) < HIGHEST_SCORE
    if not is_sound:
        raise WordvaneError(DAMAGED)


@inline
def _advance(
    data: np.ndarray,
    levels: np.ndarray,
    file_ids: np.ndarray,
    state: Any,
    length: int,
    word: int,
    following: Any,
) -> tuple[Any, int, int]:
    """A word's score and matched order, and the length of the state that it writes in `following`.

    Item i of a state has the word i + 1 places back, and above it the back-off from there on. As in
    KenLM, a state holds no more words than matter. `following` may be `state` itself.
    """
    nodes, words, found = new_window(), new_window(), new_window()
    entry = first = peek(file_ids, word)
    probability, backoff = weight_columns(levels, 0)
    score, matched, kept = as_float(probability_bits(data, probability, entry)), 1, 0
    for level in range(1, len(levels)):
        item = eight_bytes(state, 8 * level - 8) if level <= length else 0
        if entry >= 0:
            bits = weight_bits(data, backoff, entry)
            poke(following, level - 1, bits << 32 | first)
            kept = kept if bits == ENDS_HISTORY else level
        if level > length or word == START:
            break
        first = item & ALL_32_BITS
        if entry >= 0:
            poke(nodes, 0, entry)
            poke(words, 0, first)
            extend(data, levels, level, 1, nodes, words, found)
            entry, (probability, backoff) = peek(found, 0), weight_columns(levels, level)
        bits = probability_bits(data, probability, entry) if entry >= 0 else item >> 32
        score, matched = back_off(score, matched, as_float(bits), level, entry)
    if not score < HIGHEST_SCORE:
        raise WordvaneError(DAMAGED)
    return (np.float32(-np.inf), 0, kept) if word == START else (score, matched, kept)


@brief_kernel
def step(
    data: np.ndarray, levels: np.ndarray, file_ids: np.ndarray, state: State, word: int
) -> tuple[Any, int, State]:
    items = new_window()
    score, matched, length = _advance(data, levels, file_ids, state, len(state) >> 3, word, items)
    return score, matched, to_bytes(items[:length])


@kernel
def score_next_words(
    data: np.ndarray,
    levels: np.ndarray,
    file_ids: np.ndarray,
    state: State,
    words: np.ndarray,
    scores: np.ndarray,
) -> None:
    for at, word in enumerate(words):
        scores[at] = _advance(data, levels, file_ids, state, len(state) >> 3, word, new_window())[0]


@kernel
def score_stream_by_steps(
    data: np.ndarray,
    levels: np.ndarray,
    file_ids: np.ndarray,
    stream: np.ndarray,
    scores: np.ndarray,
    orders: np.ndarray,
) -> None:
    state, length = new_window(), 0
    for at, word in enumerate(stream):
        scores[at], orders[at] = 0, 0
        if word == NO_CONTEXT:
            length = 0
        else:
            score, orders[at], length = _advance(data, levels, file_ids, state, length, word, state)
            scores[at] = 0 if word == START else score
