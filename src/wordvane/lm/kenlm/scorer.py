"""A KenLM file's part in scoring one text or one word."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import implements
from wordvane.jit.memory import stack_array
from wordvane.lm.compiled_scorer import (
    SHORT_TEXT_SPANS,
    CompiledScorer,
    ScoreText,
    WordIndex,
    find_words,
    score_words,
)
from wordvane.lm.kenlm import search
from wordvane.lm.kenlm.layout import BACKOFF, WIDTH
from wordvane.lm.kenlm.words import hash_spans
from wordvane.lm.scoring import EMPTY_STATE, State

_hashes = stack_array(np.uint64, SHORT_TEXT_SPANS)
_bounds = stack_array(np.int32, SHORT_TEXT_SPANS + 1)


class KenlmTables(NamedTuple):
    data: np.ndarray
    """The whole file."""
    levels: np.ndarray
    file_ids: np.ndarray
    """The file's id for each word."""

    @property
    def forgets_history(self) -> bool:
        """One bit cannot mark each history that matters, so KenLM's state drops words that do."""
        return bool(self.levels.item(1, BACKOFF + WIDTH) == 1)


class HashIndex(NamedTuple):
    hashes: WordIndex


@implements(score_words, KenlmTables)
def _score_words(tables: KenlmTables, stream: Any, scores: Any, orders: Any) -> None:
    search.score_stream(tables.data, tables.levels, tables.file_ids, stream, scores, orders)


@implements(find_words, HashIndex)
def _find_words(index: HashIndex, text: Any, starts: Any, ends: Any, ids: Any) -> None:
    hashes, bounds = _hashes()[: len(ids)], _bounds()
    hash_spans(text, starts, ends, hashes)
    for at in range(len(ids) + 1):
        bounds[at] = 8 * at
    find_words(index.hashes, hashes.view(np.uint8), bounds, bounds[1:], ids)


class KenlmScorer(CompiledScorer):
    @functools.cached_property
    def step(self) -> Callable[[State, int], tuple[float, int, State]]:
        return self._bound(search.step, self._tables, like=(EMPTY_STATE, 0))

    @functools.cached_property
    def _score_text(self) -> ScoreText:
        return (lambda *_: None) if self._tables.forgets_history else super()._score_text

    def _word_index(self) -> Any:
        index = super()._word_index()
        return index if self._vocabulary.words.is_spelt else HashIndex(index)
