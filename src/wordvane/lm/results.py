"""What scoring returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, overload

import numpy as np

from wordvane.notebook import scores_html
from wordvane.storage.keys import Key

Totals = tuple[float, int, int]
"""A sentence's log10 probability, its predicted tokens and its unknown words."""


class TokenScore(NamedTuple):
    word: Key
    log10_probability: float
    matched_order: int
    """The length of the n-gram that gave the probability."""
    unknown: bool


class Explainer(Protocol):
    def per_token(self, sentence: Any, *, bos: bool, eos: bool) -> list[TokenScore]: ...


class Score:
    """How likely one sentence is. `tokens` counts what was predicted, so it includes `</s>`."""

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
    """The scores of a batch, as arrays. Each item is a `Score`."""

    def __init__(
        self, sentences: Sequence[Any], totals: np.ndarray, model: Explainer, bos: bool, eos: bool
    ) -> None:
        self.sentences = sentences
        self.log10_probabilities: np.ndarray = totals[0]
        self.tokens: np.ndarray = totals[1].astype(np.int64)
        self.unknown_words: np.ndarray = totals[2].astype(np.int64)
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
