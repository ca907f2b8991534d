"""The trie's part in scoring one text or one word."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import brief_kernel, implements
from wordvane.jit.memory import eight_bytes, peek, poke, to_bytes
from wordvane.lm.backoff.level import COUNT, weight
from wordvane.lm.backoff.search import (
    back_off,
    descend,
    new_window,
    score_stream,
    unigram_probability,
)
from wordvane.lm.backoff.trie import Trie
from wordvane.lm.compiled_scorer import CompiledScorer, score_words
from wordvane.lm.markers import START
from wordvane.lm.scoring import EMPTY_STATE, State
from wordvane.lm.vocabulary import MarkedVocabulary


class TrieTables(NamedTuple):
    layout: np.ndarray


@implements(score_words, TrieTables)
def _score_words(tables: TrieTables, stream: Any, scores: Any, orders: Any) -> None:
    score_stream(tables.layout, stream, scores, orders)


class TrieScorer(CompiledScorer):
    """A state is the place in the trie of the last word, of the last two, and so on.

    A place is -1 for an n-gram that the model lacks, and so are any past the state's end.
    """

    def __init__(self, vocabulary: MarkedVocabulary, trie: Trie) -> None:
        super().__init__(vocabulary, len(trie.counts), trie.score, TrieTables(trie.layout))

    @functools.cached_property
    def step(self) -> Callable[[State, int], tuple[float, int, State]]:
        return self._bound(_step, self._tables, like=(EMPTY_STATE, 0))


@brief_kernel
def _step(layout: np.ndarray, state: State, word: int) -> tuple[Any, int, State]:
    nodes, words, found, places = new_window(), new_window(), new_window(), new_window()
    score, matched = unigram_probability(layout[0], word), 1
    if word == START:
        score, matched = np.float32(-np.inf), 0
    following = new_window()
    poke(words, 0, word)
    poke(following, 0, word)
    for level in range(1, len(layout)):
        node = eight_bytes(state, 8 * level - 8) if 8 * level <= len(state) else -1
        child = -1
        if 0 <= node < layout[level - 1, COUNT] and word != START:  # it may be of another model
            poke(nodes, 0, node)
            descend(layout[level], 1, nodes, words, found, places)
            child = peek(found, 0)
            value = weight(layout[level], child < 0, peek(places, 0))
            score, matched = back_off(score, matched, value, level, child)
        poke(following, level, child)
    return score, matched, to_bytes(following[: len(layout) - 1])
