"""`wordvane plot`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from wordvane.settings.explorer import MapSettings

Mapping = Annotated[MapSettings | None, Parameter(name="*", group="The map", consume_multiple=True)]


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
