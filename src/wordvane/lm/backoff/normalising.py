"""Back-off weights that make every history's distribution sum to 1."""

import numpy as np

from wordvane.lm.backoff.trie import Level, Trie, from_log10, score_last_words
from wordvane.lm.markers import START

# Sums of float32 probabilities cannot tell less than this from nothing.
LEAST_MASS = 1e-7


def masses(logarithms: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Probabilities, where <s> has none, whatever a file says of it."""
    return np.where(words == START, 0, from_log10(logarithms))


def with_normalised(trie: Trie | None, level: Level, ngrams: np.ndarray) -> Trie:
    """A normalised trie with one more level, whose back-offs are worked out afresh.

    The words that a history lacks share what its n-grams leave, in the proportions of the order
    below. Where nothing is left, or no word can take it, the n-grams are scaled instead.
    """
    histories, count = level.histories(), len(level.backoffs)
    listed = np.bincount(histories, masses(level.probabilities, level.words), count)
    room: np.ndarray = np.zeros(count)
    if trie is not None:
        shorter = from_log10(score_last_words(trie.score, ngrams[:, 1:]))
        room = 1 - np.bincount(histories, shorter, count)
    has_room = room > 4 * LEAST_MASS
    left = np.where(has_room, np.maximum(1 - listed, LEAST_MASS * room), 0)
    backoffs = np.log10(np.divide(left, room, out=np.ones(count), where=has_room))
    scales = np.log10(np.divide(1 - left, listed, out=np.ones(count), where=listed > 0))
    probabilities = np.minimum(level.probabilities + scales.astype(np.float32)[histories], 0)
    level = level._replace(backoffs=backoffs.astype(np.float32), probabilities=probabilities)
    return Trie.from_levels([level], trie)
