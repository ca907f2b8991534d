"""Single calls on a back-off model, each of which enters compiled code just once."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from wordvane.jit.compile import kernel, specialized
from wordvane.jit.memory import peek, poke, stack_array, tuple_setitem
from wordvane.lm.backoff.search import (
    BACKOFFS,
    COUNT,
    PROBABILITIES,
    descend,
    new_window,
    score_rows,
)
from wordvane.lm.backoff.trie import Trie
from wordvane.lm.encoding import add_markers, add_up, name_absent
from wordvane.lm.markers import START, UNKNOWN
from wordvane.lm.scoring import Part, Scorer, State, Totals
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.intern import look_up
from wordvane.text.encode.scan import SENTENCE, find_spans
from wordvane.text.tokenize.tokenizer import Tokenizer

SHORT_TEXT_BYTES = 4000
# Scoring by the file's own index of words costs, for a character and for a call, about as much as
# adding this many words to the kernels' index.
WORDS_PER_CHARACTER, WORDS_PER_CALL = 32, 2000
PART = np.dtype([("score", np.float32), ("order", np.uint8), ("unknown", bool)], align=True)
NO_PARTS = np.empty(0, PART)

_spans = stack_array(np.int32, SHORT_TEXT_BYTES // 2 + 2)
_rows = stack_array(np.int32, SHORT_TEXT_BYTES + 4)
_scores = stack_array(np.float32, SHORT_TEXT_BYTES + 4)
_orders = stack_array(np.uint8, SHORT_TEXT_BYTES + 4)


class CompiledScorer(Scorer):
    """A state is the place in the trie of the last word, of the last two, and so on; or -1."""

    def __init__(self, vocabulary: MarkedVocabulary, trie: Trie) -> None:
        super().__init__(vocabulary, len(trie.counts), trie.score)
        self._trie, self._only_splits = trie, vocabulary.tokenizer == Tokenizer()
        self.no_context = (-1,) * max(1, self._order - 1)
        self._to_spare = len(vocabulary) if vocabulary.words.has_stored_index else 0

    def totals(self, text: str, bos: bool, eos: bool) -> Totals:
        if self._to_spare > 0:
            self._to_spare -= WORDS_PER_CALL + WORDS_PER_CHARACTER * len(text)
            if self._to_spare > 0:
                return self._totals_by_stored_index(text, bos, eos)
        spaced = text if self._only_splits else self._vocabulary.tokenizer.spaced(text)
        if spaced is None or len(data := spaced.encode(errors="surrogatepass")) > SHORT_TEXT_BYTES:
            return super().totals(text, bos, eos)
        totals = self._score_text(data, bos, eos, NO_PARTS)
        if totals[2] and not self._only_splits and self._vocabulary.tokenizer.looks_raw(text):
            tokens: Any = self._vocabulary.tokens_of(text)
            if len(data := " ".join(tokens).encode(errors="surrogatepass")) > SHORT_TEXT_BYTES:
                return super().totals(text, bos, eos)
            return self._score_text(data, bos, eos, NO_PARTS)
        return totals

    def parts(self, text: str, bos: bool, eos: bool) -> list[Part]:
        if (
            not self._only_splits
            or len(data := text.encode(errors="surrogatepass")) > SHORT_TEXT_BYTES
        ):
            return super().parts(text, bos, eos)
        parts = np.empty(len(data) // 2 + 2, PART)
        return parts[: self._score_text(data, bos, eos, parts)[1]].tolist()  # type: ignore[no-any-return]

    def last(self, rows: list[int]) -> tuple[float, int]:
        state, step = self.no_context, self.step
        for row in rows:
            score, matched, state = step(state, row)
        return score, matched

    @functools.cached_property
    def step(self) -> Callable[[State, int], tuple[float, int, State]]:
        return _bound(_step, self._trie.arrays, like=(self.no_context, 0))

    def _totals_by_stored_index(self, text: str, bos: bool, eos: bool) -> Totals:
        """The first few texts do not wait for a large vocabulary to be indexed."""
        words, tokenizer = self._vocabulary.words, self._vocabulary.tokenizer
        rows = [max(words.find(token), UNKNOWN) for token in tokenizer.tokenize(text, words)]
        stream = self._vocabulary.stream_of(rows, bos=bos, eos=eos)
        scores, orders = self._trie.score(stream)
        return sum(scores.tolist()), int(np.count_nonzero(orders)), rows.count(UNKNOWN)

    @functools.cached_property
    def _score_text(self) -> Callable[[bytes, bool, bool, np.ndarray], Totals]:
        arrays = *self._vocabulary.index.table, *self._trie.arrays
        return _bound(_score_text, arrays, like=(b"", True, True, NO_PARTS))


def _bound(kernel: Any, arrays: tuple[Any, ...], like: tuple[Any, ...]) -> Callable[..., Any]:
    """Choosing a kernel's code anew on each call would cost as much as running it."""
    return functools.partial(specialized(kernel, *arrays, *like), *arrays)


@kernel
def _score_text(
    slots: np.ndarray,
    keys: np.ndarray,
    offsets: np.ndarray,
    bits: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    text: bytes,
    bos: bool,
    eos: bool,
    parts: np.ndarray,
) -> Totals:
    """From at most SHORT_TEXT_BYTES of UTF-8 to its totals, and its parts if there is room."""
    starts, ends, ids = _spans(), _spans(), _spans()
    stream, scores, orders = _rows(), _scores(), _orders()
    count = find_spans(text, SENTENCE, starts, ends)
    look_up(text, starts, ends, ids[:count], 0, slots, keys, offsets, 0, False)  # type: ignore[arg-type]
    name_absent(ids[:count], starts, ends)
    ids[count] = SENTENCE_END
    length = add_markers(ids, count + 1, bos, eos, stream, new_window())
    score_rows(bits, weights, layout, stream[:length], scores, orders)
    filled = 0
    for at in range(length if len(parts) else 0):
        if orders[at]:
            part, filled = parts[filled], filled + 1
            part.score, part.order, part.unknown = scores[at], orders[at], stream[at] == UNKNOWN
    return add_up(stream, scores, 0, length)


@kernel
def _step(
    bits: np.ndarray, weights: np.ndarray, layout: np.ndarray, state: State, row: int
) -> tuple[float, int, State]:
    nodes, words, found = new_window(), new_window(), new_window()
    score, matched = (-np.inf, 0) if row == START else (peek(weights, row), 1)
    following = tuple_setitem(state, 0, row if len(layout) > 1 else -1)
    poke(words, 0, row)
    for level in range(1, len(layout)):
        node, child = state[level - 1], -1
        if 0 <= node < layout[level - 1, COUNT] and row != START:  # it may be of another model
            poke(nodes, 0, node)
            descend(bits, layout, level, 1, nodes, words, found)
            child = peek(found, 0)
            if child >= 0:
                score, matched = peek(weights, layout[level, PROBABILITIES] + child), level + 1
            else:
                score = np.float32(score) + peek(weights, layout[level, BACKOFFS] + node)
        if level < len(state):
            following = tuple_setitem(following, level, child)
    return score, matched, following
