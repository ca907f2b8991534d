"""Scoring a block, a sentence or a word at a time, and what scoring returns."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Protocol, overload

import numpy as np

from wordvane.lm.markers import NO_CONTEXT, START, UNKNOWN
from wordvane.lm.vocabulary import IDS_PER_STREAM, MarkedVocabulary, ScoreStream
from wordvane.notebook import scores_html
from wordvane.parallel import score_blocks, spans
from wordvane.storage.keys import Key

Totals = tuple[float, int, int]
"""A sentence's log10 probability, its predicted tokens and its unknown words."""
BLOCK_LENGTH = 1 << 18  # in characters, or tokens

State = bytes
"""What the next score can depend on, as int64s. Equal states have equal futures.

A decoder keeps thousands, and tuples would make its garbage collector run twice as often.
"""
EMPTY_STATE: State = b""
TokenResult = tuple[float, int, bool]
"""A token's log10 probability, its matched order, and whether it is unknown."""


class TokenScore(NamedTuple):
    """The score of one token after those before it."""

    word: Key
    log10_probability: float
    matched_order: int
    """The length of the n-gram that gave the probability."""
    unknown: bool
    """Whether the word was scored as `<unk>`."""


class Explainer(Protocol):
    def per_token(self, sentence: Any, *, bos: bool, eos: bool) -> list[TokenScore]: ...


class Score:
    """How likely one sentence is."""

    sentence: Any
    """The text or the tokens, as they were given."""
    log10_probability: float
    tokens: int
    """How many tokens were predicted, including `</s>`."""
    unknown_words: int
    """How many tokens were scored as `<unk>`."""

    __slots__ = (
        "_bos",
        "_eos",
        "_source",
        "log10_probability",
        "sentence",
        "tokens",
        "unknown_words",
    )

    def __init__(
        self,
        sentence: Any,
        totals: Totals,
        source: Explainer | list[TokenScore],
        bos: bool,
        eos: bool,
    ) -> None:
        self.sentence = sentence
        self.log10_probability, self.tokens, self.unknown_words = totals
        self._source, self._bos, self._eos = source, bos, eos

    @property
    def log10_probability_per_token(self) -> float:
        """The mean, which compares sentences of different lengths."""
        return self.log10_probability / self.tokens if self.tokens else 0.0

    @property
    def perplexity(self) -> float:
        return perplexity_of(self.log10_probability, self.tokens)

    @property
    def per_token(self) -> list[TokenScore]:
        """Each token's part in the score, worked out on first use."""
        source = self._source
        if not isinstance(source, list):
            source = self._source = source.per_token(self.sentence, bos=self._bos, eos=self._eos)
        return source

    def _asdict(self) -> dict[str, Any]:
        totals = ("log10_probability", "log10_probability_per_token", "tokens", "unknown_words")
        return {name: getattr(self, name) for name in ("sentence", *totals)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Score) and self._asdict() == other._asdict()

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves the model behind when a worker process returns a score."""
        totals = self.log10_probability, self.tokens, self.unknown_words
        return Score, (self.sentence, totals, self.per_token, self._bos, self._eos)

    def __repr__(self) -> str:
        return f"Score({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def _repr_html_(self) -> str:
        return scores_html([self])


class Scores(Sequence[Score]):
    """The scores of a batch, as arrays with an item for each sentence. Indexing gives a `Score`."""

    sentences: Sequence[Any]
    log10_probabilities: np.ndarray
    tokens: np.ndarray
    unknown_words: np.ndarray

    def __init__(
        self, sentences: Sequence[Any], totals: np.ndarray, model: Explainer, bos: bool, eos: bool
    ) -> None:
        self.sentences = sentences
        self.log10_probabilities = totals[0]
        self.tokens = totals[1].astype(np.int64)
        self.unknown_words = totals[2].astype(np.int64)
        self._origin = model, bos, eos

    @property
    def log10_probabilities_per_token(self) -> np.ndarray:
        return self.log10_probabilities / np.maximum(self.tokens, 1)  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self.sentences)

    @overload
    def __getitem__(self, at: int) -> Score: ...
    @overload
    def __getitem__(self, at: slice) -> list[Score]: ...
    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        sentence = self.sentences[at]
        counts = self.tokens.item(at), self.unknown_words.item(at)
        totals = self.log10_probabilities.item(at), *counts
        return Score(sentence, totals, *self._origin)

    def __repr__(self) -> str:
        return f"Scores({len(self):,} sentences, log10_probabilities={self.log10_probabilities})"

    def _repr_html_(self) -> str:
        return scores_html(self)


@dataclass(frozen=True)
class Perplexity:
    """How well a model predicts a text; lower is better. Each `</s>` counts as a token."""

    perplexity: float
    perplexity_without_unknown: float
    log10_probability: float
    sentences: int
    tokens: int
    unknown_words: int

    def __float__(self) -> float:
        return self.perplexity


def perplexity_of(log10_probability: float, tokens: int) -> float:
    try:
        return float(10.0 ** (-log10_probability / max(tokens, 1)))
    except OverflowError:
        return float("inf")


def measure_perplexity(
    score_stream: ScoreStream, order: int, streams: Iterable[np.ndarray], threads: int
) -> Perplexity:
    def measure(chunk: tuple[np.ndarray, np.ndarray]) -> list[Any]:
        history, stream = chunk
        scores = score_stream(np.concatenate(chunk))[0][len(history) :]
        unknown = stream == UNKNOWN
        sums = [scores.sum(dtype=np.float64, where=part) for part in (~unknown, unknown)]
        return [*sums, np.count_nonzero(stream == START), len(stream), np.count_nonzero(unknown)]

    measures = score_blocks(measure, _chunks(streams, order), threads)
    known, unknown, *counts = np.sum(measures, axis=0).tolist()
    sentences, length, unknown_words = map(int, counts)
    tokens = length - sentences
    return Perplexity(
        perplexity_of(known + unknown, tokens),
        perplexity_of(known, tokens - unknown_words),
        known + unknown,
        sentences,
        tokens,
        unknown_words,
    )


def _chunks(streams: Iterable[np.ndarray], order: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Short chunks, each after its history, so that threads share even one endless sentence."""
    for stream in streams:
        for start in range(0, len(stream), 2 * IDS_PER_STREAM):
            history = np.append(np.int32(NO_CONTEXT), stream[max(0, start - order + 1) : start])
            yield history, stream[start : start + 2 * IDS_PER_STREAM]


def in_blocks(sentences: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """A batch in runs of whole sentences, for threads to share."""
    count = len(sentences)
    each_block = 1 + BLOCK_LENGTH * count // (1 + count + sum(map(len, sentences)))
    return (sentences[span] for span in spans(count, each_block))


class Scorer:
    """Scores through a model's `score_stream`. A kind of model may have a quicker subclass."""

    def __init__(self, vocabulary: MarkedVocabulary, order: int, score_stream: ScoreStream) -> None:
        self._vocabulary, self._order, self._score_stream = vocabulary, order, score_stream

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

    def token_results(self, text: str, bos: bool, eos: bool) -> Iterator[TokenResult]:
        stream = self._vocabulary.encode([text], bos=bos, eos=eos).stream
        scores, orders = (each.tolist() for each in self._score_stream(stream))
        every = zip(scores, orders, (stream == UNKNOWN).tolist(), strict=True)
        return compress(every, orders)  # an order of 0 marks the start of a sentence

    def last(self, ids: list[int]) -> tuple[float, int]:
        """The score and the matched order of a word after at most `order - 1` others."""
        if ids[-1] == START:
            return -math.inf, 0
        scores, orders = self._score_stream(np.array([NO_CONTEXT, *ids], np.int32))
        return scores.item(-1), orders.item(-1)

    @cached_property
    def step(self) -> Callable[[State, int], tuple[float, int, State]]:
        """From a state and a word's id to its score, its matched order and the next state."""

        def step(state: State, word: int) -> tuple[float, int, State]:
            ids = [word] if word == START else [*array("q", state), word]
            return *self.last(ids), array("q", ids[max(0, len(ids) - self._order + 1) :]).tobytes()

        return step
