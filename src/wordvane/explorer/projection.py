"""A map of some words: a position in the plane and a cluster for each."""

import functools
import math
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from wordvane.errors import WordvaneError, import_optional
from wordvane.settings.explorer import MAX_CLUSTERS, MapSettings
from wordvane.storage.keys import Key
from wordvane.vectors.cosine import unit
from wordvane.vectors.table import Vectors

FREQUENT_WORDS = 500
NEIGHBORHOOD_WORDS = 100
MIN_TSNE_WORDS = 30
# These keep neighbours together as well as scikit-learn's defaults do, in far less time.
TSNE_OPTIONS = {"max_iter": 300, "early_exaggeration": 1.5, "angle": 0.7}
MAX_PERPLEXITY = 25
MIN_SPREAD = 1e-6
CACHED_MAPS = 16


class Point(NamedTuple):
    word: Key
    x: float
    y: float
    cluster: int


class WordMap(NamedTuple):
    projection: str
    points: list[Point]
    """The most frequent or the nearest first. Both axes have one scale and lie within ±1."""


def word_map(vectors: Vectors, settings: MapSettings) -> WordMap:
    shown = _chosen(vectors, settings)
    if not len(shown):
        raise WordvaneError("these vectors have no words to map")
    projection = settings.projection or ("tsne" if len(shown) >= MIN_TSNE_WORDS else "pca")
    positions = _project(
        shown.matrix.tobytes(), shown.dim, projection, settings.seed, settings.threads
    )
    wanted = settings.clusters or min(MAX_CLUSTERS, round(math.sqrt(len(shown) / 3)))
    clusters = shown.classes(min(wanted, len(shown)), seed=settings.seed)
    x, y = positions.round(4).T.tolist()
    return WordMap(projection, list(map(Point, shown.words, x, y, clusters.tolist())))


def _chosen(vectors: Vectors, settings: MapSettings) -> Vectors:
    def key(word: Key) -> Key:
        return vectors.key_for(word) if isinstance(word, str) else word

    if settings.words is not None:
        return vectors.subset(map(key, settings.words))
    if settings.around is None:
        return vectors.subset(top=settings.size or FREQUENT_WORDS)
    centre, size = key(settings.around), settings.size or NEIGHBORHOOD_WORDS
    return vectors.subset([centre, *(word for word, _ in vectors.nearest(centre, size))], top=size)


@functools.lru_cache(CACHED_MAPS)
def _project(numbers: bytes, dim: int, projection: str, seed: int, threads: int) -> np.ndarray:
    """Cached by the numbers themselves, so vectors that have changed get a new map."""
    directions = unit(np.frombuffer(numbers, np.float32).reshape(-1, dim))
    positions = np.zeros((len(directions), 2))
    if np.ptp(directions, axis=0).max() < MIN_SPREAD:
        return positions
    axes = min(2, dim)
    decomposition = import_optional("sklearn.decomposition", extra="plot")
    pca = decomposition.PCA(axes, random_state=seed)
    positions[:, :axes] = pca.fit_transform(directions)
    if projection == "tsne":
        tsne = import_optional("sklearn.manifold", extra="plot").TSNE(
            perplexity=min(MAX_PERPLEXITY, max(1, len(positions) / 8)),
            init=positions
            * (1e-4 / positions[:, 0].std()),  # the scale that scikit-learn starts from
            random_state=seed,
            **TSNE_OPTIONS,
        )
        with threadpool_limits(threads, user_api="openmp"):
            positions[:] = tsne.fit_transform(directions)
    positions -= (positions.min(axis=0) + positions.max(axis=0)) / 2
    return positions / (np.abs(positions).max() or 1)
