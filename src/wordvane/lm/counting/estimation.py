"""Estimating a count model from a corpus, an order at a time, in bounded memory.

Each order takes two passes, each over rows that `lm/sorting.py` has sorted: `adjusted_counts`,
which gives the `discounts`, and `interpolation`. A pass reads its order's rows and makes the next
order's. The limit decides only how many rows are in a block and which spools are files, so it never
changes the model.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from wordvane.lm.backoff.model import BackoffModel
from wordvane.lm.backoff.trie import Trie
from wordvane.lm.counting.adjusted_counts import OCCURRENCES, NgramCounts, unigram_occurrences
from wordvane.lm.counting.discounts import FALLBACK, NO_DISCOUNTS, Discounts, estimate_discounts
from wordvane.lm.counting.disk_space import check_disk_space
from wordvane.lm.counting.interpolation import COLUMNS, Histories, Interpolation, unigram_rows
from wordvane.lm.markers import END, START, UNKNOWN
from wordvane.lm.sorting import WordSort
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.progress import Bar, progress_bar
from wordvane.settings.language_model import LanguageModelSettings
from wordvane.storage.keys import KeyTable
from wordvane.storage.scratch import Scratch
from wordvane.text.corpus import Corpus

SAMPLE_TOKENS = 1 << 20
SAMPLED_SHARE = 1 / 32

log = logging.getLogger(__name__)


def estimate(
    corpus: Corpus,
    settings: LanguageModelSettings,
    fallback: tuple[float, ...] = FALLBACK,
    check_words: Callable[[KeyTable], object] | None = None,
) -> BackoffModel:
    """`fallback` is the discounts of an order whose own cannot be estimated."""
    vocabulary = MarkedVocabulary.from_corpus(corpus, settings)
    if check_words:
        check_words(vocabulary.words)
    word_counts = _word_counts(corpus, vocabulary)
    with Scratch(len(vocabulary), int(word_counts.sum()), len(corpus.types)) as scratch:
        check_disk_space(
            scratch, settings, lambda: _expected_counts(scratch, corpus, vocabulary, settings)
        )
        streams = vocabulary.streams(corpus, scratch.block_rows(4 * settings.chosen_order))
        with progress_bar(total=2 * settings.chosen_order + 1) as bar:
            orders = _counted(scratch, streams, word_counts, settings, bar)
            trie, discounts = _interpolated(scratch, orders, word_counts, settings, fallback, bar)
    return BackoffModel(vocabulary, trie, _details(corpus, settings, discounts))


def _counted(
    scratch: Scratch,
    streams: Iterable[np.ndarray],
    word_counts: np.ndarray,
    settings: LanguageModelSettings,
    bar: Bar,
) -> Iterator[NgramCounts]:
    top, threads, total = settings.chosen_order, settings.threads, int(word_counts.sum())
    rows = unigram_occurrences(streams, scratch.words, top, scratch.block_rows(4 * top))
    rows = bar.track("sorting the words", rows, total)
    occurrences = WordSort(scratch, rows, word_counts, (total, top), threads)
    for order in range(1, top + 1):
        total = len(occurrences)
        ngrams = NgramCounts(scratch, order, total, is_top=order == top)
        rows = ngrams.count(bar.track(f"counting {order}-grams", occurrences, total))
        occurrences = WordSort(scratch, rows, word_counts, (total, top - order), threads)
        yield ngrams
        del ngrams


def _interpolated(
    scratch: Scratch,
    orders: Iterable[NgramCounts],
    word_counts: np.ndarray,
    settings: LanguageModelSettings,
    fallback: tuple[float, ...],
    bar: Bar,
) -> tuple[Trie, list[Discounts]]:
    rows: Iterable[np.ndarray] = [unigram_rows(scratch.words)]
    histories, levels, discounts = Histories(1, scratch.spool(1, np.int64)), [], []
    histories.followed.pad(1)
    for ngrams in orders:
        is_smoothed, seen = settings.method == "kneser-ney", ngrams.counts_of_counts.tolist()
        discounts.append(estimate_discounts(seen, fallback) if is_smoothed else NO_DISCOUNTS)
        interpolation = Interpolation(scratch, ngrams, discounts[-1], histories, settings)
        rows = bar.track(f"smoothing {ngrams.order}-grams", rows, len(ngrams.counts))
        shape = len(ngrams.extensions), COLUMNS
        rows = WordSort(
            scratch, interpolation.interpolate(rows), word_counts, shape, settings.threads
        )
        level, histories = interpolation.level, interpolation.next_histories
        del ngrams, interpolation  # their spools make room for the next order's
        levels.append(level.finish())
        del level
    return Trie(levels), discounts


def _word_counts(corpus: Corpus, vocabulary: MarkedVocabulary) -> np.ndarray:
    """At least the occurrences of each word, with the made-up one."""
    ids = np.maximum(vocabulary.find_all(corpus.types), UNKNOWN)
    counts = np.bincount(ids, corpus.counts, len(vocabulary)).astype(np.int64)
    counts[[START, END]] = corpus.sentences + counts[START] + counts[END]
    return counts + 1


def _expected_counts(
    scratch: Scratch, corpus: Corpus, vocabulary: MarkedVocabulary, settings: LanguageModelSettings
) -> list[int]:
    """Extrapolates the n-grams of each order from the corpus's start, by Heaps's law.

    They grow as a power of the length, and the share that was seen only once is that power.
    """
    size = min(SAMPLE_TOKENS, int(SAMPLED_SHARE * scratch.rows) + 2)
    sample = next(vocabulary.streams(corpus, size))[:size]
    word_counts, expected = np.bincount(sample, minlength=scratch.words) + 1, []
    for ngrams in _counted(scratch, [sample], word_counts, settings, Bar()):
        counts = ngrams.counts.read(slice(None))[:, OCCURRENCES]
        seen = max(1, int(np.count_nonzero(counts)))
        power = np.count_nonzero(counts == 1) / seen
        expected.append(int(seen * (scratch.rows / len(sample)) ** power))
    return expected


def _details(
    corpus: Corpus, settings: LanguageModelSettings, discounts: list[Discounts]
) -> dict[str, Any]:
    details: dict[str, Any] = {
        "method": settings.method,
        "sentences": corpus.sentences,
        "tokens": corpus.tokens,
        "prune": list(settings.prune),
    }
    if settings.method == "kneser-ney":
        fallbacks = [order for order, each in enumerate(discounts, 1) if each.is_fallback]
        details["discounts"] = [list(each.amounts) for each in discounts]
        details["fallback_orders"] = fallbacks
        if fallbacks:
            log.info(
                "Too few rare n-grams to estimate the discounts of order %s; using %s.",
                ", ".join(map(str, fallbacks)),
                ", ".join(map(str, discounts[fallbacks[0] - 1].amounts)),
            )
    return details
