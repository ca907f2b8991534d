"""The commands that write a language model."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from wordvane.cli.lm.query import HeldOut, ModelFile, TokenizerFlag, load_model
from wordvane.cli.output import Json, Overwrite, print_fields, redirect_prints, save_model
from wordvane.cli.prepare import Sources
from wordvane.cli.train import TRAINING_FLAGS, training_options
from wordvane.errors import WordvaneError
from wordvane.settings.language_model import (
    HeldOutSettings,
    StorageOptions,
    TrainLanguageModelOptions,
)

if TYPE_CHECKING:
    from wordvane.lm.model import LanguageModel

Output = Annotated[Path, Parameter(alias="-o", help="Where to write the model: .wv or .arpa.")]
Storage = Annotated[StorageOptions | None, Parameter(name="*")]


def train(
    corpus: Sources,
    /,
    *,
    output: Output,
    settings: Annotated[TrainLanguageModelOptions | None, TRAINING_FLAGS] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Estimate a language model from text."""
    from wordvane.api.training import train_language_model
    from wordvane.lm.arpa.write import arpa_spellings
    from wordvane.lm.model import names_arpa
    from wordvane.text.sources.files import Files

    settings = settings or TrainLanguageModelOptions()
    _check(output, overwrite, corpus, settings.validation, settings)
    _check_method(settings.method, output)
    options = TrainLanguageModelOptions(**training_options(settings, output))
    check_words = arpa_spellings if names_arpa(output) else None
    with _within(settings, output, settings.progress):
        _save(train_language_model(Files(corpus), options, check_words), output, as_json)


def mix(
    models: list[str],
    /,
    *,
    output: Output,
    weights: list[float] | None = None,
    validation: list[str] | None = None,
    settings: HeldOut = None,
    storage: Storage = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Interpolate models. A mix of count models can be written as one ARPA file.

    Parameters
    ----------
    models
        Two or more language models.
    weights
        A weight for each model. By default they are equal.
    validation
        Held-out text to fit the weights on.
    """
    import wordvane
    from wordvane.text.sources.files import Files

    _check(output, overwrite, models, validation, settings)
    options = (settings or HeldOutSettings()).as_options()
    held_out = Files(validation) if validation else None
    with _within(storage, output):
        loaded = [_writable(load_model(model), output) for model in models]
        mixed = wordvane.mix(loaded, weights=weights, validation=held_out, **options)
        _save(mixed, output, as_json, storage)


def prune(
    model: ModelFile,
    /,
    *,
    output: Output,
    threshold: float | None = None,
    size: int | None = None,
    vocabulary: str | None = None,
    tokenizer: TokenizerFlag = "auto",
    storage: Storage = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Shrink a back-off model by dropping the n-grams that matter least, or some words.

    Parameters
    ----------
    threshold
        Drop n-grams whose removal raises the perplexity by less than this share. By default 1e-8.
    size
        Keep at most this many n-grams instead.
    vocabulary
        Keep only the words of this file, and their n-grams. Alone, it drops nothing else.
    """
    with _within(storage, output):
        _check(output, overwrite, model, vocabulary)
        loaded = load_model(model, tokenizer)
        if vocabulary is None:  # which may drop the words that ARPA cannot hold
            _writable(loaded, output)
        pruned = loaded.prune(threshold, size=size, vocabulary=vocabulary)
        _save(pruned, output, as_json, storage)


def convert(
    model: ModelFile,
    /,
    *,
    output: Output,
    tokenizer: TokenizerFlag = "auto",
    storage: Storage = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a model in the other format: .wv opens fastest, and other tools read ARPA."""
    from wordvane.lm.model import names_arpa

    with _within(storage, output):
        _check(output, overwrite, model)
        loaded = _writable(load_model(model, tokenizer), output)
        # Refused here, a model that ARPA cannot hold is not copied to keep it safe.
        _save(loaded.as_backoff() if names_arpa(output) else loaded, output, as_json, storage)


@contextlib.contextmanager
def _within(
    storage: StorageOptions | None, output: Path, progress: bool | None = None
) -> Iterator[None]:
    from wordvane.lm.model import names_arpa
    from wordvane.progress import showing_progress
    from wordvane.storage.scratch import limit_memory

    storage = storage or StorageOptions()
    names_arpa(output, storage.bits)
    with limit_memory(storage.memory, storage.temporary_folder), showing_progress(progress):
        yield


def _check(output: Path, overwrite: bool, *inputs: Any) -> None:
    from wordvane.lm.model import names_arpa
    from wordvane.storage.formats import LANGUAGE_MODEL
    from wordvane.storage.overwriting import check_output

    names_arpa(output)
    check_output(output, *inputs, kind=LANGUAGE_MODEL, overwrite=overwrite)
    redirect_prints(output)


def _check_method(method: str, output: Path) -> None:
    from wordvane.lm.model import names_arpa

    if method == "neural" and names_arpa(output):
        raise WordvaneError(f"{output}: ARPA cannot hold a neural model; save it as .wv")


def _writable(model: "LanguageModel", output: Path) -> "LanguageModel":
    """Fails now if the output is ARPA, and cannot hold what is made of this model."""
    from wordvane.lm.arpa.write import arpa_spellings
    from wordvane.lm.model import names_arpa

    if names_arpa(output) and model.words.is_spelt:
        _check_method(model.describe()["method"], output)
        arpa_spellings(model.words)
    return model


def _save(
    model: "LanguageModel", output: Path, as_json: bool, storage: StorageOptions | None = None
) -> None:
    if storage and storage.bits:
        model = model.quantised(storage.bits)
    save_model(model, output)
    print_fields(model.describe(), as_json=as_json)
