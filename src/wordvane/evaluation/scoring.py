"""Answering a test set's analogies, and correlating cosines with its word-pair scores.

Both methods score a candidate by a sum of three terms, one for each word of the question. A set
reuses a few words, so the terms are computed once a word, and the difference once a pair.
"""

import math
import unicodedata
from collections.abc import Sequence
from itertools import chain, compress, repeat
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.evaluation.datasets import Pairs, Questions
from wordvane.parallel import in_order
from wordvane.settings.vectors import EvaluationSettings
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.vectors.cosine import unit
from wordvane.vectors.search.brute_force import COSMUL_EPSILON
from wordvane.vectors.table import Vectors

BLOCK_TERMS = 1 << 23
BLOCK_COLUMNS = 8192
QUESTIONS_AT_ONCE = 64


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


def score_analogies(
    words: Words, questions: Questions, settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each question in turn, whether its words have vectors, and whether it is answered."""
    rows, standing = _rows(words, list(chain(*questions.sections.values())), settings)
    covered, right = rows.min(axis=1) >= 0, np.zeros(len(rows), bool)
    if covered.any():
        found = answer(words.matrix, standing, rows[covered, :3], settings)
        right[covered] = (found >= 0) & (standing[found] == rows[covered, 3])
    return covered, right


def pair_cosines(
    words: Words, pairs: Pairs, settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, whether its words have vectors; and the cosines of those that do."""
    rows, _ = _rows(words, pairs.words, settings)
    covered = rows.min(axis=1) >= 0
    first, second = (unit(words.matrix[column]) for column in rows[covered].T)
    return covered, np.vecdot(first, second).astype(np.float32)


def _rows(
    words: Words, items: list[list[str]], settings: EvaluationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The row of each word of each item, or -1; and the row that stands for each row.

    A word's most frequent spelling stands for those in other letter cases.
    """
    fold, asked = str if settings.case_sensitive else str.upper, list(chain(*items))
    forms = {word: list(map(fold, _spellings(word, words.tokenizer))) for word in set(asked)}
    wanted, first = set(chain(*forms.values())), dict[str, int]()
    try:
        folded = list(map(fold, words.keys))
    except TypeError:  # item ids
        folded = list(map(fold, map(str, words.keys)))
    standing = np.arange(len(folded))
    for row in compress(range(len(folded)), map(wanted.__contains__, folded)):
        standing[row] = first.setdefault(folded[row], row)
    # The first form that has a vector is written last.
    row_of = {word: first[form] for word in forms for form in forms[word][::-1] if form in first}
    found = np.fromiter(map(row_of.get, asked, repeat(-1)), np.intp, len(asked))
    return found.reshape(len(items), -1), standing


def _spellings(word: str, tokenizer: Tokenizer | None) -> list[str]:
    forms = [word] if word.isascii() else [word, unicodedata.normalize("NFKC", word)]
    return forms if tokenizer is None else [*forms, str(tokenizer.normalize(word))]


class _Best(NamedTuple):
    scores: np.ndarray
    rows: np.ndarray


def answer(
    matrix: np.ndarray, spellings: np.ndarray, questions: np.ndarray, settings: EvaluationSettings
) -> np.ndarray:
    """The best row for each question `(a, b, c)`, or -1.

    `spellings` gives the row that stands for each row; no spelling of a, b or c is an answer.
    """
    words, local = np.unique(questions, return_inverse=True)
    a, b, c = local.reshape(questions.shape).T
    asked = unit(matrix[words]).astype(np.float32)
    order = np.lexsort((b, a))
    starts = np.flatnonzero(np.diff((a * len(words) + b)[order])) + 1
    groups = np.split(order, np.union1d(starts, np.arange(0, len(order), QUESTIONS_AT_ONCE)[1:]))
    step = max(1, min(BLOCK_COLUMNS, BLOCK_TERMS // len(words)))

    def best_in_block(start: int) -> _Best:
        block, names = matrix[start : start + step], spellings[start : start + step]
        terms = asked @ unit(block).astype(np.float32).T
        if settings.method == "multiplicative":
            terms = np.log(((1 + terms) / 2).clip(0) + np.float32(COSMUL_EPSILON))
        opposites = -terms
        own = np.flatnonzero(np.isin(names, words))
        barred = np.searchsorted(words, names[own]), own
        terms[barred] = opposites[barred] = terms[:, ~block.any(axis=1)] = -np.inf
        best = _Best(np.empty(len(questions), np.float32), np.empty(len(questions), np.intp))
        for group in groups:
            scores = terms[c[group]]
            scores += terms[b[group[0]]] + opposites[a[group[0]]]
            best.rows[group] = columns = scores.argmax(axis=1)
            best.scores[group] = scores[np.arange(len(group)), columns]
        return _Best(best.scores, best.rows + start)

    scores, rows = np.full(len(questions), -np.inf, np.float32), np.full(len(questions), -1)
    blocks, threads = range(0, len(matrix), step), settings.threads
    for best in in_order(best_in_block, blocks, threads, most=threads):
        rows = np.where(best.scores > scores, best.rows, rows)
        scores = np.maximum(best.scores, scores)
    return rows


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
