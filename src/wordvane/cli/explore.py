"""`wordvane explore` and `plot`."""

import contextlib
import logging
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from wordvane.settings.explorer import MapSettings, ServerSettings

log = logging.getLogger(__name__)
Mapping = Annotated[MapSettings | None, Parameter(name="*", group="The map", consume_multiple=True)]


def explore(
    models: list[str],
    /,
    *,
    settings: Annotated[ServerSettings | None, Parameter(name="*")] = None,
) -> None:
    """Look at models in the browser.

    Parameters
    ----------
    models
        Word models, language models, ARPA files or vector files. Two can be compared.
    """
    from wordvane.explorer import server

    explorer = server.explore(*models, **(settings or ServerSettings()).as_options())
    with explorer, contextlib.suppress(KeyboardInterrupt):
        print(explorer.address, flush=True)
        log.info("Open that address in a browser. Ctrl-C stops the explorer.")
        explorer.wait()


def plot(
    model: str,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    kind: Literal["map", "loss"] = "map",
    settings: Mapping = None,
) -> None:
    """Draw a map of words, or the loss curve.

    Parameters
    ----------
    model
        A model, or any vector file.
    output
        The picture to write: .png or .svg.
    kind
        What to draw.
    """
    from wordvane.explorer import plotting

    plotting.plot(model, output, kind=kind, **(settings or MapSettings()).as_options())
