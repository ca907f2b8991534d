"""How two sets of vectors differ, after a Procrustes alignment."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.evaluation.evaluate import VectorSource, as_vectors
from wordvane.settings.signatures import P, with_options
from wordvane.settings.vectors import ComparisonSettings
from wordvane.storage.keys import Key
from wordvane.storage.quantized import nonzero_rows
from wordvane.vectors.cosine import row_dots, unit
from wordvane.vectors.search.exact import Index
from wordvane.vectors.table import Vectors

SHOWN_NEIGHBORS = 5
# With fewer words for each dimension, a rotation can make even unrelated vectors agree.
WORDS_PER_DIMENSION = 10

log = logging.getLogger(__name__)


class Agreement(NamedTuple):
    """How far two sets of vectors agree."""

    similarity: float
    """The mean cosine between a word's two vectors, after alignment."""
    overlap: float
    """The mean share of a word's neighbours that both sets give."""


class Move(NamedTuple):
    """How far one word moved between two sets of vectors."""

    word: Key
    distance: float
    """One minus the cosine between the word's two vectors, after alignment."""
    noise: float | None
    """The same distance between the first set and its retraining."""
    overlap: float
    """The share of its neighbours that both sets give."""
    before: list[Key]
    """Its nearest neighbours in the first set."""
    after: list[Key]
    """Its nearest neighbours in the second set."""


@dataclass(frozen=True)
class Comparison:
    """How two sets of vectors differ."""

    shared: int
    """The number of words that every set has."""
    compared: int
    """How many of them were compared."""
    similarity: float
    """The mean cosine between a word's two vectors, after alignment."""
    overlap: float
    """The mean share of a word's neighbours that both sets give."""
    noise: Agreement | None
    """How far the first set agrees with its retraining, if one was given."""
    moved: tuple[Move, ...]
    """The words that moved most, the furthest first."""


class _Space(NamedTuple):
    directions: np.ndarray
    neighbors: np.ndarray


@with_options(ComparisonSettings)
def compare(
    make: Callable[P, ComparisonSettings],
    first: VectorSource,
    second: VectorSource,
    retrained: VectorSource | None = None,
    *_: P.args,
    **options: P.kwargs,
) -> Comparison:
    """Shows how two sets of vectors differ. Each is `Vectors`, a model or a file.

    `retrained` is `first` trained again from another seed. A word is then ranked by how much
    further it moved than it does by chance.
    """
    settings = make(*_, **options)
    sets = [as_vectors(each) for each in (first, second, retrained) if each is not None]
    shared = _shared_ids(sets)
    rows = shared[:, : settings.top]
    before, after, *again = (
        _space(each.storage[own], settings.k) for each, own in zip(sets, rows, strict=True)
    )
    distances, overlaps = _differences(before, after)
    noises, noise_overlaps = _differences(before, again[0]) if again else (None, overlaps)

    def words(positions: np.ndarray) -> list[Key]:
        return [sets[0].words[row] for row in rows[0, positions[:SHOWN_NEIGHBORS]].tolist()]

    excess = distances if noises is None else distances - noises
    moved = tuple(
        Move(
            sets[0].words[int(rows[0, at])],
            float(distances[at]),
            None if noises is None else float(noises[at]),
            float(overlaps[at]),
            words(before.neighbors[at]),
            words(after.neighbors[at]),
        )
        for at in np.argsort(-excess, kind="stable")[: settings.show]
    )
    noise = None if noises is None else _agreement(noises, noise_overlaps)
    return Comparison(shared.shape[1], len(excess), *_agreement(distances, overlaps), noise, moved)


def align(
    source: VectorSource, onto: VectorSource, *, top: int = ComparisonSettings.top
) -> Vectors:
    """All of `source`, rotated so that its `top` shared words lie closest to those of `onto`."""
    moving, fixed = as_vectors(source), as_vectors(onto)
    own, others = _shared_ids([moving, fixed])[:, : ComparisonSettings(top=top).top]
    rotation = _rotation(unit(moving.storage[own]), unit(fixed.storage[others]))
    return moving.transformed(rotation.astype(np.float32))


def _shared_ids(sets: list[Vectors]) -> np.ndarray:
    """Each set's ids of the words that have a nonzero vector in all, by their worst rank."""
    words = sets[0].words
    rows = np.array(
        [np.fromiter(map(each.words.find, words), np.intp, len(words)) for each in sets]
    )
    rows = rows[:, rows.min(axis=0) >= 0]
    nonzero = [nonzero_rows(each.storage)[own] for each, own in zip(sets, rows, strict=True)]
    rows = rows[:, np.all(nonzero, axis=0)]
    count, dim = rows.shape[1], max(each.dim for each in sets)
    if count < 2:
        starts = " and ".join(str(each.words[:3]) for each in sets)
        raise WordvaneError(f"the vectors have {count} words in common; their keys start {starts}")
    if count < WORDS_PER_DIMENSION * dim:
        log.warning(
            f"{count:,} shared words are few for aligning {dim} dimensions: similarity is "
            "overstated, so judge by overlap"
        )
    return rows[:, np.argsort(rows.max(axis=0), kind="stable")]


def _space(matrix: np.ndarray, k: int) -> _Space:
    directions, k = unit(matrix), min(k, len(matrix) - 1)
    found = Index(matrix).nearest(directions, k + 1)
    others = [[row for row in rows if row != own][:k] for own, (rows, _) in enumerate(found)]
    return _Space(directions, np.array(others))


def _rotation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Orthogonal Procrustes (Schönemann 1966). The two may differ in dimension."""
    left, _, right = np.linalg.svd(source.T @ target, full_matrices=False)
    return left @ right  # type: ignore[no-any-return]


def _differences(one: _Space, other: _Space) -> tuple[np.ndarray, np.ndarray]:
    """Each word's distance after alignment, and the share of its neighbours that stay."""
    rotated = one.directions @ _rotation(one.directions, other.directions)
    both = np.sort(np.hstack([one.neighbors, other.neighbors]))
    overlaps = (np.diff(both) == 0).sum(axis=1) / one.neighbors.shape[1]
    return (1 - row_dots(rotated, other.directions)).round(12).clip(0), overlaps


def _agreement(distances: np.ndarray, overlaps: np.ndarray) -> Agreement:
    return Agreement(1 - float(distances.mean()), float(overlaps.mean()))
