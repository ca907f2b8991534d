"""Analogy and word-pair scores, in the shapes that gensim returns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wordvane.compat.errors import BadValueError, raised_as
from wordvane.compat.gensim.table import Table
from wordvane.evaluation.correlation import p_value, pearson, spearman
from wordvane.evaluation.marking import Words, mark_analogies, pair_cosines
from wordvane.evaluation.reading import SEPARATORS, Pairs, Questions, read_set
from wordvane.settings.vectors import EvaluationSettings, Method
from wordvane.storage.files import Location

METHODS: dict[str, Method] = {"most_similar": "additive", "most_similar_cosmul": "multiplicative"}


class Correlation(NamedTuple):
    statistic: float
    pvalue: float

    @property
    def correlation(self) -> float:
        return self.statistic


class Scoring(Table):
    def evaluate_word_analogies(
        self,
        analogies: Location,
        restrict_vocab: int = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
    ) -> tuple[float, list[dict[str, Any]]]:
        """The accuracy, and the correct and incorrect questions by section, then in total."""
        if similarity_function not in METHODS:
            raise BadValueError(
                f"similarity_function is {similarity_function!r}; give {' or '.join(METHODS)}"
            )
        with raised_as(BadValueError):
            if not isinstance(questions := read_set(analogies, "utf-8"), Questions):
                raise BadValueError(f"{analogies} holds word pairs; use evaluate_word_pairs")
            settings = EvaluationSettings(
                top=restrict_vocab or max(len(self), 1),
                method=METHODS[similarity_function],
                case_sensitive=not case_insensitive,
            )
            covered, right = mark_analogies(Words(*self._filled(settings.top)), questions, settings)
        counted, spell = covered | bool(dummy4unknown), str.upper if case_insensitive else str
        marks: Iterator[tuple[bool, bool]] = zip(counted.tolist(), right.tolist(), strict=True)
        total: dict[str, Any] = {"section": "Total accuracy", "correct": [], "incorrect": []}
        sections = []
        for title, items in questions.sections.items():
            sections.append(section := dict[str, Any](section=title, correct=[], incorrect=[]))
            for words, (counts, is_right) in zip(items, marks, strict=False):
                if counts:
                    section["correct" if is_right else "incorrect"].append(tuple(map(spell, words)))
            for mark in "correct", "incorrect":
                total[mark] += section[mark]
        return float(right.sum() / max(counted.sum(), 1)), [*sections, total]

    def evaluate_word_pairs(
        self,
        pairs: Location,
        delimiter: str = "\t",
        encoding: str = "utf8",
        restrict_vocab: int = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
    ) -> tuple[Correlation, Correlation, float]:
        """Pearson's and Spearman's correlations, and the percentage of pairs that are unknown."""
        if len(delimiter) != 1:
            raise BadValueError(f"delimiter is {delimiter!r}; give one character")
        with raised_as(BadValueError):
            items = read_set(pairs, encoding, delimiter.strip(" ") + SEPARATORS)
            if not isinstance(items, Pairs):
                raise BadValueError(f"{pairs} holds analogies; use evaluate_word_analogies")
            settings = EvaluationSettings(case_sensitive=not case_insensitive)
            covered, known = pair_cosines(
                Words(*self._filled(restrict_vocab or None)), items, settings
            )
        counted, cosines = covered | bool(dummy4unknown), np.zeros(len(covered))
        if not counted.any():
            raise BadValueError(f"no pair of {pairs} has vectors for both of its words")
        cosines[covered] = known
        sides = cosines[counted], np.array(items.scores)[counted]
        linear, ranked = (
            Correlation(value, p_value(value, len(sides[0])))
            for value in (pearson(*sides), spearman(*sides))
        )
        return linear, ranked, 100 * float(np.mean(~covered))
