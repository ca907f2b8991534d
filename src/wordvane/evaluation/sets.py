"""Scoring vectors on analogy and word-pair sets, always with the share of the set they cover."""

import math
import os
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.evaluation.analogies import answer
from wordvane.evaluation.correlation import pearson, spearman
from wordvane.evaluation.reading import Pairs, Questions, read_set
from wordvane.settings.vectors import EvaluationSettings
from wordvane.storage.files import Location
from wordvane.storage.keys import Key
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.search import unit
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


class _Spellings:
    """The most frequent words, each standing for its spellings in other letter cases."""

    def __init__(self, vectors: Vectors, top: int | None, settings: EvaluationSettings) -> None:
        self.vectors, self.matrix = vectors, vectors.matrix[:top]
        self._fold = str if settings.case_sensitive else str.upper
        keys = vectors.words.take(np.arange(len(self.matrix))) if top else vectors.words
        self._rows: dict[str, int] = {}
        folded = map(self._fold, map(str, keys))
        self.standing = np.fromiter(map(self._rows.setdefault, folded, range(len(keys))), np.intp)

    def rows(self, items: list[list[str]]) -> np.ndarray:
        rows = {word: self._row(word) for word in {word for item in items for word in item}}
        return np.array([rows[word] for item in items for word in item]).reshape(len(items), -1)

    def _row(self, word: str) -> int:
        forms: list[Key] = [word, unicodedata.normalize("NFKC", word)]
        if self.vectors.tokenizer is not None:
            forms.append(self.vectors.tokenizer.normalize(word))
        folded = (self._fold(str(form)) for form in forms)
        return next((self._rows[form] for form in folded if form in self._rows), -1)


def mark_analogies(
    vectors: Vectors, questions: Questions, settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each question in turn, whether its words have vectors, and whether it is answered."""
    spellings = _Spellings(vectors, settings.top or ANALOGY_WORDS, settings)
    rows = spellings.rows([item for items in questions.sections.values() for item in items])
    covered, right = rows.min(axis=1) >= 0, np.zeros(len(rows), bool)
    if covered.any():
        found = answer(spellings.matrix, spellings.standing, rows[covered, :3], settings)
        right[covered] = (found >= 0) & (spellings.standing[found] == rows[covered, 3])
    return covered, right


def pair_cosines(
    vectors: Vectors, pairs: Pairs, settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, whether its words have vectors; and the cosines of those that do."""
    spellings = _Spellings(vectors, settings.top, settings)
    rows = spellings.rows(pairs.words)
    covered = rows.min(axis=1) >= 0
    first, second = (unit(spellings.matrix[column]) for column in rows[covered].T)
    return covered, np.vecdot(first, second).astype(np.float32)


def _score_analogies(
    name: str, questions: Questions, vectors: Vectors, settings: EvaluationSettings
) -> Evaluation:
    covered, right = mark_analogies(vectors, questions, settings)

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
    covered, cosines = pair_cosines(vectors, pairs, settings)
    judged = np.array(pairs.scores)[covered]
    count, total, words = len(judged), len(covered), len(vectors.matrix[: settings.top])
    score, linear = spearman(cosines, judged), pearson(cosines, judged)
    return Evaluation(name, "spearman", score, count, total, count / total, words, pearson=linear)
