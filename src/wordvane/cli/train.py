"""`wordvane train`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from wordvane.cli.output import Json, Overwrite, print_json, redirect_prints, save_model
from wordvane.cli.prepare import Sources
from wordvane.errors import WordvaneError
from wordvane.settings.run import LocalRunOptions
from wordvane.settings.training import TrainOptions
from wordvane.settings.vectors import SaveSettings

# A flag for each field, except the one that only Python can give.
TRAINING_FLAGS = Parameter(name="*", parse=r"^(?!callback$)")


def train(
    corpus: Sources,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    settings: Annotated[TrainOptions | None, TRAINING_FLAGS] = None,
    bits: int | None = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn word vectors from text.

    Parameters
    ----------
    output
        Where to write: .wv for the whole model; .bin, .vec or .txt for word2vec's formats.
    bits
        16, 8 or 4: write a small .wv file of the vectors alone, with so many bits a number.
    """
    from wordvane.api.training import train_vectors
    from wordvane.text.sources.files import Files
    from wordvane.vectors.saving import check_keys, check_vector_output, checked_format

    settings = settings or TrainOptions()
    inputs = corpus, settings.validation, settings
    kind = checked_format(output, SaveSettings(bits=bits), subwords=settings.subwords)
    check_vector_output(output, kind, *inputs, overwrite=overwrite, is_model=not bits)
    redirect_prints(output)
    options = TrainOptions(**training_options(settings, output))
    model = train_vectors(Files(corpus), options, lambda words: check_keys(words, output))
    save_model(model, output, bits=bits)
    if as_json:
        print_json(model.describe())


def training_options(settings: LocalRunOptions, output: Path) -> dict[str, Any]:
    """The keyword arguments for `train` or `train_lm`."""
    from wordvane.text.sources.files import Files

    if settings.checkpoint and Path(settings.checkpoint).resolve() == output.resolve():
        raise WordvaneError(f"{output} is both the output and the checkpoint; give two names")
    held_out = None if settings.validation is None else Files([settings.validation])
    return settings.as_options() | {"validation": held_out}
