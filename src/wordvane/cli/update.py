"""`wordvane update`."""

import dataclasses
import functools
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from wordvane.cli.output import Json, Overwrite, print_json, redirect_prints, save_model
from wordvane.cli.prepare import Sources
from wordvane.cli.train import training_options
from wordvane.errors import WordvaneError
from wordvane.settings.training import ADJUSTABLE, Settings, UpdateOptions

FIXED = {field.name for field in dataclasses.fields(Settings)}.difference(ADJUSTABLE)
UPDATE_FLAGS = Parameter(name="*", parse=f"^(?!(callback|{'|'.join(FIXED)})$)", show_default=False)


class _GivenOptions(UpdateOptions):
    """Remembers which flags were typed, since the model's own settings stand for the others."""

    @functools.wraps(UpdateOptions.__init__)  # type: ignore[misc]
    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        vars(self)["given"] = set(given)


def update(
    model: str,
    corpus: Sources,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    settings: Annotated[_GivenOptions | None, UPDATE_FLAGS] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a model on more text, adding its new words. It keeps its own settings by default.

    Parameters
    ----------
    model
        A .wv file made by `wordvane train`.
    output
        Where to write: .wv for the whole model; .bin, .vec or .txt for word2vec's formats.
    """
    import wordvane
    from wordvane.text.sources.files import Files
    from wordvane.vectors.saving import check_keys, check_vector_output

    settings = settings or _GivenOptions()
    inputs = model, corpus, settings.validation, settings
    check_vector_output(output, None, *inputs, overwrite=overwrite, is_model=True)
    redirect_prints(output)
    options = training_options(settings, output)
    loaded = wordvane.load(model)
    if not isinstance(loaded, wordvane.Model):
        raise WordvaneError(
            f"{model} has no network to train further; that takes a .wv file from `wordvane train` "
            "without --bits (to start from vectors, use `wordvane train --init`)"
        )
    check_words = functools.partial(check_keys, path=output)
    check_words(loaded.vectors.words)
    given = {name: options[name] for name in vars(settings)["given"]}
    added = loaded.checked_update(Files(corpus), given, check_words).added_words
    save_model(loaded, output)
    if as_json:
        print_json(loaded.describe() | {"added_words": added})
