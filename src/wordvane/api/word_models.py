"""Training word vectors."""

import os
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.model import Model
from wordvane.settings.run import RunOptions
from wordvane.settings.training import Settings
from wordvane.storage.files import Location
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.table import Vectors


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
    from wordvane.training.session import first_state

    return Model(first_state(corpus, settings, run, Model.observer(run), init, freeze))
