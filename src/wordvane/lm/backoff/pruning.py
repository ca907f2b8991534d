"""Entropy pruning (Stolcke 1998): dropping the n-grams that backing off replaces best."""

import math
import numbers

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.lm.backoff.normalising import LEAST_MASS, masses, with_normalised
from wordvane.lm.backoff.trie import (
    Level,
    Trie,
    from_log10,
    score_last_words,
    with_ngrams,
    without_dropped,
)
from wordvane.lm.markers import END, START
from wordvane.machine import require_memory

DEFAULT_THRESHOLD = 1e-8
TINY = 1e-30


def prune(trie: Trie, threshold: float | None, size: int | None) -> Trie:
    counts = trie.counts
    _check(threshold, size, counts[0])
    needed = (80 + 8 * len(counts)) * max(counts) + 16 * sum(counts)
    require_memory(needed, f"pruning {sum(counts):,} n-grams", "train with prune instead")
    losses = pruning_losses(trie)
    if size is None:
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        least = math.log1p(threshold)
        kept = [loss >= least for loss in losses]
    else:
        dropped = sum(counts) - size
        most = np.partition(np.concatenate(losses), dropped - 1)[dropped - 1] if dropped > 0 else -1
        kept = [loss > most for loss in losses]
    levels = ((trie.level(order), keep) for order, keep in enumerate(kept, 1))
    pruned = None
    for level, ngrams in with_ngrams(without_dropped(levels)):
        pruned = with_normalised(pruned, level, ngrams)
    assert pruned is not None
    return pruned


def _check(threshold: float | None, size: int | None, words: int) -> None:
    if threshold is not None and size is not None:
        raise WordvaneError("both threshold and size are given; give one")
    if threshold is not None and not (isinstance(threshold, numbers.Real) and 0 <= threshold < 1):
        raise WordvaneError(f"threshold is {threshold!r}; give a small share, such as 1e-8")
    if size is not None and not (isinstance(size, numbers.Integral) and size >= words):
        raise WordvaneError(
            f"size is {size!r}; every unigram stays, so give a whole number of at least {words:,}"
        )


def pruning_losses(trie: Trie) -> list[np.ndarray]:
    """What dropping each n-gram would cost, in nats a token.

    An n-gram costs as much as any longer one that starts or ends with it, since readers of ARPA
    files need those to be there.
    """
    losses, parts = [], []
    for level, ngrams in trie.tables():
        histories, own = level.histories(), masses(level.probabilities, level.words)
        if ngrams.shape[1] == 1:
            losses.append(np.full(len(own), np.inf, np.float32))
            joint = own
            joint[START] = own[END]  # as many sentences start as end
            continue
        shorter = from_log10(score_last_words(trie.score, ngrams[:, 1:]))
        loss = _relative_entropies(level, histories, own, shorter) * joint[histories]
        losses.append(np.maximum(loss, 0).astype(np.float32))
        parts.append((histories, trie.find(ngrams[:, 1:])))
        joint = joint[histories] * own
    for order in range(len(parts), 0, -1):
        for places in parts[order - 1]:
            np.maximum.at(losses[order - 1], places[places >= 0], losses[order][places >= 0])
    return losses


def _relative_entropies(
    level: Level, histories: np.ndarray, own: np.ndarray, shorter: np.ndarray
) -> np.ndarray:
    """How far a history's distribution moves if one of its n-grams backs off instead."""
    count = len(level.backoffs)
    left = np.maximum(1 - np.bincount(histories, own, count), LEAST_MASS)[histories]
    room = np.maximum(1 - np.bincount(histories, shorter, count), LEAST_MASS)[histories]
    new_backoff = (left + own) / (room + shorter)
    of_word = own * np.log((own + TINY) / (new_backoff * shorter + TINY))
    return of_word + left * np.log(left / room / new_backoff)  # type: ignore[no-any-return]
