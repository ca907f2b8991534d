"""Scoring one text or one word with a back-off model, entering compiled code just once."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from wordvane.break_even import Budget
from wordvane.jit.compile import kernel, specialized
from wordvane.jit.memory import peek, poke, stack_array, tuple_setitem
from wordvane.lm.backoff.level import COUNT, weight
from wordvane.lm.backoff.search import (
    back_off,
    descend,
    new_window,
    score_stream,
    unigram_probability,
)
from wordvane.lm.backoff.trie import Trie
from wordvane.lm.encoding import add_markers, add_up, name_absent, scan_mode
from wordvane.lm.markers import START, UNKNOWN
from wordvane.lm.scoring import Scorer, State, TokenResult, Totals
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.intern import look_up
from wordvane.text.encode.scan import find_spans
from wordvane.text.tokenize.tokenizer import WHITESPACE

SHORT_TEXT_BYTES = 4000
# Scoring by the file's own index of words costs, for a character and for a call, about as much as
# adding this many words to the kernels' index.
WORDS_PER_CHARACTER, WORDS_PER_CALL = 32, 2000
RESULT = np.dtype([("score", np.float32), ("order", np.uint8), ("unknown", bool)], align=True)
NO_RESULTS = np.empty(0, RESULT)

_spans = stack_array(np.int32, SHORT_TEXT_BYTES // 2 + 2)
_stream = stack_array(np.int32, SHORT_TEXT_BYTES + 4)
_scores = stack_array(np.float32, SHORT_TEXT_BYTES + 4)
_orders = stack_array(np.uint8, SHORT_TEXT_BYTES + 4)


class CompiledScorer(Scorer):
    """A state is the place in the trie of the last word, of the last two, and so on; or -1."""

    def __init__(self, vocabulary: MarkedVocabulary, trie: Trie) -> None:
        super().__init__(vocabulary, len(trie.counts), trie.score)
        self._trie, self._only_splits = trie, vocabulary.tokenizer == WHITESPACE
        self.no_context = (-1,) * max(1, self._order - 1)
        self._budget = Budget(len(vocabulary) if vocabulary.words.has_stored_index else 0)

    def totals(self, text: str, bos: bool, eos: bool) -> Totals:
        budget = self._budget
        if budget.left > 0 and budget.spend(WORDS_PER_CALL + WORDS_PER_CHARACTER * len(text)):
            return self._totals_by_stored_index(text, bos, eos)
        tokenizer, totals = self._vocabulary.tokenizer, None
        if self._only_splits:
            totals = self._score_short(text, bos, eos, NO_RESULTS)
        elif tokenizer.only_separates:
            totals = self._score_short(tokenizer.separate(text), bos, eos, NO_RESULTS)
            if totals and totals[2] and tokenizer.style_of(text):  # unknown words in raw text
                tokens = " ".join(map(str, self._vocabulary.tokens_of(text)))
                totals = self._score_short(tokens, bos, eos, NO_RESULTS)
        return totals or super().totals(text, bos, eos)

    def token_results(self, text: str, bos: bool, eos: bool) -> list[TokenResult]:
        results = np.empty(len(text) // 2 + 2, RESULT)
        if self._only_splits and (totals := self._score_short(text, bos, eos, results)):
            return results[: totals[1]].tolist()  # type: ignore[no-any-return]
        return super().token_results(text, bos, eos)

    def last(self, ids: list[int]) -> tuple[float, int]:
        state, step = self.no_context, self.step
        for word in ids:
            score, matched, state = step(state, word)
        return score, matched

    @functools.cached_property
    def step(self) -> Callable[[State, int], tuple[float, int, State]]:
        return self._bound(_step, (self._trie.layout,), like=(self.no_context, 0))

    def _totals_by_stored_index(self, text: str, bos: bool, eos: bool) -> Totals:
        """The first few texts do not wait for a large vocabulary to be indexed."""
        vocabulary, words = self._vocabulary, self._vocabulary.words
        ids = [max(words.find(token), UNKNOWN) for token in vocabulary.tokens_of(text, words)]
        scores, orders = self._trie.score(vocabulary.stream_of(ids, bos=bos, eos=eos))
        return sum(scores.tolist()), int(np.count_nonzero(orders)), ids.count(UNKNOWN)

    def _score_short(self, tokens: str, bos: bool, eos: bool, results: np.ndarray) -> Totals | None:
        """Scores tokens that are separated by spaces; None if they are too many for the stack."""
        data = tokens.replace("\n", " ").encode(errors="surrogatepass")
        return self._score_text(data, bos, eos, results) if len(data) <= SHORT_TEXT_BYTES else None

    @functools.cached_property
    def _score_text(self) -> Callable[[bytes, bool, bool, np.ndarray], Totals]:
        index, mode = self._vocabulary.text_index, scan_mode(self._vocabulary.tokenizer)
        fixed = *index.table, self._trie.layout, mode
        return self._bound(_score_text, fixed, like=(b"", True, True, NO_RESULTS))

    def _bound(
        self, kernel: Any, fixed: tuple[Any, ...], like: tuple[Any, ...]
    ) -> Callable[..., Any]:
        """Choosing a kernel's code anew on each call would cost as much as running it."""
        bound = functools.partial(specialized(kernel, *fixed, *like), *fixed)
        vars(bound)["trie"] = self._trie  # the layout alone would not keep its arrays alive
        return bound


@kernel
def _score_text(
    slots: np.ndarray,
    keys: np.ndarray,
    offsets: np.ndarray,
    layout: np.ndarray,
    mode: int,
    text: bytes,
    bos: bool,
    eos: bool,
    results: np.ndarray,
) -> Totals:
    """From at most SHORT_TEXT_BYTES of UTF-8 to its totals, and each token's if there is room."""
    starts, ends, ids = _spans(), _spans(), _spans()
    stream, scores, orders = _stream(), _scores(), _orders()
    count = find_spans(text, mode, starts, ends)
    look_up(text, starts, ends, ids[:count], 0, slots, keys, offsets, 0, False)  # type: ignore[arg-type]
    name_absent(ids[:count], starts, ends)
    ids[count] = SENTENCE_END
    length = add_markers(ids, count + 1, bos, eos, stream, new_window())
    score_stream(layout, stream[:length], scores, orders)
    filled = 0
    for at in range(length if len(results) else 0):
        if orders[at]:
            each, filled = results[filled], filled + 1
            each.score, each.order, each.unknown = scores[at], orders[at], stream[at] == UNKNOWN
    return add_up(stream, scores, 0, length)


@kernel
def _step(layout: np.ndarray, state: State, word: int) -> tuple[Any, int, State]:
    nodes, words, found, places = new_window(), new_window(), new_window(), new_window()
    score, matched = unigram_probability(layout, word), 1
    if word == START:
        score, matched = np.float32(-np.inf), 0
    following = tuple_setitem(state, 0, word if len(layout) > 1 else -1)
    poke(words, 0, word)
    for level in range(1, len(layout)):
        node, child = state[level - 1], -1
        if 0 <= node < layout[level - 1, COUNT] and word != START:  # it may be of another model
            poke(nodes, 0, node)
            descend(layout[level], 1, nodes, words, found, places)
            child = peek(found, 0)
            value = weight(layout[level], child < 0, peek(places, 0))
            score, matched = back_off(score, matched, value, level, child)
        if level < len(state):
            following = tuple_setitem(following, level, child)
    return score, matched, following
