"""Linear interpolation of any language models."""

import logging
import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.markers import MARKERS, NO_CONTEXT, START, UNKNOWN
from wordvane.lm.model import LanguageModel
from wordvane.lm.vocabulary import MarkedVocabulary, as_text
from wordvane.network.prediction import top_indices
from wordvane.parallel import score_blocks
from wordvane.settings.language_model import HeldOutSettings
from wordvane.storage.container import Record
from wordvane.storage.pickling import reduced
from wordvane.text.privacy import HashedWords, trimmed
from wordvane.text.tokenize.tokenizer import Tokenizer

MAX_FITTING_ROUNDS = 1000
FITTING_TOLERANCE = 1e-6
LN_10 = math.log(10)
SAMPLE_WORDS = 1000
# Of a model's probability, the share on words that the mix's tokenizer never gives.
MOST_LOST, NOTABLE_LOSS = 0.5, 0.05

log = logging.getLogger(__name__)


class _Component(NamedTuple):
    """A model over the words of the whole mix.

    The words that only the others know share its `<unk>` evenly with the truly unknown, so it
    still sums to 1.
    """

    model: LanguageModel
    ids: np.ndarray
    """Its id for each word of the mix, and last for NO_CONTEXT."""
    sharers: int

    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.ids.take(stream)
        scores, orders = self.model.score_stream(own)
        return scores - math.log10(self.sharers) * (own == UNKNOWN), orders

    def distribution(self, history: np.ndarray) -> np.ndarray:
        own = self.ids.take(history)
        if len(own) > self.model.order:
            own = np.append(np.int32(NO_CONTEXT), own[len(own) - self.model.order + 1 :])
        probabilities = self.model.distribution(own)
        probabilities[UNKNOWN] /= self.sharers
        return probabilities.take(self.ids[:-1])


class MixedModel(LanguageModel):
    """The `LanguageModel` that `mix` makes, which knows every word that any of its models does.

    Its probability is the weighted mean of theirs.
    """

    models: tuple[LanguageModel, ...]
    weights: tuple[float, ...]
    """The weight of each of `models`. They sum to 1."""

    def __init__(
        self,
        models: Sequence[LanguageModel],
        weights: Iterable[float] | None = None,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        if len(models) < 2:
            raise WordvaneError(f"a mix needs at least 2 models and has {len(models)}")
        vocabulary = _union(models, tokenizer or _shared_tokenizer(models))
        super().__init__(vocabulary, max(model.order for model in models))
        self.models = tuple(models)
        self.weights = _normalised(weights, len(models))
        self._components = [self._component(model) for model in models]

    def fitted(self, source: Any, settings: HeldOutSettings) -> Self:
        """The same models with the weights that make some held-out text likeliest."""

        def probabilities_in(stream: np.ndarray) -> np.ndarray:
            # How the models score words that none knows says nothing of how well they predict.
            scores = self._scores(stream)[0][:, (stream != START) & (stream != UNKNOWN)]
            scores = scores[:, np.isfinite(scores.max(axis=0))]
            return np.exp(LN_10 * (scores - scores.max(axis=0)))  # type: ignore[no-any-return]

        streams = self.read_streams(source, settings)
        likelihoods = np.hstack(score_blocks(probabilities_in, streams, settings.threads))
        if not likelihoods.size:
            raise WordvaneError("every model gives all of the held-out text probability 0")
        weights = np.array(self.weights)
        for _ in range(MAX_FITTING_ROUNDS):  # expectation maximisation
            before = weights
            weights = weights * (likelihoods @ (1 / (weights @ likelihoods))) / likelihoods.shape[1]
            if np.abs(weights - before).max() < FITTING_TOLERANCE:
                break
        return type(self)(self.models, weights.tolist(), self.vocabulary.tokenizer)

    def score_stream(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, orders = self._scores(stream)
        with np.errstate(divide="ignore"):
            weighted = LN_10 * scores + np.log(self.weights)[:, np.newaxis]
        mixed = (np.logaddexp.reduce(weighted) / LN_10).astype(np.float32)
        return np.where(orders > 0, mixed, 0), orders

    def distribution(self, history: np.ndarray) -> np.ndarray:
        return np.dot(self.weights, [each.distribution(history) for each in self._components])  # type: ignore[no-any-return]

    def as_backoff(self) -> Any:
        from wordvane.lm.backoff.merging import merged
        from wordvane.lm.backoff.model import BackoffModel

        models = [model.as_backoff() for model in self.models]
        parts = [(model.trie, self.vocabulary.find_all(model.words)) for model in models]
        details = self._details() | {"method": "merged"}
        return BackoffModel(self.vocabulary, merged(parts, self.score_stream), details)

    def quantised(self, bits: int) -> LanguageModel:
        models = [model.quantised(bits) for model in self.models]
        return MixedModel(models, self.weights, self.vocabulary.tokenizer)

    def to_record(self) -> Record:
        parts = {str(place): model.to_record() for place, model in enumerate(self.models)}
        parts["tokenizer"] = trimmed(self.vocabulary.tokenizer, self.words).to_record()
        return Record("mixed-language-model", {"weights": self.weights}, parts=parts)

    @classmethod
    def from_record(cls, record: Record, load: Callable[[Record], LanguageModel]) -> Self:
        """`load` builds a model of any kind."""
        models = [load(part) for name, part in record.parts.items() if name != "tokenizer"]
        if "tokenizer" in record.parts:
            tokenizer = Tokenizer.from_record(record.parts["tokenizer"])
        else:  # version 1 took the first that splits raw text, or else keeps capitals
            own = (model.vocabulary.tokenizer for model in models)
            tokenizer = max(own, key=lambda each: (each.name != "whitespace", each.keep_case))
        return cls(models, record.values["weights"], tokenizer)

    def __reduce__(self) -> tuple[Any, ...]:
        tokenizer = trimmed(self.vocabulary.tokenizer, self.words)
        return reduced(type(self), self.models, self.weights, tokenizer)

    def _details(self) -> dict[str, Any]:
        models = [model.describe() for model in self.models]
        return {"method": "mix", "weights": list(self.weights), "models": models}

    def _component(self, model: LanguageModel) -> _Component:
        own = model.vocabulary
        index = own.index if self.words.has_integers else own.text_index
        ids = np.maximum(index.ids_of_keys(self.words, add=False), UNKNOWN)
        sharers = int(np.count_nonzero(ids == UNKNOWN))
        return _Component(model, np.append(ids, np.int32(NO_CONTEXT)), sharers)

    def _scores(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row of scores for each model, and the longest order that any matched."""
        scores, orders = zip(*(each.score_stream(stream) for each in self._components), strict=True)
        return np.array(scores), np.max(orders, axis=0)


def _union(models: Sequence[LanguageModel], tokenizer: Tokenizer) -> MarkedVocabulary:
    """Every model's words. Beside a model of text, integer ids are spelt in digits."""
    tables = [model.words for model in models]
    first, *others = tables if all(each.has_integers for each in tables) else map(as_text, tables)
    union = MarkedVocabulary(first, tokenizer)
    for words in others:
        new = words.take(np.flatnonzero(union.index.ids_of_keys(words, add=False) < 0))
        if len(new):
            union = MarkedVocabulary(union.words.joined(new), tokenizer)
    return union


def _shared_tokenizer(models: Sequence[LanguageModel]) -> Tokenizer:
    """One tokenizer for all of the models, whatever their order.

    Those of raw text decide, if there are any. What any of them keeps or splits is kept or split.
    """
    own = [model.vocabulary.tokenizer for model in models]
    deciding = [each for each in own if each.name != "whitespace"] or own
    fields = Tokenizer().fields()
    for name, default in fields.items():
        values = [getattr(each, name) for each in deciding]
        if name == "stop_words":  # a word that one model has is not dropped for another
            is_shared = len({HashedWords.of(each.stop_words) for each in own}) == 1
            fields[name] = values[0] if is_shared else default
        elif name == "phrases":  # each model keeps those of its vocabulary, so one may have more
            most = fields[name] = max(values, key=lambda passes: sum(map(len, passes)))
            for passes in (each.phrases for each in own):
                pairs = zip(passes, most, strict=False)
                fits = all(one.spellings.items() <= other.spellings.items() for one, other in pairs)
                if len(passes) != len(most) or not fits:
                    raise _cannot_mix("they join different phrases")
        elif isinstance(default, bool):
            fields[name] = any(values)
        elif isinstance(default, frozenset):
            fields[name] = default.union(*values)
        else:
            distinct = set(values) - {None}
            if distinct == {"words", "chinese"}:  # which treats all else as `words` does
                distinct = {"chinese"}
            if len(distinct) > 1:
                kinds = " and ".join(
                    sorted(str(getattr(each, "__name__", each)) for each in distinct)
                )
                raise _cannot_mix(f"their text was tokenised differently ({kinds})")
            fields[name] = distinct.pop() if distinct else default
    shared = Tokenizer(**fields)
    _check_spellings(models, shared)
    _check_tokenised(models, shared)
    return shared


def _check_spellings(models: Sequence[LanguageModel], shared: Tokenizer) -> None:
    """Refuses a mix in which one model would know almost none of the tokens."""
    samples = [_sample(model) for model in models]

    def mostly(test: Callable[[str], bool]) -> list[bool]:
        return [2 * sum(map(test, words)) > len(words) for words in samples]

    own = [model.vocabulary.tokenizer for model in models]
    by_character = any("characters" in (each.name, each.chinese_unit) for each in own)
    if by_character and any(mostly(lambda word: len(word) > 1)):
        raise WordvaneError("a model of characters and one of words cannot be mixed")
    has_lower_case = mostly(lambda word: word != word.upper())
    if any(mostly(str.isupper)) and (any(has_lower_case) or not shared.keep_case):
        raise WordvaneError(
            "these models cannot be mixed: one spells its words in capitals and another in lower "
            "case, so no text suits both; train them on text in the same case"
        )


def _check_tokenised(models: Sequence[LanguageModel], shared: Tokenizer) -> None:
    """A tokenizer of raw text may fold or split the words of a model whose text came tokenised."""
    if shared.name in ("whitespace", "custom"):
        return
    raw = [model for model in models if model.vocabulary.tokenizer.name != "whitespace"]
    losses = [_lost_words(model, shared, raw) for model in models if model not in raw]
    share, word = max(losses, default=(0, ""))
    cause = (
        f"the tokenizer {shared.name} makes {' '.join(shared.separate(word).split())!r:.40} of "
        f"{word!r:.40}, and so would leave {share:.0%} of one model unused"
    )
    if share > MOST_LOST:
        raise _cannot_mix(cause)
    if share > NOTABLE_LOSS:
        log.warning(f"{cause}; train the models alike, or name one tokenizer for all")


def _lost_words(
    model: LanguageModel, shared: Tokenizer, raw: Sequence[LanguageModel]
) -> tuple[float, str]:
    """The share of a model's commonest words that no text would give, and the first of them."""
    probabilities = model.distribution(np.array([NO_CONTEXT], np.int32))[len(MARKERS) :]
    common, share, first = top_indices(probabilities, 10 * SAMPLE_WORDS), 0.0, ""
    words = list(map(str, model.words.take(common + len(MARKERS))))
    lines = shared.separate("\n".join(words)).split("\n")
    for word, line, probability in zip(words, lines, probabilities[common], strict=False):
        # Alone, a word may be split otherwise than in a sentence.
        if word not in line.split() and not any(word in other for other in raw):
            share, first = share + probability, first or word
    return share and share / probabilities[common].sum(), first


def _sample(model: LanguageModel) -> list[str]:
    ids = np.arange(len(MARKERS), len(model.words), len(model.words) // SAMPLE_WORDS + 1)
    return list(map(str, model.words.take(ids)))


def _cannot_mix(cause: str) -> WordvaneError:
    return WordvaneError(
        f"these models cannot be mixed: {cause}; train them alike, or name one tokenizer for all"
    )


def _normalised(weights: Iterable[float] | None, models: int) -> tuple[float, ...]:
    if weights is None:
        return (1 / models,) * models
    given = list(weights) if isinstance(weights, Iterable) else [weights]
    if len(given) != models:
        raise WordvaneError(f"there are {len(given)} weights for {models} models; give one each")
    valid = all(isinstance(weight, numbers.Real) and weight >= 0 for weight in given)
    if not valid or not 0 < sum(given) < math.inf:
        raise WordvaneError(f"weights are {given}; they must be 0 or more, and not all 0")
    return tuple(float(weight / sum(given)) for weight in given)
