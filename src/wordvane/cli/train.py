"""`wordvane train`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from wordvane.cli.output import Json, print_json
from wordvane.cli.prepare import Sources, input_files
from wordvane.errors import WordvaneError
from wordvane.settings.run import RunOptions
from wordvane.settings.training import Settings


@dataclass(frozen=True, kw_only=True)
class Watching:
    """`RunOptions`, as a command line spells them."""

    validation: str | None = None
    """Held-out text, whose loss is measured after every epoch."""
    checkpoint: Path | None = None
    """Save the run here now and then, and on Ctrl-C. The same command resumes from it."""
    checkpoint_every: float = RunOptions.checkpoint_every
    """Seconds between checkpoints."""
    progress: bool | None = None
    """Draw a progress bar; by default, on a terminal."""
    device: Literal["cpu", "cuda"] = RunOptions.device
    """What does the arithmetic."""

    def as_options(self, output: Path) -> dict[str, Any]:
        from wordvane.text.sources.dispatch import Files

        if self.checkpoint and self.checkpoint.resolve() == output.resolve():
            raise WordvaneError(f"{output} is both the output and the checkpoint; give two names")
        held_out = None if self.validation is None else Files([self.validation])
        return vars(self) | {"validation": held_out}


def train(
    corpus: Sources,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
    init: str | None = None,
    freeze: bool = False,
    workers: int | None = None,
    ray_address: str | None = None,
    watching: Annotated[Watching | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> None:
    """Learn word vectors from text.

    Parameters
    ----------
    output
        Where to write: .wv for the whole model; .bin, .vec or .txt for word2vec's formats.
    init
        A model or a vector file to start from.
    freeze
        Keep the vectors of --init as they are, and learn only the other words.
    workers
        Train in this many Ray processes, each with its own share of the corpus.
    ray_address
        The Ray cluster that --workers run on; by default, a new one on this machine.
    """
    import wordvane
    from wordvane.storage.container import require_uncompressed
    from wordvane.storage.files import check_writable
    from wordvane.text.sources.files import Files
    from wordvane.vectors.saving import output_format

    settings, watching = settings or Settings(), watching or Watching()
    if output_format(output) == "wordvane":
        require_uncompressed(output)
    texts = filter(None, (*corpus, watching.validation))
    check_writable(output, inputs=list(input_files(texts, settings)))
    options = settings.as_options() | watching.as_options(output)
    options |= {"workers": workers, "ray_address": ray_address}
    model = wordvane.train(Files(corpus), init=init, freeze=freeze, **options)
    model.save(output)
    if as_json:
        print_json(model.describe())
