"""Scoring vectors on analogy and word-pair sets, always with the share of the set they cover."""

import math
import os
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.evaluation.datasets import Pairs, Questions, read_set
from wordvane.evaluation.scoring import Words, pair_cosines, pearson, score_analogies, spearman
from wordvane.settings.vectors import EvaluationSettings
from wordvane.storage.files import Location
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.table import Vectors

# The convention of word2vec.c's compute-accuracy.
ANALOGY_WORDS = 30_000


class HasVectors(Protocol):
    @property
    def vectors(self) -> Vectors: ...


VectorSource = Vectors | HasVectors | Location


class Section(NamedTuple):
    name: str
    score: float
    covered: int
    total: int


@dataclass(frozen=True)
class Evaluation:
    """A score on the items whose words all have vectors; NaN if there are too few of those."""

    name: str
    metric: Literal["accuracy", "spearman"]
    score: float
    covered: int
    total: int
    coverage: float
    words: int
    """How many of the most frequent words took part."""
    sections: tuple[Section, ...] = ()
    pearson: float | None = None


def evaluate(vectors: VectorSource, test_set: Location, **options: Any) -> Evaluation:
    """Scores vectors, a model or a file. The options are those of `EvaluationSettings`."""
    settings = EvaluationSettings.from_options(options)
    items, name = read_set(test_set, settings.encoding), os.fspath(test_set)
    if isinstance(items, Questions):
        return _score_analogies(name, items, as_vectors(vectors), settings)
    return _score_pairs(name, items, as_vectors(vectors), settings)


def as_vectors(source: VectorSource) -> Vectors:
    if isinstance(source, str | os.PathLike):
        return load_vectors(source)
    vectors = source if isinstance(source, Vectors) else getattr(source, "vectors", None)
    if not isinstance(vectors, Vectors):
        raise WordvaneError(f"expected Vectors, a model or a path, found {type(source).__name__}")
    return vectors


def _score_analogies(
    name: str, questions: Questions, vectors: Vectors, settings: EvaluationSettings
) -> Evaluation:
    covered, right = score_analogies(
        Words.of(vectors, settings.top or ANALOGY_WORDS), questions, settings
    )

    def section(title: str, part: np.ndarray) -> Section:
        count = int(covered[part].sum())
        return Section(
            title, int(right[part].sum()) / count if count else math.nan, count, len(part)
        )

    everything = np.arange(len(covered))
    parts = np.split(everything, np.cumsum(list(map(len, questions.sections.values())))[:-1])
    _, score, count, total = section(name, everything)
    sections = tuple(map(section, questions.sections, parts))
    words = min(len(vectors), settings.top or ANALOGY_WORDS)
    return Evaluation(name, "accuracy", score, count, total, count / total, words, sections)


def _score_pairs(
    name: str, pairs: Pairs, vectors: Vectors, settings: EvaluationSettings
) -> Evaluation:
    covered, cosines = pair_cosines(Words.of(vectors, settings.top), pairs, settings)
    judged = np.array(pairs.scores)[covered]
    count, total, words = len(judged), len(covered), len(vectors.matrix[: settings.top])
    score, linear = spearman(cosines, judged), pearson(cosines, judged)
    return Evaluation(name, "spearman", score, count, total, count / total, words, pearson=linear)
