"""Linear interpolation of any language models."""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.loading import from_record
from wordvane.lm.markers import MARKERS, NO_CONTEXT, START, UNKNOWN
from wordvane.lm.model import LanguageModel
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.parallel import score_blocks
from wordvane.settings.language_model import HeldOutSettings
from wordvane.storage.container import Record

MAX_FITTING_ROUNDS = 1000
FITTING_TOLERANCE = 1e-6
LN_10 = math.log(10)


class _Part(NamedTuple):
    """A model over the words of the whole mix.

    The words that only the others know share its `<unk>` evenly with the truly unknown, so it
    still sums to 1.
    """

    model: LanguageModel
    rows: np.ndarray
    """Its row for each row of the mix, and last for NO_CONTEXT."""
    sharers: int

    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.rows.take(stream)
        scores, orders = self.model.score_stream(own)
        return scores - math.log10(self.sharers) * (own == UNKNOWN), orders

    def distribution(self, history: np.ndarray) -> np.ndarray:
        own = self.rows.take(history)
        if len(own) > self.model.order:
            own = np.append(np.int32(NO_CONTEXT), own[len(own) - self.model.order + 1 :])
        probabilities = self.model.distribution(own)
        probabilities[UNKNOWN] /= self.sharers
        return probabilities.take(self.rows[:-1])


class MixedModel(LanguageModel):
    """P(w | h) is the weighted mean of the models' own. It knows every word that any does."""

    def __init__(
        self, models: Sequence[LanguageModel], weights: Iterable[float] | None = None
    ) -> None:
        if len(models) < 2:
            raise WordvaneError(f"a mix needs at least 2 models and has {len(models)}")
        super().__init__(_union(models), max(model.order for model in models))
        self.models = tuple(models)
        self.weights = _shares(weights, len(models))
        self._parts = [self._part(model) for model in models]

    def fitted(self, source: Any, settings: HeldOutSettings) -> Self:
        """The same models with the weights that make some held-out text likeliest."""

        def chances_in(stream: np.ndarray) -> np.ndarray:
            # How the models price the truly unknown says nothing of how well they predict.
            scores = self._scores(stream)[0][:, (stream != START) & (stream != UNKNOWN)]
            scores = scores[:, np.isfinite(scores.max(axis=0))]
            return np.exp(LN_10 * (scores - scores.max(axis=0)))  # type: ignore[no-any-return]

        streams = self.read_streams(source, settings)
        chances = np.hstack(score_blocks(chances_in, streams, settings.threads))
        if not chances.size:
            raise WordvaneError("every model gives all of the held-out text probability 0")
        weights = np.array(self.weights)
        for _ in range(MAX_FITTING_ROUNDS):  # expectation maximisation
            before = weights
            weights = weights * (chances @ (1 / (weights @ chances))) / chances.shape[1]
            if np.abs(weights - before).max() < FITTING_TOLERANCE:
                break
        return type(self)(self.models, weights.tolist())

    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, orders = self._scores(stream)
        with np.errstate(divide="ignore"):
            weighted = LN_10 * scores + np.log(self.weights)[:, np.newaxis]
        mixed = (np.logaddexp.reduce(weighted) / LN_10).astype(np.float32)
        return np.where(orders > 0, mixed, 0), orders

    def distribution(self, history: np.ndarray) -> np.ndarray:
        return np.dot(self.weights, [part.distribution(history) for part in self._parts])  # type: ignore[no-any-return]

    def as_backoff(self) -> Any:
        from wordvane.lm.backoff.merging import merged
        from wordvane.lm.backoff.model import BackoffModel

        models = [model.as_backoff() for model in self.models]
        parts = [(model.trie, self.vocabulary.find_all(model.words)) for model in models]
        details = self._details() | {"method": "merged"}
        return BackoffModel(self.vocabulary, merged(parts, self.score_stream), details)

    def to_record(self) -> Record:
        parts = {str(place): model.to_record() for place, model in enumerate(self.models)}
        return Record("mixed-language-model", {"weights": self.weights}, parts=parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(list(map(from_record, record.parts.values())), record.values["weights"])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.models, self.weights), {"vocabulary": self.vocabulary}

    def _details(self) -> dict[str, Any]:
        models = [model.describe() for model in self.models]
        return {"method": "mix", "weights": list(self.weights), "models": models}

    def _part(self, model: LanguageModel) -> _Part:
        rows = np.maximum(model.vocabulary.find_all(self.words), UNKNOWN)
        sharers = int(np.count_nonzero(rows == UNKNOWN))
        return _Part(model, np.append(rows, np.int32(NO_CONTEXT)), sharers)

    def _scores(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row of scores for each model, and the longest order that any matched."""
        scores, orders = zip(*(part.score_stream(stream) for part in self._parts), strict=True)
        return np.array(scores), np.max(orders, axis=0)


def _union(models: Sequence[LanguageModel]) -> MarkedVocabulary:
    """Every model's words, and the first tokenizer that cuts raw text or else keeps capitals."""
    tokenizers = [model.vocabulary.tokenizer for model in models]
    chosen = max(tokenizers, key=lambda each: (each.name != "whitespace", each.keep_case))
    by_character = any("characters" in (each.name, each.chinese_unit) for each in tokenizers)
    if by_character and not all(map(_holds_characters, models)):
        raise WordvaneError("a model of characters and one of words cannot be mixed")
    union = MarkedVocabulary(models[0].words, chosen)
    for model in models[1:]:
        new = model.words.take(np.flatnonzero(union.find_all(model.words) < 0))
        if len(new):
            union = MarkedVocabulary(union.words.joined(new), union.tokenizer)
    return union


def _holds_characters(model: LanguageModel) -> bool:
    words = model.words[len(MARKERS) : 1000]
    return 2 * sum(len(str(word)) == 1 for word in words) >= len(words)


def _shares(weights: Iterable[float] | None, models: int) -> tuple[float, ...]:
    if weights is None:
        return (1 / models,) * models
    given = list(weights) if isinstance(weights, Iterable) else [weights]
    if len(given) != models:
        raise WordvaneError(f"there are {len(given)} weights for {models} models; give one each")
    valid = all(isinstance(weight, numbers.Real) and weight >= 0 for weight in given)
    if not valid or not 0 < sum(given) < math.inf:
        raise WordvaneError(f"weights are {given}; they must be 0 or more, and not all 0")
    return tuple(float(weight / sum(given)) for weight in given)
