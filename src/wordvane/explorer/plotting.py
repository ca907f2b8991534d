"""`wordvane.plot`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from wordvane.errors import WordvaneError, import_optional
from wordvane.explorer.loaded_models import LoadedModel, Source
from wordvane.explorer.projection import word_map
from wordvane.settings.explorer import MapSettings
from wordvane.storage.files import Location, check_writable, open_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["map", "loss"]


def plot(
    model: Source, output: Location | None = None, *, kind: Kind = "map", **options: Any
) -> "Figure":
    """Draws a map of words or the loss curve, and writes it if `output` names a PNG or an SVG.

    The options are `MapSettings`.
    """
    settings = MapSettings.from_options(options)
    if kind not in ("map", "loss"):
        raise WordvaneError(f"kind is {kind!r}; it must be map or loss")
    if kind == "loss" and settings != MapSettings():
        raise WordvaneError("the loss curve takes none of the options of a map")
    if output is not None:
        if Path(output).suffix.lower() not in (".png", ".svg"):
            raise WordvaneError(f"{output}: a plot is saved as .png or .svg")
        check_writable(output, inputs=[model] if isinstance(model, str | os.PathLike) else [])
    import_optional("matplotlib", extra="plot")
    from wordvane.explorer.figures import draw_loss, draw_map

    exhibit = LoadedModel.of(model)
    if kind == "map":
        drawn = word_map(exhibit.vectors, settings)
        figure = draw_map(drawn, has_centre=settings.around is not None)
    elif exhibit.losses:
        figure = draw_loss(exhibit.losses)
    else:
        raise WordvaneError(
            f"{exhibit.name} holds no losses; they are kept in the .wv file of a trained network"
        )
    if output is not None:
        with open_output(output) as stream:
            stream.write(figure.encoded(Path(output).suffix[1:].lower()))
    return figure
