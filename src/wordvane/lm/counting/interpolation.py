"""From counts to probabilities: interpolated modified Kneser-Ney (Chen and Goodman 1998).

    P(w | h) = (a(h w) - D(a(h w))) / a(h ·) + γ(h) P(w | h without its first word)

a is the adjusted count, D its discount, and γ(h) the share that the discounts took. Maximum
likelihood is the same with plain counts and no discounts.

An n-gram is a row: its first word, its last word, and the probability of the n-gram without its
first word. Each n-gram, once interpolated, makes such a row for every word that came before it.
Sorting those by first word, as the occurrences were, lines them up with the next order's counts.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.backoff.packing import LevelWriter
from wordvane.lm.counting.adjusted_counts import (
    EXTENSIONS,
    NEW_HISTORY,
    OCCURRENCES,
    NgramCounts,
    adjusted_count,
    count_type,
)
from wordvane.lm.counting.discounts import Discounts
from wordvane.lm.markers import END, START
from wordvane.parallel import weighted_spans
from wordvane.settings.language_model import LanguageModelSettings
from wordvane.storage.container import read_only
from wordvane.storage.scratch import Scratch, Spool

FIRST_WORD, LAST_WORD, PROBABILITY = range(COLUMNS := 3)


def unigram_rows(words: int) -> np.ndarray:
    """Unigrams back off to an even share of every word but <s>, which is not predicted."""
    rows = np.zeros((words, COLUMNS), np.int32)
    rows[0, FIRST_WORD], rows[:, LAST_WORD] = NEW_HISTORY, np.arange(words)
    rows[:, PROBABILITY] = np.float32(1 / (words - 1)).view(np.int32)
    return rows


class Histories(NamedTuple):
    """The n-grams of an order that survive pruning."""

    total: int
    followed: Spool
    """The places of those that some word followed."""


class Interpolation:
    """One order's probabilities and back-offs, without what is pruned. `interpolate` fills it."""

    def __init__(
        self,
        scratch: Scratch,
        ngrams: NgramCounts,
        discounts: Discounts,
        histories: Histories,
        settings: LanguageModelSettings,
    ) -> None:
        self._ngrams, self._histories, order = ngrams, histories, ngrams.order
        self._block_rows = scratch.block_rows(4 * COLUMNS)
        self._is_top = order == settings.chosen_order
        # Unigrams stay even if they were never seen.
        below, own = (settings.prune_limit(each) if each > 1 else -1 for each in (order - 1, order))
        self._rule = np.array([0, *discounts.amounts]), settings.method == "kneser-ney", below, own
        self.level = LevelWriter(scratch, histories.total, len(ngrams.counts))
        capacity = 0 if self._is_top else len(ngrams.counts)
        self._followed = scratch.spool(capacity, count_type(scratch.rows))

    @property
    def next_histories(self) -> Histories:
        return Histories(len(self.level), self._followed)

    def interpolate(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Interpolates sorted rows, and yields those of the next order, not yet sorted."""
        for rows in _with_whole_histories(blocks):
            counts = read_only(self._ngrams.counts.take(len(rows)))
            words, children = np.empty((2, len(rows)), np.int32)
            probabilities, backoffs = np.empty((2, len(rows)), np.float32)
            ngrams, histories = _interpolate(
                rows, counts, *self._rule, words, probabilities, children, backoffs
            )
            is_followed = words[:ngrams] != END
            if self._ngrams.order == 1:
                probabilities[START] = backoffs[0] = 1  # never used; KenLM writes the same
                is_followed &= (counts[:, OCCURRENCES] > 0) | (words == START)
            if not self._is_top:
                self._followed.append(len(self.level) + np.flatnonzero(is_followed))
            places = self._histories.followed.take(histories).astype(np.intp)
            self.level.add_ngrams(words[:ngrams], _log10(probabilities[:ngrams]))
            self.level.backoffs.put(places, _log10(backoffs[:histories]))
            self.level.children.put(places, children[:histories])
            if not self._is_top:
                yield from self._extended(rows, counts)

    def _extended(self, rows: np.ndarray, counts: np.ndarray) -> Iterator[np.ndarray]:
        starts = np.append(0, counts[:, EXTENSIONS].cumsum(dtype=np.int64))
        for span in weighted_spans(starts, self._block_rows):
            first_words = self._ngrams.extensions.take(starts[span.stop] - starts[span.start])
            longer = np.empty((len(first_words), COLUMNS), np.int32)
            _extend(rows[span], counts[span], read_only(first_words), longer)
            yield longer


def _log10(values: np.ndarray) -> np.ndarray:
    """In place, by the natural logarithm, which NumPy vectorises on more processors."""
    with np.errstate(divide="ignore"):
        return np.multiply(np.log(values, out=values), np.float32(1 / np.log(10)), out=values)  # type: ignore[no-any-return]


def _with_whole_histories(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Moves the rows that end a history back into the block in which it starts."""
    held: list[np.ndarray] = []
    for rows in blocks:
        if rows[0, FIRST_WORD] >= 0:
            starts = np.flatnonzero(rows[:, FIRST_WORD] < 0)
            held.append(rows[: starts[0]] if len(starts) else rows)
            rows = rows[len(held[-1]) :]
        if len(rows):
            yield from _joined(held)
            held = [rows]
    yield from _joined(held)


def _joined(blocks: list[np.ndarray]) -> list[np.ndarray]:
    return [np.concatenate(blocks)] if len(blocks) > 1 else blocks


@kernel
def _interpolate(
    rows: np.ndarray,
    counts: np.ndarray,
    discounts: np.ndarray,
    is_adjusted: bool,
    history_limit: int,
    limit: int,
    words: np.ndarray,
    probabilities: np.ndarray,
    children: np.ndarray,
    backoffs: np.ndarray,
) -> tuple[int, int]:
    """Replaces each row's PROBABILITY by its own. Lists and counts the n-grams and histories kept.

    `discounts` is indexed by count. An n-gram seen at most `limit` times gives all it has to γ.
    """
    end = ngrams = histories = 0
    while end < len(rows):
        start, first, seen, total, freed = end, ngrams, 0, 0.0, 0.0
        while end == start or (end < len(rows) and peek(rows, COLUMNS * end + FIRST_WORD) >= 0):
            count = adjusted_count(counts, end, is_adjusted)
            occurrences = peek(counts, 2 * end + OCCURRENCES)
            freed += peek(discounts, min(count, 3)) if occurrences > limit else count
            end, seen, total = end + 1, seen + occurrences, total + count
        for at in range(start, end):
            count = adjusted_count(counts, at, is_adjusted)
            shorter = np.int32(peek(rows, COLUMNS * at + PROBABILITY)).view(np.float32)
            own = np.float32((count - peek(discounts, min(count, 3)) + freed * shorter) / total)
            poke(rows, COLUMNS * at + PROBABILITY, own.view(np.int32))
            poke(words, ngrams, peek(rows, COLUMNS * at + LAST_WORD))
            poke(probabilities, ngrams, own)
            ngrams += peek(counts, 2 * at + OCCURRENCES) > limit
        poke(children, histories, ngrams - first)
        poke(backoffs, histories, freed / total)
        histories += seen > history_limit
    return ngrams, histories


@kernel
def _extend(
    rows: np.ndarray, counts: np.ndarray, first_words: np.ndarray, longer: np.ndarray
) -> None:
    at = 0
    for row in range(len(rows)):
        end = at + peek(counts, 2 * row + EXTENSIONS)
        while at < end:
            poke(longer, COLUMNS * at + FIRST_WORD, peek(first_words, at))
            poke(longer, COLUMNS * at + LAST_WORD, peek(rows, COLUMNS * row + LAST_WORD))
            poke(longer, COLUMNS * at + PROBABILITY, peek(rows, COLUMNS * row + PROBABILITY))
            at += 1
