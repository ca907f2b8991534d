"""Preparing a corpus, and training word vectors and language models on it."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.lm.loading import load_language_model
from wordvane.lm.mixture import MixedModel
from wordvane.lm.model import LanguageModel
from wordvane.model import Model
from wordvane.settings.language_model import (
    HeldOutSettings,
    LanguageModelSettings,
    MixOptions,
    TrainLanguageModelOptions,
)
from wordvane.settings.run import LocalRunOptions, RunOptions
from wordvane.settings.signatures import P, with_options
from wordvane.settings.text import ReadingSettings
from wordvane.settings.training import Settings, TrainOptions
from wordvane.storage.files import Location
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.table import Vectors


@with_options(ReadingSettings)
def prepare(
    make: Callable[P, ReadingSettings], source: Any, *_: P.args, **options: P.kwargs
) -> Corpus:
    """Reads and tokenises text. `train` and `train_lm` take the result, or its saved file."""
    corpus = read_corpus(source, make(*_, **options))
    corpus.require_tokens()
    return corpus


@with_options(TrainOptions)
def train(make: Callable[P, TrainOptions], corpus: Any, *_: P.args, **options: P.kwargs) -> Model:
    """Learns word vectors from files, tables, or any iterable of texts or of token lists.

    Options left at None are chosen from the corpus.
    """
    given = make(*_, **options)
    settings, run, init = given.part(Settings), given.part(RunOptions), given.init
    if isinstance(init, Model):
        init = init.vectors
    elif isinstance(init, str | os.PathLike):
        init = load_vectors(init, verify=True)
    elif not isinstance(init, Vectors | None):
        raise WordvaneError(f"init is a {type(init).__name__}; give a file, Vectors or a Model")
    from wordvane.training.word2vec import train_model

    return Model(train_model(corpus, settings, run, Model.observer(run), init, given.freeze))


@with_options(TrainLanguageModelOptions)
def train_lm(
    make: Callable[P, TrainLanguageModelOptions], source: Any, *_: P.args, **options: P.kwargs
) -> LanguageModel:
    """Estimates a language model from files, tables, or any iterable of texts or of token lists."""
    given = make(*_, **options)
    settings = given.part(LanguageModelSettings)
    run = RunOptions(**given.part(LocalRunOptions).as_options())
    if settings.method == "neural":
        from wordvane.lm.neural.training import train_neural

        return train_neural(source, settings, run)
    from wordvane.lm.counting.estimation import estimate

    asked = {name: getattr(run, name) for name in ("validation", "checkpoint", "callback")}
    settings.refuse_unless_neural(asked | ({} if run.device == "cpu" else {"device": run.device}))
    return estimate(read_corpus(source, settings, for_language_model=True), settings)


@with_options(MixOptions)
def mix(
    make: Callable[P, MixOptions],
    models: Iterable[LanguageModel | Location],
    *_: P.args,
    **options: P.kwargs,
) -> MixedModel:
    """Interpolates language models, or the files that hold them."""
    given = make(*_, **options)
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise WordvaneError(f"{models!r:.60} is not a list; give the models to mix as one")
    loaded = [_language_model(model).with_tokenizer(given.tokenizer) for model in models]
    mixed = MixedModel(loaded, given.weights)
    if given.validation is None:
        return mixed
    return mixed.fitted(given.validation, given.part(HeldOutSettings))


def _language_model(model: Any) -> LanguageModel:
    if isinstance(model, str | os.PathLike):
        return load_language_model(model, verify=True)
    if not isinstance(model, LanguageModel):
        raise WordvaneError(f"{model!r:.60} is not a language model, so it cannot be mixed")
    return model
