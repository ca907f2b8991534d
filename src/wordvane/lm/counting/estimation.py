"""Estimating a count model from a corpus, an order at a time, if it fits in memory."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.backoff.model import BackoffModel
from wordvane.lm.backoff.trie import BYTES_PER_NGRAM, MAX_NGRAMS, Level, Trie, without_dropped
from wordvane.lm.counting.ngrams import Ngrams, count_ngrams, gather
from wordvane.lm.counting.smoothing import (
    FALLBACK,
    NO_DISCOUNTS,
    Discounts,
    estimate_discounts,
    interpolate,
)
from wordvane.lm.markers import START
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.machine import require_memory
from wordvane.settings.language_model import LanguageModelSettings
from wordvane.text.corpus import Corpus

SORTING_BYTES_PER_TOKEN = 16
WORKING_BYTES_PER_NGRAM = 30
SAMPLE_TOKENS = 1 << 20

log = logging.getLogger(__name__)


def estimate(corpus: Corpus, settings: LanguageModelSettings) -> BackoffModel:
    vocabulary = MarkedVocabulary.from_corpus(corpus, settings)
    _check_size(corpus, vocabulary, settings)
    discounts: list[Discounts] = []
    orders = count_ngrams(
        vocabulary.stream(corpus), len(vocabulary), settings.chosen_order, settings.threads
    )
    trie = Trie.from_levels(without_dropped(_smoothed(orders, settings, discounts)))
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
                ", ".join(map(str, FALLBACK)),
            )
    return BackoffModel(vocabulary, trie, details)


def _smoothed(
    orders: Iterator[Ngrams], settings: LanguageModelSettings, discounts: list[Discounts]
) -> Iterator[tuple[Level, np.ndarray | None]]:
    """Each level, and which of its n-grams survive pruning. Adds its discounts to the list."""
    smooth = settings.method == "kneser-ney"
    shorter = np.empty(1, np.float32)
    for order in range(1, settings.chosen_order + 1):
        ngrams = next(orders)
        counts = ngrams.adjusted_counts if smooth else ngrams.counts
        if order == 1:  # backs off to an even share of every word but <s>, which is not predicted
            counts = np.where(np.arange(len(counts)) == START, 0, counts)
            shorter[0] = 1 / (len(counts) - 1)
        discounts.append(estimate_discounts(counts) if smooth else NO_DISCOUNTS)
        amounts, limit = np.array([0, *discounts[-1].amounts]), settings.prune_limit(order)
        starts, backoffs = np.zeros(len(shorter) + 1, np.int32), np.empty_like(shorter)
        shorter = gather(shorter, ngrams.suffixes, settings.threads)
        interpolate(
            ngrams.histories, counts, amounts, ngrams.counts, limit, starts, backoffs, shorter
        )
        if order == 1:
            shorter[START] = backoffs[0] = 1  # never used; KenLM writes the same
        with np.errstate(divide="ignore"):
            level = Level(starts, np.log10(backoffs, out=backoffs), ngrams.words, np.log10(shorter))
        kept = ngrams.counts > limit if limit else None
        del ngrams, counts, starts, backoffs  # the next order needs the room
        yield level, kept
        del level


def _check_size(
    corpus: Corpus, vocabulary: MarkedVocabulary, settings: LanguageModelSettings
) -> None:
    length = len(corpus.ids) + corpus.sentences
    if length > MAX_NGRAMS:
        raise WordvaneError(
            f"the corpus has {length:,} tokens and markers, and a count model takes at most "
            f"{MAX_NGRAMS:,}; train on parts of it and join them with `lm mix`"
        )
    job = f"an order-{settings.chosen_order} model of {corpus.tokens:,} tokens"
    advice = (
        "lower order, raise min_count, set prune, or train on parts and join them with `lm mix`"
    )
    try:
        require_memory(
            _bytes_needed(length, [length] * settings.chosen_order, settings), job, advice
        )
    except WordvaneError:  # the worst case does not fit, so take a closer look
        counts = _expected_counts(corpus, vocabulary, settings.chosen_order, length)
        require_memory(_bytes_needed(length, counts, settings), job, advice)


def _bytes_needed(length: int, counts: list[int], settings: LanguageModelSettings) -> int:
    # Most n-grams are seen once, so pruning leaves little of an order.
    stored = sum(n // (settings.prune_limit(k) + 1) ** 2 for k, n in enumerate(counts[:-1], 1))
    working = SORTING_BYTES_PER_TOKEN * length + WORKING_BYTES_PER_NGRAM * max(counts)
    return working + BYTES_PER_NGRAM * stored


def _expected_counts(
    corpus: Corpus, vocabulary: MarkedVocabulary, order: int, length: int
) -> list[int]:
    """Extrapolates the n-grams of each order from the corpus's start, by Heaps's law.

    They grow as a power of the length, and the share that was seen only once is that power.
    """
    blocks, sample = vocabulary.streams(corpus), np.empty(0, np.int32)
    while len(sample) < SAMPLE_TOKENS and (block := next(blocks, None)) is not None:
        sample = np.append(sample, block)
    expected = []
    for ngrams in count_ngrams(sample, len(vocabulary), order, threads=1):
        seen = max(1, int(np.count_nonzero(ngrams.counts)))
        power = np.count_nonzero(ngrams.counts == 1) / seen
        expected.append(int(seen * (length / len(sample)) ** power))
    return expected
