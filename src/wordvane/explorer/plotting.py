"""`wordvane.plot`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from wordvane.errors import WordvaneError, import_optional
from wordvane.explorer.loaded_models import LoadedModel, Source
from wordvane.explorer.projection import word_map
from wordvane.settings.explorer import PlotSettings
from wordvane.settings.signatures import P, with_options
from wordvane.storage.files import Location
from wordvane.storage.overwriting import check_output
from wordvane.storage.writer import open_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@with_options(PlotSettings)
def plot(
    make: Callable[P, PlotSettings],
    model: Source,
    output: Location | None = None,
    *_: P.args,
    **options: P.kwargs,
) -> "Figure":
    """Draws a map of words or the loss curve, and returns Matplotlib's figure.

    `model` is a model, `Vectors` or a file. `output` names a PNG or an SVG file to write.
    """
    settings = make(*_, **options)
    if output is not None:
        if Path(output).suffix.lower() not in (".png", ".svg"):
            raise WordvaneError(f"{output}: a plot is saved as .png or .svg")
        check_output(output, model, settings)
    import_optional("matplotlib", extra="plot")
    from wordvane.explorer.figures import draw_loss, draw_map

    loaded = LoadedModel.of(model)
    if settings.kind == "map":
        projected = word_map(loaded.vectors, settings)
        figure = draw_map(projected, has_centre=settings.around is not None)
    elif loaded.losses:
        figure = draw_loss(loaded.losses)
    else:
        raise WordvaneError(
            f"{loaded.name} holds no losses; they are kept in the .wv file of a trained network"
        )
    if output is not None:
        with open_output(output) as stream:
            stream.write(figure.encoded(Path(output).suffix[1:].lower()))
    return figure
