"""Preparing a corpus, and training word vectors and language models on it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from wordvane.errors import WordvaneError
from wordvane.progress import progress_bar, showing_progress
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
from wordvane.storage.files import Location, is_file_source, local_path
from wordvane.storage.keys import KeyTable
from wordvane.storage.overwriting import check_checkpoint
from wordvane.storage.scratch import limit_memory
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus
from wordvane.text.sources.files import locations_of, refuse_unused_reading

# Each function imports its own kind of model, so that no command waits for the others.
if TYPE_CHECKING:
    from wordvane.lm.mixture import MixedModel
    from wordvane.lm.model import LanguageModel
    from wordvane.model import Model


@with_options(ReadingSettings)
def prepare(
    make: Callable[P, ReadingSettings], source: Any, *_: P.args, **options: P.kwargs
) -> Corpus:
    """Reads and tokenises text. `train` and `train_lm` take the result, or its saved file."""
    refuse_unused_reading(settings := make(*_, **options), source)
    corpus = read_corpus(source, settings)
    corpus.require_tokens()
    return corpus


@with_options(TrainOptions)
def train(make: Callable[P, TrainOptions], corpus: Any, *_: P.args, **options: P.kwargs) -> "Model":
    """Learns word vectors from files, tables, or any iterable of texts or of token lists.

    Options left at None are chosen from the corpus.
    """
    return train_vectors(corpus, make(*_, **options))


def train_vectors(
    corpus: Any, given: TrainOptions, check_words: Callable[[KeyTable], object] | None = None
) -> "Model":
    """`train`, for a caller that must be able to refuse the vocabulary before training starts."""
    from wordvane.model import Model
    from wordvane.vectors.loading import load_vectors
    from wordvane.vectors.table import Vectors

    _check_checkpoint(corpus, given)
    refuse_unused_reading(given, corpus, given.validation)
    # A checkpoint resumes only with the options that it was started with.
    is_resuming = given.checkpoint is not None and local_path(given.checkpoint).exists()
    if "negative" not in given.losses and not is_resuming:
        reason = f"is for negative sampling, and loss is {given.loss}"
        given.refuse_given(["negatives", "noise_exponent"], reason)
    settings, run, init = given.part(Settings), given.part(RunOptions), given.init
    if isinstance(init, Model):
        init = init.vectors
    elif is_file_source(init):
        init = load_vectors(init)
    elif not isinstance(init, Vectors | None):
        raise WordvaneError(f"init is a {type(init).__name__}; give a file, Vectors or a Model")
    from wordvane.training.word2vec import train_model

    callback = Model.observer(run)
    state = train_model(corpus, settings, run, callback, init, given.freeze, check_words)
    return Model(state, state.derive_vectors(run.progress))


@with_options(TrainLanguageModelOptions)
def train_lm(
    make: Callable[P, TrainLanguageModelOptions], source: Any, *_: P.args, **options: P.kwargs
) -> "LanguageModel":
    """Estimates a language model from files, tables, or any iterable of texts or of token lists."""
    return train_language_model(source, make(*_, **options))


def train_language_model(
    source: Any,
    given: TrainLanguageModelOptions,
    check_words: Callable[[KeyTable], object] | None = None,
) -> "LanguageModel":
    """`train_lm`, for a caller that must be able to refuse the vocabulary before counting."""
    _check_checkpoint(source, given)
    refuse_unused_reading(given, source, given.validation)
    settings = given.part(LanguageModelSettings)
    run = RunOptions(**given.part(LocalRunOptions).as_options())
    if settings.method == "neural":
        from wordvane.lm.neural.training import train_neural

        return train_neural(source, settings, run)
    from wordvane.lm.counting.estimation import estimate

    asked = {name: getattr(run, name) for name in ("validation", "checkpoint", "callback")}
    settings.refuse_unless_neural(asked | ({} if run.device == "cpu" else {"device": run.device}))
    with limit_memory(given.memory, given.temporary_folder), showing_progress(given.progress):
        with progress_bar(None, stage="reading the text"):
            corpus = read_corpus(source, settings, for_language_model=True)
        model = estimate(corpus, settings, check_words=check_words)
        del corpus
        return model.quantised(given.bits) if given.bits else model


@with_options(MixOptions)
def mix(
    make: Callable[P, MixOptions],
    models: "Iterable[LanguageModel | Location]",
    *_: P.args,
    **options: P.kwargs,
) -> "MixedModel":
    """Interpolates language models, or the files that hold them."""
    from wordvane.lm.mixture import MixedModel

    given = make(*_, **options)
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise WordvaneError(f"{models!r:.60} is not a list; give the models to mix as one")
    loaded = [_language_model(model).with_tokenizer(given.tokenizer) for model in models]
    mixed = MixedModel(loaded, given.weights)
    if given.validation is None:
        return mixed
    refuse_unused_reading(given, given.validation)
    return mixed.fitted(given.validation, given.part(HeldOutSettings))


def _check_checkpoint(source: Any, options: LocalRunOptions) -> None:
    if options.checkpoint is not None:
        check_checkpoint(options.checkpoint, locations_of(source), locations_of(options.validation))


def _language_model(model: Any) -> "LanguageModel":
    from wordvane.lm.loading import load_language_model
    from wordvane.lm.model import LanguageModel

    if is_file_source(model):
        return load_language_model(model)
    if not isinstance(model, LanguageModel):
        raise WordvaneError(f"{model!r:.60} is not a language model, so it cannot be mixed")
    return model
