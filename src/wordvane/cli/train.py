"""`wordvane train`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from wordvane.cli.output import Json, print_json
from wordvane.cli.prepare import Sources, input_files
from wordvane.errors import WordvaneError
from wordvane.settings.run import LocalRunOptions
from wordvane.settings.training import TrainOptions

# A flag for each field, except the one that only Python can give.
TRAINING_FLAGS = Parameter(name="*", parse=r"^(?!callback$)")


def train(
    corpus: Sources,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    settings: Annotated[TrainOptions | None, TRAINING_FLAGS] = None,
    as_json: Json = False,
) -> None:
    """Learn word vectors from text.

    Parameters
    ----------
    output
        Where to write: .wv for the whole model; .bin, .vec or .txt for word2vec's formats.
    """
    import wordvane
    from wordvane.storage.container import require_uncompressed
    from wordvane.storage.files import check_writable
    from wordvane.text.sources.files import Files
    from wordvane.vectors.saving import output_format

    settings = settings or TrainOptions()
    if output_format(output) == "wordvane":
        require_uncompressed(output)
    texts = filter(None, (*corpus, settings.validation))
    check_writable(output, inputs=list(input_files(texts, settings)))
    model = wordvane.train(Files(corpus), **training_options(settings, output))
    model.save(output)
    if as_json:
        print_json(model.describe())


def training_options(settings: LocalRunOptions, output: Path) -> dict[str, Any]:
    """The keyword arguments for `train` or `train_lm`."""
    from wordvane.text.sources.files import Files

    if settings.checkpoint and Path(settings.checkpoint).resolve() == output.resolve():
        raise WordvaneError(f"{output} is both the output and the checkpoint; give two names")
    held_out = None if settings.validation is None else Files([settings.validation])
    return settings.as_options() | {"validation": held_out}
