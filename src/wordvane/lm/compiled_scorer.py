"""Scoring one text or one word with a table of n-grams, entering compiled code just once."""

import functools
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from wordvane.break_even import Budget
from wordvane.jit.compile import brief_kernel, implements, specialized
from wordvane.jit.memory import peek, poke, stack_array
from wordvane.lm.encoding import add_markers, add_up, is_plain, scan_mode
from wordvane.lm.markers import UNKNOWN
from wordvane.lm.scoring import EMPTY_STATE, Scorer, TokenResult, Totals
from wordvane.lm.vocabulary import MarkedVocabulary, ScoreStream
from wordvane.text.corpus import SENTENCE_END
from wordvane.text.encode.intern import look_up
from wordvane.text.encode.scan import find_spans
from wordvane.text.tokenize.tokenizer import WHITESPACE

SHORT_TEXT_BYTES = 4000
SHORT_TEXT_SPANS = SHORT_TEXT_BYTES + 2  # each byte may be a line feed
# Scoring by the file's own index of words costs, for a character and for a call, about as much as
# adding this many words to the kernels' index.
WORDS_PER_CHARACTER, WORDS_PER_CALL = 32, 2000
REMEMBERED_PIECES, LONGEST_REMEMBERED = 1 << 17, 40
RESULT = struct.Struct("<fB?2x")  # a TokenResult in an int64
NO_RESULTS = np.empty(0, np.int64)

ScoreText = Callable[[bytes, bool, bool, bool, np.ndarray], Totals | None]

_spans = stack_array(np.int32, SHORT_TEXT_SPANS)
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


class _Splits(dict[str, str]):
    """What `split` makes of each piece between spaces. It starts afresh when it is full."""

    def __init__(self, split: Callable[[str], str]) -> None:
        self._split = split

    def __missing__(self, piece: str) -> str:
        if len(self) >= REMEMBERED_PIECES:
            self.clear()
        tokens = self._split(piece)
        if len(piece) <= LONGEST_REMEMBERED:
            self[piece] = piece if tokens == piece else tokens  # one string, not two
        return tokens


class CompiledScorer(Scorer):
    """`tables` implements `score_words`. A subclass has a kernel for `step`."""

    def __init__(
        self, vocabulary: MarkedVocabulary, order: int, score_stream: ScoreStream, tables: Any
    ) -> None:
        super().__init__(vocabulary, order, score_stream)
        tokenizer = vocabulary.tokenizer
        self._tables, self._only_splits = tables, tokenizer == WHITESPACE
        self._separate = _separator(vocabulary)
        self._resplits = tokenizer.resplits and tokenizer.only_separates
        self._budget = Budget(len(vocabulary) if vocabulary.words.has_stored_index else 0)

    def totals(self, text: str, bos: bool, eos: bool) -> Totals:
        budget = self._budget
        if budget.left > 0 and budget.spend(WORDS_PER_CALL + WORDS_PER_CHARACTER * len(text)):
            return self._totals_by_stored_index(text, bos, eos)
        tokens = text if self._only_splits else self._separate(text)
        if tokens is None:
            return super().totals(text, bos, eos)
        data = tokens.encode("utf-8", "surrogatepass")
        totals = self._score_text(data, bos, eos, self._resplits, NO_RESULTS)
        if totals is None and self._resplits:
            vocabulary = self._vocabulary
            tokens = vocabulary.tokenizer.resplit_if_raw(text, tokens, vocabulary.words.key_to_id)
            data = tokens.encode("utf-8", "surrogatepass")
            totals = self._score_text(data, bos, eos, False, NO_RESULTS)
        return totals or super().totals(text, bos, eos)

    def token_results(self, text: str, bos: bool, eos: bool) -> Iterator[TokenResult]:
        data = text.encode("utf-8", "surrogatepass")
        results = np.empty(len(text) // 2 + 2, np.int64)
        if self._only_splits and (totals := self._score_text(data, bos, eos, False, results)):
            return RESULT.iter_unpack(results[: totals[1]].tobytes())
        return super().token_results(text, bos, eos)

    def last(self, ids: list[int]) -> tuple[float, int]:
        state, step = EMPTY_STATE, self.step
        for word in ids:
            score, matched, state = step(state, word)
        return score, matched

    def _totals_by_stored_index(self, text: str, bos: bool, eos: bool) -> Totals:
        """The first few texts do not wait for a large vocabulary to be indexed."""
        vocabulary, words = self._vocabulary, self._vocabulary.words
        ids = [max(words.find(token), UNKNOWN) for token in vocabulary.tokens_of(text, words)]
        scores, orders = self._score_stream(vocabulary.stream_of(ids, bos=bos, eos=eos))
        return sum(scores.tolist()), int(np.count_nonzero(orders)), ids.count(UNKNOWN)

    @functools.cached_property
    def _score_text(self) -> ScoreText:
        fixed = self._word_index(), self._tables, scan_mode(self._vocabulary.tokenizer)
        return self._bound(_score_text, fixed, like=(b"", True, True, True, NO_RESULTS))

    def _word_index(self) -> Any:
        return WordIndex(*self._vocabulary.text_index.table)

    def _bound(
        self, kernel: Any, fixed: tuple[Any, ...], like: tuple[Any, ...]
    ) -> Callable[..., Any]:
        """Choosing a kernel's code anew on each call would cost as much as running it."""
        bound = functools.partial(specialized(kernel, *fixed, *like), *fixed)
        vars(bound)["owner"] = self._score_stream  # tables of addresses keep no array alive
        return bound


def _separator(vocabulary: MarkedVocabulary) -> Callable[[str], str | None]:
    """What puts spaces between the tokens of a text, or gives None if the tokenizer does more."""
    tokenizer, segmenter = vocabulary.tokenizer, vocabulary.tokenizer.segmenter
    if not tokenizer.only_separates:
        return lambda text: vocabulary.separated([text])
    if segmenter is None or tokenizer.resplits:
        return tokenizer.separate
    split = _Splits(segmenter.split_pieces).__getitem__
    return lambda text: " ".join(map(split, segmenter.insert_spaces(text).split()))


@brief_kernel
def _score_text(
    index: Any,
    tables: Any,
    mode: int,
    text: bytes,
    bos: bool,
    eos: bool,
    may_be_raw: bool,
    results: np.ndarray,
) -> Totals | None:
    """From UTF-8 to its totals, and each token's RESULT if there is room.

    None if the text is too long for the stack, or if it `may_be_raw` and looks so.
    """
    if len(text) > SHORT_TEXT_BYTES:
        return None
    starts, ends, ids = _spans(), _spans(), _spans()
    stream, scores, orders = _stream(), _scores(), _orders()
    spans, count = find_spans(text, mode, starts, ends), 0
    find_words(index, text, starts, ends, ids[:spans])
    for at in range(spans):
        word, start, end = peek(ids, at), peek(starts, at), peek(ends, at)
        if may_be_raw and word <= UNKNOWN and not is_plain(text, start, end, True):
            return None
        poke(ids, count, max(word, UNKNOWN))
        count += start < end  # a line feed is only a space
    ids[count] = SENTENCE_END
    length = add_markers(ids, count + 1, bos, eos, stream, _end())
    score_words(tables, stream[:length], scores, orders)
    filled = 0
    for at in range(length if len(results) else 0):
        if orders[at]:
            bits = np.int64(np.float32(scores[at]).view(np.uint32))
            results[filled] = bits | orders[at] << 32 | (stream[at] == UNKNOWN) << 40
            filled += 1
    return add_up(stream, scores, 0, length)
