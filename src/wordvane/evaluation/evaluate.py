"""Scoring vectors on analogy and word-pair sets, always with the share of the set they cover."""

import math
import os
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, compress, repeat
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.evaluation.datasets import Pairs, Questions, read_set
from wordvane.parallel import in_order
from wordvane.settings.signatures import P, with_options
from wordvane.settings.vectors import EvaluationSettings
from wordvane.storage.files import Location, display_name
from wordvane.storage.quantized import Matrix, first_rows
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.vectors.cosine import cosmul, cosmul_factor, row_dots, unit
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.table import Vectors

# The convention of word2vec.c's compute-accuracy.
ANALOGY_WORDS = 30_000
BLOCK_TERMS = 1 << 23
BLOCK_COLUMNS = 8192
QUESTIONS_AT_ONCE = 64


class HasVectors(Protocol):
    @property
    def vectors(self) -> Vectors: ...


VectorSource = Vectors | HasVectors | Location


class Section(NamedTuple):
    """The score on one section of an analogy set, with the fields of `Evaluation`."""

    name: str
    score: float
    covered: int
    total: int


@dataclass(frozen=True)
class Evaluation:
    """A score on the items whose words all have vectors; NaN if there are too few of those."""

    name: str
    """The name of the test set."""
    metric: Literal["accuracy", "spearman"]
    """Accuracy for analogies, and Spearman's correlation for word pairs."""
    score: float
    covered: int
    """How many of the items were scored."""
    total: int
    """How many items the set has."""
    coverage: float
    """The share of the items that were scored."""
    words: int
    """How many of the most frequent words took part."""
    sections: tuple[Section, ...] = ()
    pearson: float | None = None
    """For word pairs, Pearson's correlation."""
    composed: int = 0
    """How many of the covered items have a word whose vector was composed from subwords."""


class Words(NamedTuple):
    """The words that take part, the most frequent first."""

    keys: Sequence[Any]
    matrix: Matrix
    tokenizer: Tokenizer | None = None
    subwords_of: Vectors | None = None
    """These compose a vector for an unknown word, which may be asked about but is no answer."""

    @classmethod
    def of(cls, vectors: Vectors, top: int | None) -> Self:
        matrix, words = first_rows(vectors.storage, top), vectors.words
        if len(matrix) < len(words):  # an unknown word is rarer than any that is left out
            return cls(words.take(np.arange(len(matrix))).keys, matrix, vectors.tokenizer)
        return cls(words.keys, matrix, vectors.tokenizer, vectors if vectors.subwords else None)


class _Found(NamedTuple):
    ids: np.ndarray
    """Of each word of each item, or -1. Those of composed words follow the vocabulary's."""
    canonical: np.ndarray
    """For each word of the vocabulary, the most frequent of those that differ only in case."""
    matrix: Matrix
    composed: np.ndarray

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        is_composed = ids >= len(self.matrix)
        rows = self.matrix[np.where(is_composed, 0, ids)]
        rows[is_composed] = self.composed[ids[is_composed] - len(self.matrix)]
        return rows


@with_options(EvaluationSettings)
def evaluate(
    make: Callable[P, EvaluationSettings],
    vectors: VectorSource,
    test_set: Location,
    *_: P.args,
    **options: P.kwargs,
) -> Evaluation:
    """Scores vectors, a model or a vector file on a set of analogies or of word pairs."""
    return evaluate_sets(vectors, [test_set], make(*_, **options))[0]


def evaluate_sets(
    source: VectorSource, test_sets: Sequence[Location], settings: EvaluationSettings
) -> list[Evaluation]:
    sets = [read_set(each, settings.encoding, settings.columns) for each in test_sets]
    if not any(isinstance(items, Questions) for items in sets):
        settings.refuse_given(["method"], "is for analogies, and these are word pairs")
    vectors = as_vectors(source)
    return [
        _evaluate_analogies(name, items, vectors, settings)
        if isinstance(items, Questions)
        else _evaluate_pairs(name, items, vectors, settings)
        for name, items in zip(map(display_name, test_sets), sets, strict=True)
    ]


def as_vectors(source: VectorSource) -> Vectors:
    if isinstance(source, str | os.PathLike):
        return load_vectors(source)
    vectors = source if isinstance(source, Vectors) else getattr(source, "vectors", None)
    if not isinstance(vectors, Vectors):
        raise WordvaneError(f"expected Vectors, a model or a path, found {type(source).__name__}")
    return vectors


def _evaluate_analogies(
    name: str, questions: Questions, vectors: Vectors, settings: EvaluationSettings
) -> Evaluation:
    words = Words.of(vectors, settings.top or ANALOGY_WORDS)
    covered, correct = score_analogies(words, questions, settings)
    composed = _count_composed(words, list(chain(*questions.sections.values())), covered, settings)

    def section(title: str, part: np.ndarray) -> Section:
        count = int(covered[part].sum())
        return Section(
            title, int(correct[part].sum()) / count if count else math.nan, count, len(part)
        )

    everything = np.arange(len(covered))
    parts = np.split(everything, np.cumsum(list(map(len, questions.sections.values())))[:-1])
    _, score, count, total = section(name, everything)
    sections = tuple(map(section, questions.sections, parts))
    shares = count, total, count / total
    return Evaluation(
        name, "accuracy", score, *shares, len(words.keys), sections, composed=composed
    )


def score_analogies(
    words: Words, questions: Questions, settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each question, whether its words have vectors, and whether the answer is right."""
    found = _find(words, list(chain(*questions.sections.values())), settings)
    ids, correct = found.ids, np.zeros(len(found.ids), bool)
    covered = (ids.min(axis=1) >= 0) & (ids[:, 3] < len(words.matrix))
    if covered.any():
        answers = _answer(found, ids[covered, :3], settings)
        correct[covered] = (answers >= 0) & (found.canonical[answers] == ids[covered, 3])
    return covered, correct


def _answer(found: _Found, questions: np.ndarray, settings: EvaluationSettings) -> np.ndarray:
    """The best word id for each question `(a, b, c)`, or -1. No spelling of those three counts.

    Both methods combine one term for each word of the question. A set reuses a few words, so the
    terms are computed once a word, and those of a and b are combined once a pair.
    """
    matrix, canonical = found.matrix, found.canonical
    words, local = np.unique(questions, return_inverse=True)
    a, b, c = local.reshape(questions.shape).T
    directions = unit(found.vectors(words)).astype(np.float32)
    order = np.lexsort((b, a))
    starts = np.flatnonzero(np.diff((a * len(words) + b)[order])) + 1
    groups = np.split(order, np.union1d(starts, np.arange(0, len(order), QUESTIONS_AT_ONCE)[1:]))
    step = max(1, min(BLOCK_COLUMNS, BLOCK_TERMS // len(words)))
    is_additive = settings.method == "additive"
    combine, excluded = (np.add, -np.inf) if is_additive else (np.multiply, 0)

    def best_in_block(start: int) -> tuple[np.ndarray, np.ndarray]:
        block, block_ids = matrix[start : start + step], canonical[start : start + step]
        cosines = directions @ unit(block).astype(np.float32).T
        positive = cosines if is_additive else cosmul_factor(cosines).clip(0)
        negative = -cosines if is_additive else cosmul(1, positive)
        columns = np.flatnonzero(np.isin(block_ids, words))
        own = np.searchsorted(words, block_ids[columns]), columns
        positive[own] = negative[own] = positive[:, ~block.any(axis=1)] = excluded
        best, ids = np.empty(len(questions), np.float32), np.empty(len(questions), np.intp)
        for group in groups:
            scores = positive[c[group]]
            combine(scores, combine(positive[b[group[0]]], negative[a[group[0]]]), out=scores)
            ids[group] = columns = scores.argmax(axis=1)
            best[group] = scores[np.arange(len(group)), columns]
        return best, ids + start

    best, answers = np.full(len(questions), excluded, np.float32), np.full(len(questions), -1)
    blocks, threads = range(0, len(matrix), step), settings.threads
    for scores, ids in in_order(best_in_block, blocks, threads, most=threads):
        answers, best = np.where(scores > best, ids, answers), np.maximum(scores, best)
    return answers


def _evaluate_pairs(
    name: str, pairs: Pairs, vectors: Vectors, settings: EvaluationSettings
) -> Evaluation:
    words = Words.of(vectors, settings.top)
    covered, cosines = pair_cosines(words, pairs, settings)
    composed = _count_composed(words, pairs.words, covered, settings)
    human = np.array(pairs.scores)[covered]
    count, total, size = len(human), len(covered), len(words.keys)
    score, linear = spearman(cosines, human), pearson(cosines, human)
    return Evaluation(
        name, "spearman", score, count, total, count / total, size, (), linear, composed
    )


def pair_cosines(
    words: Words, pairs: Pairs, settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, whether its words have vectors; and the cosines of those that do."""
    found = _find(words, pairs.words, settings)
    ids = found.ids[covered := found.ids.min(axis=1) >= 0]
    first, second = (unit(found.vectors(column)) for column in ids.T)
    return covered, row_dots(first, second).astype(np.float32)


def _count_composed(
    words: Words, items: list[list[str]], covered: np.ndarray, settings: EvaluationSettings
) -> int:
    if words.subwords_of is None:
        return 0
    ids = _find(words._replace(subwords_of=None), items, settings).ids
    return int((ids[covered].min(axis=1, initial=0) < 0).sum())


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    """NaN if either side does not vary."""
    if len(first) < 2 or not np.ptp(first) or not np.ptp(second):
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    return pearson(_ranks(first), _ranks(second))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2


def _find(words: Words, items: list[list[str]], settings: EvaluationSettings) -> _Found:
    fold, tokens = str if settings.case_sensitive else str.upper, list(chain(*items))
    forms = {word: list(map(fold, _spellings(word, words.tokenizer))) for word in set(tokens)}
    wanted, first = set(chain(*forms.values())), dict[str, int]()
    try:
        folded = list(map(fold, words.keys))
    except TypeError:  # item ids
        folded = list(map(fold, map(str, words.keys)))
    canonical = np.arange(len(folded))
    for word_id in compress(range(len(folded)), map(wanted.__contains__, folded)):
        canonical[word_id] = first.setdefault(folded[word_id], word_id)
    # The first form that has a vector is written last.
    id_of = {word: first[form] for word in forms for form in forms[word][::-1] if form in first}
    composed: list[np.ndarray] = []
    for word in sorted(forms.keys() - id_of.keys()):
        if words.subwords_of is not None and words.subwords_of.is_composed(word):
            id_of[word] = len(folded) + len(composed)
            composed.append(words.subwords_of[word])
    ids = np.fromiter(map(id_of.get, tokens, repeat(-1)), np.intp, len(tokens))
    rows = np.reshape(composed, (len(composed), words.matrix.shape[1]))
    return _Found(ids.reshape(len(items), -1), canonical, words.matrix, rows)


def _spellings(word: str, tokenizer: Tokenizer | None) -> list[str]:
    forms = [word] if word.isascii() else [word, unicodedata.normalize("NFKC", word)]
    return forms if tokenizer is None else [*forms, str(tokenizer.normalize(word))]
