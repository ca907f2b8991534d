"""A trained word model: its vectors, its predictions, and more training."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.network.prediction import Association, Prediction, likeliest, top_indices
from wordvane.notebook import Ranked, description_html
from wordvane.settings.run import RunOptions
from wordvane.settings.signatures import P, method_with_options
from wordvane.settings.training import ChosenSettings, UpdateOptions
from wordvane.settings.vectors import SaveSettings
from wordvane.storage.container import Record, read_only, require_intact, save_record
from wordvane.storage.files import Location, display_name
from wordvane.storage.keys import Key, KeyTable
from wordvane.storage.overwriting import check_checkpoint
from wordvane.storage.pickling import Stored
from wordvane.text.vocabulary import CorpusReport
from wordvane.training.schedule import Epoch
from wordvane.training.state import ModelState
from wordvane.vectors.lookup import require_finite
from wordvane.vectors.query_parsing import marked_context
from wordvane.vectors.saving import checked_format
from wordvane.vectors.table import Vectors

if TYPE_CHECKING:
    from wordvane.network.distributions import Distributions
    from wordvane.network.losses.hierarchical import Branch

Ranking = Literal["probability", "association"]
Context = Key | Iterable[Key]
Predictions = list[Prediction] | list[Association]

log = logging.getLogger(__name__)


class Update(NamedTuple):
    """What `Model.update` did."""

    added_words: list[Key]
    """The words that are new to the vocabulary."""
    history: list[Epoch]
    """The epochs of this update alone."""


class Model(Stored):
    """A trained word model, from `wordvane.train` or `wordvane.load`. It can be trained further."""

    state: ModelState
    vectors: Vectors
    """The word vectors, for look-ups and searches."""

    def __init__(self, state: ModelState, vectors: Vectors | None = None) -> None:
        self.state = state
        self.vectors = state.derive_vectors() if vectors is None else vectors
        self._cached_distributions: Distributions | None = None

    @property
    def settings(self) -> ChosenSettings:
        """The options that it was trained with, including those chosen from the corpus."""
        return self.state.settings

    @property
    def history(self) -> list[Epoch]:
        """The loss after each epoch."""
        return list(self.state.history)

    @property
    def report(self) -> CorpusReport:
        """Statistics of the corpus that was trained on last."""
        return self.state.report

    @property
    def input_vectors(self) -> np.ndarray:
        """The input matrix as trained, read-only. `vectors` is derived from it."""
        return read_only(self.state.parameters.input)

    @property
    def output_vectors(self) -> np.ndarray:
        """The output matrix: a row for each word, or for each inner node of a Huffman tree."""
        return read_only(self.state.parameters.output)

    def predict(
        self, typed: str | Iterable[str], k: int | None = 10, *, by: Ranking = "probability"
    ) -> Predictions:
        """Predicts the context of one word, or the centre of several, where `_` may mark the gap.

        By `probability`, frequent words lead; by `association`, related words do.
        """
        texts = [typed] if isinstance(typed, str) else map(str, typed)
        keys, position = marked_context(texts, self.state.query_tokenizer, self.vectors.words)
        if position is None and len(keys) == 1:
            return self.predict_context(keys[0], k, by=by)
        return self.predict_center(keys, k, by=by, position=position)

    def predict_center(
        self,
        context: Context,
        k: int | None = 10,
        *,
        by: Ranking = "probability",
        position: int | None = None,
    ) -> Predictions:
        """The likeliest centre words for a context; all words if k is None.

        `position` is how many of the context's words come before the centre: half, by default.
        Words further from the centre than the trained window are left out.
        """
        return self._ranked(
            self._distributions.center(*self._context_ids(context, position)), k, by
        )

    def predict_context(
        self, word: Key, k: int | None = 10, *, by: Ranking = "probability"
    ) -> Predictions:
        """The likeliest context words for a word; all words if k is None."""
        return self._ranked(self._distributions.context(self._word_id(word)), k, by)

    def center_probabilities(self, context: Context, *, position: int | None = None) -> np.ndarray:
        """`predict_center` as an array, in the order of `vectors.words`."""
        return np.exp(self._distributions.center(*self._context_ids(context, position)))  # type: ignore[no-any-return]

    def context_probabilities(self, word: Key) -> np.ndarray:
        """`predict_context` as an array, in the order of `vectors.words`."""
        return np.exp(self._distributions.context(self._word_id(word)))  # type: ignore[no-any-return]

    def huffman_path(self, word: Key, given: Key) -> "list[Branch]":
        """The branches from the root to `word`, each with its probability near the word `given`."""
        from wordvane.network.losses.hierarchical import HierarchicalSoftmax

        if not isinstance(loss := self._distributions.network.losses[0], HierarchicalSoftmax):
            raise WordvaneError(f"this model's loss is {self.settings.loss}, which has no tree")
        around = self._distributions.subsampled_context(self._word_id(given))
        return loss.path(around, self._word_id(word))

    @method_with_options(UpdateOptions)
    def update(
        self, make: Callable[P, UpdateOptions], corpus: Any, *_: P.args, **options: P.kwargs
    ) -> Update:
        """Trains on more text, adding its new words. If that fails, the model stays as it was.

        The model's own settings take the place of the defaults, and those that define it, such as
        `dim`, `window` and `tokenizer`, cannot change.
        """
        return self.checked_update(corpus, options)

    def checked_update(
        self,
        corpus: Any,
        options: Mapping[str, Any],
        check_words: Callable[[KeyTable], object] | None = None,
    ) -> Update:
        """`update`, for a caller that must be able to refuse the new words before training."""
        from wordvane.text.sources.files import locations_of, refuse_unused_reading
        from wordvane.training.word2vec import update_model

        run, changes = RunOptions.split_from(options)
        refuse_unused_reading(UpdateOptions(**options), corpus, run.validation)
        if run.checkpoint is not None:
            check_checkpoint(run.checkpoint, locations_of(corpus), locations_of(run.validation))
        old = self.state
        if self.vectors.subwords is not None:  # perhaps fitted after training
            changes.setdefault("subwords", True)
        require_intact(old.vocabulary.counts)
        new = update_model(old, corpus, changes, run, self.observer(run), check_words)
        vectors, inserted = (
            new.derive_vectors(run.progress),
            self.vectors.words[len(old.vocabulary) :],
        )
        if kept := [word for word in inserted if word not in vectors]:  # added by the user
            vectors = vectors.extended(kept, self.vectors[kept])
        self.state, self.vectors, self._cached_distributions = new, vectors, None
        added = new.vocabulary.words[len(old.vocabulary) :]
        log.info(f"Added {len(added):,} words to the vocabulary.")
        return Update(added, list(new.history[len(old.history) :]))

    @method_with_options(SaveSettings)
    def save(
        self, make: Callable[P, SaveSettings], path: Location, *_: P.args, **options: P.kwargs
    ) -> None:
        """Writes the whole model as .wv; any other suffix, or `bits`, writes only its vectors."""
        settings = make(*_, **options)
        if checked_format(path, settings) == "wordvane" and not settings.bits:
            require_finite(self.vectors.matrix, self.vectors.words)
            save_record(path, self.to_record())
        else:
            self.vectors.save(path, **settings.as_options())
            if settings.bits:
                name = display_name(path)
                log.info(f"With bits, {name} holds only the vectors, so it cannot be updated.")

    def describe(self) -> dict[str, Any]:
        """The size, settings, corpus and history, as `wordvane info --json` prints them."""
        return {
            "kind": "word model",
            "words": len(self.vectors),
            "settings": self.settings.as_json(),
            "chosen": list(self.state.chosen),
            "corpus": dataclasses.asdict(self.report),
            "history": [epoch._asdict() for epoch in self.history],
        }

    def to_record(self) -> Record:
        return self.state.to_record(self.vectors)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(ModelState.from_record(record), Vectors.from_record(record.parts["vectors"]))

    @classmethod
    def observer(cls, run: RunOptions) -> Callable[[ModelState], object] | None:
        """The user's callback, as training calls it."""
        callback = run.callback
        return callback and (lambda state: callback(cls(state), state.history[-1]))

    def __repr__(self) -> str:
        kind = f"{self.settings.architecture}, {self.settings.loss}"
        return f"Model({kind}, {len(self.vectors):,} words, {self.settings.dim} dimensions)"

    def _repr_html_(self) -> str:
        return description_html(repr(self), self.describe())

    @property
    def _distributions(self) -> "Distributions":
        if self._cached_distributions is None:
            from wordvane.network.distributions import Distributions
            from wordvane.network.network import Network
            from wordvane.network.windows import context_in_sentence

            counts, settings, report = self.state.vocabulary.counts, self.settings, self.report
            network = Network.of(settings, counts, self.state.parameters)
            kept = report.tokens * (1 - report.rare_share) * report.kept_share
            length = kept / max(report.sentences, 1)
            size = context_in_sentence(settings.window, settings.fixed_window, length)
            self._cached_distributions = Distributions(network, counts, settings.subsample, size)
        return self._cached_distributions

    def _word_id(self, word: Key) -> int:
        word_id = self.vectors.row(word)
        if word_id >= len(self.state.vocabulary):
            raise WordvaneError(
                f"{word!r} was added to the vectors, so the network does not know it"
            )
        return word_id

    def _context_ids(self, context: Context, position: int | None) -> tuple[list[int], list[int]]:
        """The ids of a context's known words in the window, and their offsets from the centre."""
        if isinstance(context, str):
            context = self.state.query_tokenizer.tokenize(context, self.vectors.words)
        words = list(context) if isinstance(context, Iterable) else [context]
        if not words:
            raise WordvaneError("the context is empty; give the words around the one to predict")
        before = (len(words) + 1) // 2 if position is None else position
        if not (isinstance(before, int | np.integer) and 0 <= before <= len(words)):
            raise WordvaneError(f"position is {position!r}; it must be from 0 to {len(words)}")
        # Unknown words are dropped before positions are counted, as in training.
        left, right = (
            [word for word in side if word in self.vectors]
            for side in (words[:before], words[before:])
        )
        if unknown := [word for word in words if word not in self.vectors]:
            if not (left or right):
                self.vectors.row(unknown[0])  # raises, with suggestions
            log.info(f"Left out of the context, as unknown: {', '.join(map(repr, unknown))}")
        if (window := self.settings.window) != "sentence":
            left, right = left[-window:], right[:window]
        offsets = [*range(-len(left), 0), *range(1, len(right) + 1)]
        return list(map(self._word_id, left + right)), offsets

    def _ranked(self, log_probabilities: np.ndarray, k: int | None, by: Ranking) -> Predictions:
        words = self.state.vocabulary.words
        if by == "probability":
            return likeliest(words, np.exp(log_probabilities), k)
        if by != "association":
            raise WordvaneError(f"by is {by!r}; it must be probability or association")
        scores = log_probabilities - self._distributions.prior
        best = top_indices(scores, k).tolist()
        return Ranked([Association(words[at], float(scores[at])) for at in best])
