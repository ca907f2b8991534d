"""The scoring calls that programs make in loops: a block, a sentence or a word at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from wordvane.lm.markers import NO_CONTEXT, START, UNKNOWN
from wordvane.lm.results import Totals
from wordvane.lm.vocabulary import MarkedVocabulary, ScoreStream
from wordvane.text.parallel import spans

BLOCK_LENGTH = 1 << 18  # in characters, or tokens

State = tuple[int, ...]
"""What the next score can depend on. Equal states have equal futures."""
Part = tuple[float, int, bool]
"""A token's log10 probability, its matched order, and whether it is unknown."""


def in_blocks(sentences: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """A batch in runs of whole sentences, for threads to share."""
    count = len(sentences)
    each_block = 1 + BLOCK_LENGTH * count // (1 + count + sum(map(len, sentences)))
    return (sentences[span] for span in spans(count, each_block))


class Calls:
    """The way that suits any model."""

    def __init__(self, vocabulary: MarkedVocabulary, order: int, score_stream: ScoreStream) -> None:
        self._vocabulary, self._order, self._score_stream = vocabulary, order, score_stream
        self.no_context: State = ()

    def block_totals(self, sentences: Sequence[Any], bos: bool, eos: bool) -> np.ndarray:
        """A column of `Totals` for each sentence."""
        from wordvane.lm.encoding import add_up_sentences

        stream, ends = self._vocabulary.encode(sentences, bos=bos, eos=eos)
        totals = np.empty((3, len(ends)))
        add_up_sentences(stream, self._score_stream(stream)[0], ends, totals)
        return totals

    def totals(self, text: str, bos: bool, eos: bool) -> Totals:
        total, tokens, unknown = self.block_totals([text], bos, eos)[:, 0].tolist()
        return total, int(tokens), int(unknown)

    def parts(self, text: str, bos: bool, eos: bool) -> list[Part]:
        stream = self._vocabulary.encode([text], bos=bos, eos=eos).stream
        scores, orders = (each.tolist() for each in self._score_stream(stream))
        every = zip(scores, orders, (stream == UNKNOWN).tolist(), strict=True)
        return list(compress(every, orders))  # an order of 0 marks the start of a sentence

    def last(self, rows: list[int]) -> tuple[float, int]:
        """The score and the matched order of a word after at most `order - 1` others."""
        if rows[-1] == START:
            return -math.inf, 0
        scores, orders = self._score_stream(np.array([NO_CONTEXT, *rows], np.int32))
        return scores.item(-1), orders.item(-1)

    @cached_property
    def step(self) -> Callable[[State, int], tuple[float, int, State]]:
        """From a state and a word's row to its score, its matched order and the next state."""

        def step(state: State, row: int) -> tuple[float, int, State]:
            rows = [row] if row == START else [*state, row]
            return *self.last(rows), tuple(rows[max(0, len(rows) - self._order + 1) :])

        return step
