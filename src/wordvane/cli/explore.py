"""`wordvane explore` and `plot`."""

import contextlib
import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wordvane.cli.output import Overwrite
from wordvane.settings.explorer import PlotSettings, ServerSettings

log = logging.getLogger(__name__)
PlotOptions = Annotated[
    PlotSettings | None, Parameter(name="*", group="The plot", consume_multiple=True)
]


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
    settings: PlotOptions = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a map of words, or the loss curve.

    Parameters
    ----------
    model
        A model, or any vector file.
    output
        The picture to write: .png or .svg.
    """
    from wordvane.explorer import plotting
    from wordvane.storage.overwriting import check_output

    check_output(output, model, settings, kind=rb"\x89PNG|<\?xml|<svg", overwrite=overwrite)
    plotting.plot(model, output, **(settings or PlotSettings()).as_options())
