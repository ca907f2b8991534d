"""The loss curve and the labelled map of words, drawn by Matplotlib."""

import io
import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

from wordvane.explorer.fonts import fonts_for
from wordvane.explorer.projection import WordMap
from wordvane.notebook import printable

DPI = 150
PIXELS_PER_POINT = DPI / 72
TEXT_COLOR, MUTED_COLOR, GRID_COLOR = "#1d2626", "#66706f", "#e3e2dc"
COLORS = (
    *("#0b7a75", "#c2511f", "#4059c4", "#a8367f", "#5c7d12"),
    *("#96690a", "#7a48c2", "#1173a8", "#be3045", "#5b6470"),
)
MAX_LABEL_LENGTH = 40
LINE_HEIGHT = 1.25
LABEL_PADDING = 6
DOT_POINTS = 4
MARKED_EPOCHS = 40
# Where a label may stand around its dot, the most readable first.
SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (0.8, 1), (0.8, -1), (-0.8, 1), (-0.8, -1)])

log = logging.getLogger(__name__)


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def encoded(self, kind: str) -> bytes:
        stream = io.BytesIO()
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wordvane"}):
            self.savefig(stream, format=kind, dpi="figure", metadata={"Date": None})
        return stream.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png")


def draw_loss(history: Sequence[Mapping[str, Any]]) -> Plot:
    figure = Plot(figsize=(7, 4.2), dpi=DPI, facecolor="white", layout="constrained")
    axes = figure.add_subplot()
    curves = {"loss": "training", "validation_loss": "validation"}
    for (field, label), color in zip(curves.items(), COLORS, strict=False):
        if known := [(row["epoch"], row[field]) for row in history if row.get(field) is not None]:
            marker = "o" if len(known) <= MARKED_EPOCHS else ""
            axes.plot(*zip(*known, strict=True), marker=marker, ms=4, color=color, label=label)
    axes.set_xlabel("epoch", color=MUTED_COLOR)
    axes.set_ylabel("mean loss per prediction (lower is better)", color=MUTED_COLOR)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y", color=GRID_COLOR)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, colors=MUTED_COLOR)
    axes.legend(frameon=False)
    return figure


def draw_map(word_map: WordMap, *, has_centre: bool) -> Plot:
    """Labels as many words as fit, in order. With a centre, the first word stands out."""
    points = word_map.points
    width = min(18, max(6, 0.62 * math.sqrt(len(points)), 3 * len(points) ** 0.25))
    figure = Plot(figsize=(width, 0.7 * width), dpi=DPI, facecolor="white")
    axes = figure.add_axes((0.05, 0.04, 0.9, 0.92))
    axes.set_axis_off()
    if word_map.projection == "pca":  # its directions mean something, so nothing is stretched
        axes.set_aspect("equal", adjustable="datalim")
    positions = np.array([(point.x, point.y) for point in points])
    x, y = positions.T
    colors = [COLORS[point.cluster] for point in points]
    axes.scatter(x, y, s=(7 * DOT_POINTS) ** 2, c=colors, alpha=0.05, lw=0, clip_on=False)
    axes.margins(0.02)
    axes.autoscale_view()
    axes.apply_aspect()
    axes.set_autoscale_on(False)
    styles = [{"color": color, "size": 9} for color in colors]
    if has_centre:
        styles[0] = {"color": TEXT_COLOR, "size": 15}
        axes.scatter(x[0], y[0], s=(1.6 * DOT_POINTS) ** 2, c=TEXT_COLOR, lw=0, zorder=2)
    labelled = _draw_labels(axes, [_shortened(point.word) for point in points], positions, styles)
    shades = to_rgba_array(colors, alpha=np.where(labelled, 0.9, 0.2))
    axes.scatter(x, y, s=DOT_POINTS**2, c=shades, lw=0)
    return figure


def _shortened(word: object) -> str:
    text = printable(str(word))
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"


def _draw_labels(
    axes: Axes, labels: list[str], positions: np.ndarray, styles: Sequence[Mapping[str, Any]]
) -> np.ndarray:
    """Writes the labels that can be drawn and have room, and says which those are."""
    families, drawable = fonts_for(labels)
    renderer: Any = RendererAgg(1, 1, DPI)  # type: ignore[no-untyped-call]
    fonts = [
        FontProperties(family=[*families, "sans-serif"], size=style["size"]) for style in styles
    ]
    sizes = np.full((len(labels), 2), np.inf)
    for at in np.flatnonzero(drawable).tolist():
        width = renderer.get_text_width_height_descent(labels[at], fonts[at], ismath=False)[0]
        sizes[at] = width + LABEL_PADDING, LINE_HEIGHT * styles[at]["size"] * PIXELS_PER_POINT
    dots, page = axes.transData.transform(positions), np.array(axes.figure.bbox.max)
    offsets = label_offsets(dots, sizes, page, DOT_POINTS * PIXELS_PER_POINT / 2)
    labelled: np.ndarray = np.isfinite(offsets).all(axis=1)
    for at in np.flatnonzero(labelled).tolist():
        axes.annotate(
            labels[at],
            positions[at],
            offsets[at] / PIXELS_PER_POINT,
            textcoords="offset points",
            annotation_clip=False,
            ha="center",
            va="center_baseline",
            color=styles[at]["color"],
            fontproperties=fonts[at],
            parse_math=False,  # $...$ is not a formula here
            usetex=False,
        )
    if hidden := sum(drawable) - labelled.sum():
        log.info(f"{hidden:,} of {len(labels):,} labels are left out, so that none overlap.")
    return labelled


def label_offsets(
    dots: np.ndarray, sizes: np.ndarray, page: np.ndarray, radius: float
) -> np.ndarray:
    """From each dot to the centre of its label, or NaN where there is no room.

    Labels are placed in order. Each takes the free side that hides the fewest other dots.
    """
    offsets = np.full(dots.shape, np.nan)
    centres, halves = np.empty((2, 0, 2))
    for at in np.flatnonzero((sizes < page).all(axis=1)):
        dot, half = dots[at], sizes[at] / 2
        if _overlaps(dot[None], centres, halves).any():
            continue
        choices = dot + SIDES * (half + radius + 1)
        hidden = _overlaps(choices, dots, half + radius)
        is_free = ~_overlaps(choices, centres, half + halves).any(axis=1)
        is_free &= ~hidden[:, np.isfinite(offsets[:, 0])].any(axis=1)
        is_free &= ((choices >= half) & (choices <= page - half)).all(axis=1)
        if is_free.any():
            centre = choices[np.where(is_free, hidden.sum(axis=1), np.inf).argmin()]
            offsets[at] = centre - dot
            centres, halves = np.vstack([centres, centre]), np.vstack([halves, half])
    return offsets


def _overlaps(some: np.ndarray, others: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """For each pair of centres, whether they are within `distance` along both axes."""
    return (np.abs(some[:, None] - others) < distance).all(axis=2)  # type: ignore[no-any-return]
