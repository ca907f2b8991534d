"""The commands that write a language model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from wordvane.cli.lm.query import HeldOut, ModelFile, TokenizerFlag
from wordvane.cli.output import Json, print_fields
from wordvane.cli.prepare import Sources
from wordvane.cli.train import TRAINING_FLAGS, training_options
from wordvane.errors import WordvaneError
from wordvane.settings.language_model import HeldOutSettings, TrainLanguageModelOptions

if TYPE_CHECKING:
    from wordvane.lm.model import LanguageModel

Output = Annotated[Path, Parameter(alias="-o", help="Where to write the model: .wv or .arpa.")]
# So that one option takes several numbers, as in --prune 0 0 1.
SEVERAL = Parameter(consume_multiple=True)


def train(
    corpus: Sources,
    /,
    *,
    output: Output,
    settings: Annotated[TrainLanguageModelOptions | None, TRAINING_FLAGS, SEVERAL] = None,
    as_json: Json = False,
) -> None:
    """Estimate a language model from text."""
    import wordvane
    from wordvane.lm.model import check_destination, names_arpa
    from wordvane.text.sources.files import Files

    settings = settings or TrainLanguageModelOptions()
    check_destination(output, inputs=[*corpus, *filter(None, [settings.validation])])
    if settings.method == "neural" and names_arpa(output):
        raise WordvaneError(f"{output}: ARPA cannot hold a neural model; save it as .wv")
    options = training_options(settings, output)
    _save(wordvane.train_lm(Files(corpus), **options), output, as_json)


def mix(
    models: list[str],
    /,
    *,
    output: Output,
    weights: Annotated[list[float] | None, SEVERAL] = None,
    validation: list[str] | None = None,
    settings: HeldOut = None,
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
    from wordvane.lm.model import check_destination
    from wordvane.text.sources.files import Files

    check_destination(output, inputs=[*models, *(validation or ())])
    options = (settings or HeldOutSettings()).as_options()
    held_out = Files(validation) if validation else None
    _save(wordvane.mix(models, weights=weights, validation=held_out, **options), output, as_json)


def prune(
    model: ModelFile,
    /,
    *,
    output: Output,
    threshold: float | None = None,
    size: int | None = None,
    tokenizer: TokenizerFlag = "auto",
    as_json: Json = False,
) -> None:
    """Shrink a back-off model by dropping the n-grams that matter least.

    Parameters
    ----------
    threshold
        Drop n-grams whose removal raises the perplexity by less than this share. By default 1e-8.
    size
        Keep at most this many n-grams instead.
    """
    _save(
        _load(model, output).with_tokenizer(tokenizer).prune(threshold, size=size), output, as_json
    )


def convert(
    model: ModelFile, /, *, output: Output, tokenizer: TokenizerFlag = "auto", as_json: Json = False
) -> None:
    """Write a model in the other format: .wv opens at once, and other tools read ARPA."""
    _save(_load(model, output).with_tokenizer(tokenizer), output, as_json)


def _load(location: str, output: Path) -> "LanguageModel":
    from wordvane.lm.loading import load_language_model
    from wordvane.lm.model import check_destination

    check_destination(output, inputs=[location])
    return load_language_model(location)


def _save(model: "LanguageModel", output: Path, as_json: bool) -> None:
    model.save(output)
    print_fields(model.describe(), as_json=as_json)
