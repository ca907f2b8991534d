"""Answering a whole set of analogies at once.

Both methods score a candidate by a sum of three terms, one for each word of the question. A set
reuses a few words, so the terms are computed once a word, and the difference once a pair.
"""

from typing import NamedTuple

import numpy as np

from wordvane.settings.vectors import EvaluationSettings
from wordvane.text.parallel import in_order
from wordvane.vectors.directions import unit
from wordvane.vectors.products import COSMUL_EPSILON

BLOCK_TERMS = 1 << 23
BLOCK_COLUMNS = 8192
QUESTIONS_AT_ONCE = 64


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
