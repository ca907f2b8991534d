"""Preparing a corpus, and training word vectors and language models on it."""

import os
from collections.abc import Iterable
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.lm.loading import load_language_model
from wordvane.lm.mixture import MixedModel
from wordvane.lm.model import LanguageModel
from wordvane.model import Model
from wordvane.settings.language_model import HeldOutSettings, LanguageModelSettings
from wordvane.settings.run import RunOptions
from wordvane.settings.text import ReadingSettings
from wordvane.settings.training import Settings
from wordvane.storage.files import Location
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.table import Vectors


def prepare(source: Any, **options: Any) -> Corpus:
    """Reads and tokenises text. `train` and `train_lm` take the result, or its saved file."""
    for name in options.keys() & {"min_count", "max_vocabulary", "keep_words"}:
        raise WordvaneError(f"a prepared corpus keeps every word; give {name} when you train")
    corpus = read_corpus(source, ReadingSettings.from_options(options))
    corpus.require_tokens()
    return corpus


def train(
    corpus: Any,
    *,
    init: Location | Vectors | Model | None = None,
    freeze: bool = False,
    **options: Any,
) -> Model:
    """Learns word vectors from files, tables, or any iterable of texts or of token lists.

    `init` gives vectors to start from, and `freeze` keeps those as they are. The other options
    are the fields of `Settings` and of `RunOptions`; docs/training.md lists them.
    """
    run, rest = RunOptions.split_from(options)
    settings = Settings.from_options(rest, besides=[*vars(run), "init", "freeze"])
    if isinstance(init, Model):
        init = init.vectors
    elif isinstance(init, str | os.PathLike):
        init = load_vectors(init, verify=True)
    elif not isinstance(init, Vectors | None):
        raise WordvaneError(f"init is a {type(init).__name__}; give a file, Vectors or a Model")
    from wordvane.training.word2vec import first_state

    return Model(first_state(corpus, settings, run, Model.observer(run), init, freeze))


def train_lm(source: Any, **options: Any) -> LanguageModel:
    """Estimates a language model from files, a table, or texts or token lists.

    The options are the fields of `LanguageModelSettings` and, for a neural model, of `RunOptions`.
    """
    run, rest = RunOptions.split_from(options)
    settings = LanguageModelSettings.from_options(rest, besides=vars(run))
    if run.workers:
        raise WordvaneError("workers train word vectors only; leave it out")
    if settings.method == "neural":
        from wordvane.lm.neural.training import train_neural

        return train_neural(source, settings, run)
    from wordvane.lm.counting.estimation import estimate

    asked = {name: getattr(run, name) for name in ("validation", "checkpoint", "callback")}
    settings.refuse_unless_neural(asked | ({} if run.device == "cpu" else {"device": run.device}))
    return estimate(read_corpus(source, settings, for_language_model=True), settings)


def mix(
    models: Iterable[LanguageModel | Location],
    *,
    weights: Iterable[float] | None = None,
    validation: Any = None,
    **options: Any,
) -> MixedModel:
    """Interpolates language models, or the files that hold them.

    The weights are given, or fitted on the held-out text `validation`, or else equal. The options
    are the fields of `HeldOutSettings`.
    """
    settings = HeldOutSettings.from_options(options)
    if weights is not None and validation is not None:
        raise WordvaneError("both weights and validation are given; give one")
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise WordvaneError(f"{models!r:.60} is not a list; give the models to mix as one")
    mixed = MixedModel(list(map(_model, models)), weights)
    return mixed if validation is None else mixed.fitted(validation, settings)


def _model(model: Any) -> LanguageModel:
    if isinstance(model, str | os.PathLike):
        return load_language_model(model, verify=True)
    if not isinstance(model, LanguageModel):
        raise WordvaneError(f"{model!r:.60} is no language model, so it cannot be mixed")
    return model
