"""Finding a set's words among the vectors, and what the vectors say of each item."""

import unicodedata
from collections.abc import Sequence
from itertools import chain, compress, repeat
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.evaluation.analogies import answer
from wordvane.evaluation.reading import Pairs, Questions
from wordvane.settings.vectors import EvaluationSettings
from wordvane.text.tokenizer import Tokenizer
from wordvane.vectors.directions import unit
from wordvane.vectors.table import Vectors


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


def mark_analogies(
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
