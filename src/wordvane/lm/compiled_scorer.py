"""Scoring one text or one word with a table of n-grams, entering compiled code just once."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wordvane.break_even import Budget
from wordvane.jit.compile import implements, kernel, specialized
from wordvane.jit.memory import stack_array
from wordvane.lm.encoding import add_markers, add_up, name_absent, scan_mode
from wordvane.lm.markers import UNKNOWN
from wordvane.lm.scoring import Scorer, TokenResult, Totals
from wordvane.lm.vocabulary import MarkedVocabulary, ScoreStream
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.intern import look_up
from wordvane.text.encode.scan import find_spans
from wordvane.text.tokenize.tokenizer import WHITESPACE

SHORT_TEXT_BYTES = 4000
SHORT_TEXT_TOKENS = SHORT_TEXT_BYTES // 2 + 2
# Scoring by the file's own index of words costs, for a character and for a call, about as much as
# adding this many words to the kernels' index.
WORDS_PER_CHARACTER, WORDS_PER_CALL = 32, 2000
RESULT = np.dtype([("score", np.float32), ("order", np.uint8), ("unknown", bool)], align=True)
NO_RESULTS = np.empty(0, RESULT)

_spans = stack_array(np.int32, SHORT_TEXT_TOKENS)
_stream = stack_array(np.int32, SHORT_TEXT_BYTES + 4)
_scores = stack_array(np.float32, SHORT_TEXT_BYTES + 4)
_orders = stack_array(np.uint8, SHORT_TEXT_BYTES + 4)
_end = stack_array(np.int64, 1)


def find_words(index: Any, text: bytes, starts: Any, ends: Any, ids: Any) -> None:
    """Fills `ids` with the word id of each span of the text, or -1."""
    raise NotImplementedError


def score_words(tables: Any, stream: Any, scores: Any, orders: Any) -> None:
    """`LanguageModel.score_stream`, for kernels."""
    raise NotImplementedError


class WordIndex(NamedTuple):
    slots: np.ndarray
    keys: np.ndarray
    offsets: np.ndarray


@implements(find_words, WordIndex)
def _find_words(index: WordIndex, text: Any, starts: Any, ends: Any, ids: Any) -> None:
    look_up(text, starts, ends, ids, 0, index.slots, index.keys, index.offsets, 0, False)


class CompiledScorer(Scorer):
    """`tables` implements `score_words`. A subclass has a kernel for `step`."""

    def __init__(
        self, vocabulary: MarkedVocabulary, order: int, score_stream: ScoreStream, tables: Any
    ) -> None:
        super().__init__(vocabulary, order, score_stream)
        self._tables, self._only_splits = tables, vocabulary.tokenizer == WHITESPACE
        self.no_context = (-1,) * max(1, order - 1)
        self._budget = Budget(len(vocabulary) if vocabulary.words.has_stored_index else 0)

    def totals(self, text: str, bos: bool, eos: bool) -> Totals:
        budget = self._budget
        if budget.left > 0 and budget.spend(WORDS_PER_CALL + WORDS_PER_CHARACTER * len(text)):
            return self._totals_by_stored_index(text, bos, eos)
        tokenizer, totals = self._vocabulary.tokenizer, None
        if self._only_splits:
            totals = self._score_short(text, bos, eos, NO_RESULTS)
        elif tokenizer.only_separates:
            separated = tokenizer.separate(text)
            totals = self._score_short(separated, bos, eos, NO_RESULTS)
            if totals and totals[2] and tokenizer.resplits:  # unknown words, perhaps in raw text
                tokens = tokenizer.resplit_if_raw(text, separated, self._vocabulary.words.rows)
                if tokens is not separated:
                    totals = self._score_short(tokens, bos, eos, NO_RESULTS)
        elif sentences := self._vocabulary.separated([text]):
            totals = self._score_short(sentences, bos, eos, NO_RESULTS)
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

    def _totals_by_stored_index(self, text: str, bos: bool, eos: bool) -> Totals:
        """The first few texts do not wait for a large vocabulary to be indexed."""
        vocabulary, words = self._vocabulary, self._vocabulary.words
        ids = [max(words.find(token), UNKNOWN) for token in vocabulary.tokens_of(text, words)]
        scores, orders = self._score_stream(vocabulary.stream_of(ids, bos=bos, eos=eos))
        return sum(scores.tolist()), int(np.count_nonzero(orders)), ids.count(UNKNOWN)

    def _score_short(self, tokens: str, bos: bool, eos: bool, results: np.ndarray) -> Totals | None:
        """Scores tokens that are separated by spaces; None if they are too many for the stack."""
        data = tokens.replace("\n", " ").encode(errors="surrogatepass")
        return self._score_text(data, bos, eos, results) if len(data) <= SHORT_TEXT_BYTES else None

    @functools.cached_property
    def _score_text(self) -> Callable[[bytes, bool, bool, np.ndarray], Totals | None]:
        fixed = self._word_index(), self._tables, scan_mode(self._vocabulary.tokenizer)
        return self._bound(_score_text, fixed, like=(b"", True, True, NO_RESULTS))

    def _word_index(self) -> Any:
        return WordIndex(*self._vocabulary.text_index.table)

    def _bound(
        self, kernel: Any, fixed: tuple[Any, ...], like: tuple[Any, ...]
    ) -> Callable[..., Any]:
        """Choosing a kernel's code anew on each call would cost as much as running it."""
        bound = functools.partial(specialized(kernel, *fixed, *like), *fixed)
        vars(bound)["owner"] = self._score_stream  # tables of addresses keep no array alive
        return bound


@kernel
def _score_text(
    index: Any,
    tables: Any,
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
    find_words(index, text, starts, ends, ids[:count])
    name_absent(ids[:count], starts, ends)
    ids[count] = SENTENCE_END
    length = add_markers(ids, count + 1, bos, eos, stream, _end())
    score_words(tables, stream[:length], scores, orders)
    filled = 0
    for at in range(length if len(results) else 0):
        if orders[at]:
            each, filled = results[filled], filled + 1
            each.score, each.order, each.unknown = scores[at], orders[at], stream[at] == UNKNOWN
    return add_up(stream, scores, 0, length)
