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
from wordvane.storage.files import Location
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.vectors.cosine import cosmul, cosmul_factor, unit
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


class Words(NamedTuple):
    """The words that take part, the most frequent first."""

    keys: Sequence[Any]
    matrix: np.ndarray
    tokenizer: Tokenizer | None = None

    @classmethod
    def of(cls, vectors: Vectors, top: int | None) -> Self:
        matrix, words = vectors.matrix[:top], vectors.words
        words = words if len(matrix) == len(words) else words.take(np.arange(len(matrix)))
        return cls(words.keys, matrix, vectors.tokenizer)


@with_options(EvaluationSettings)
def evaluate(
    make: Callable[P, EvaluationSettings],
    vectors: VectorSource,
    test_set: Location,
    *_: P.args,
    **options: P.kwargs,
) -> Evaluation:
    """Scores vectors, a model or a vector file on a set of analogies or of word pairs."""
    settings = make(*_, **options)
    items, name = read_set(test_set, settings.encoding, settings.columns), os.fspath(test_set)
    if isinstance(items, Questions):
        return _evaluate_analogies(name, items, as_vectors(vectors), settings)
    return _evaluate_pairs(name, items, as_vectors(vectors), settings)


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

    def section(title: str, part: np.ndarray) -> Section:
        count = int(covered[part].sum())
        return Section(
            title, int(correct[part].sum()) / count if count else math.nan, count, len(part)
        )

    everything = np.arange(len(covered))
    parts = np.split(everything, np.cumsum(list(map(len, questions.sections.values())))[:-1])
    _, score, count, total = section(name, everything)
    sections = tuple(map(section, questions.sections, parts))
    return Evaluation(
        name, "accuracy", score, count, total, count / total, len(words.keys), sections
    )


def score_analogies(
    words: Words, questions: Questions, settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each question, whether its words have vectors, and whether the answer is right."""
    ids, canonical = _word_ids(words, list(chain(*questions.sections.values())), settings)
    covered, correct = ids.min(axis=1) >= 0, np.zeros(len(ids), bool)
    if covered.any():
        found = _answer(words.matrix, canonical, ids[covered, :3], settings)
        correct[covered] = (found >= 0) & (canonical[found] == ids[covered, 3])
    return covered, correct


def _answer(
    matrix: np.ndarray, canonical: np.ndarray, questions: np.ndarray, settings: EvaluationSettings
) -> np.ndarray:
    """The best word id for each question `(a, b, c)`, or -1. No spelling of those three counts.

    Both methods combine one term for each word of the question. A set reuses a few words, so the
    terms are computed once a word, and those of a and b are combined once a pair.
    """
    words, local = np.unique(questions, return_inverse=True)
    a, b, c = local.reshape(questions.shape).T
    directions = unit(matrix[words]).astype(np.float32)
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
    covered, cosines = pair_cosines(Words.of(vectors, settings.top), pairs, settings)
    human = np.array(pairs.scores)[covered]
    count, total, words = len(human), len(covered), len(vectors.matrix[: settings.top])
    score, linear = spearman(cosines, human), pearson(cosines, human)
    return Evaluation(name, "spearman", score, count, total, count / total, words, pearson=linear)


def pair_cosines(
    words: Words, pairs: Pairs, settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, whether its words have vectors; and the cosines of those that do."""
    ids, _ = _word_ids(words, pairs.words, settings)
    covered = ids.min(axis=1) >= 0
    first, second = (unit(words.matrix[column]) for column in ids[covered].T)
    return covered, np.vecdot(first, second).astype(np.float32)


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


def _word_ids(
    words: Words, items: list[list[str]], settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The id of each word of each item, or -1; and each word's canonical id.

    Among spellings that differ only in case, the most frequent is canonical.
    """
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
    found = np.fromiter(map(id_of.get, tokens, repeat(-1)), np.intp, len(tokens))
    return found.reshape(len(items), -1), canonical


def _spellings(word: str, tokenizer: Tokenizer | None) -> list[str]:
    forms = [word] if word.isascii() else [word, unicodedata.normalize("NFKC", word)]
    return forms if tokenizer is None else [*forms, str(tokenizer.normalize(word))]
