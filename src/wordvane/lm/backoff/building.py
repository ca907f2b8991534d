"""A trie from tables of n-grams in any order, as ARPA files and merges bring them."""

import numpy as np

from wordvane.lm.backoff.trie import Level, Trie, score_last_words, starts_of


class RepeatedNgramError(ValueError):
    """Its argument is the row of the table that repeats an earlier one."""


def unigram_trie(probabilities: np.ndarray) -> Trie:
    rows = np.arange(len(probabilities), dtype=np.int32)
    return Trie.from_levels([Level(np.array([0, len(rows)]), np.zeros(1), rows, probabilities)])


def sorted_distinct(histories: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The rows that put n-grams in a level's order, with only the first of any that repeat."""
    keys = histories.astype(np.int64) << 32 | words
    if (keys[1:] > keys[:-1]).all():
        return np.arange(len(keys))
    rows = _stable_order(words)
    rows = rows[_stable_order(histories[rows])]
    return rows[np.diff(keys[rows], prepend=-1) != 0]  # type: ignore[no-any-return]


def extended(
    trie: Trie,
    backoffs: np.ndarray,
    ngrams: np.ndarray,
    probabilities: np.ndarray,
    next_backoffs: np.ndarray,
) -> tuple[Trie, np.ndarray]:
    """The trie with one more order, and that order's back-offs, sorted.

    `backoffs` are those of the present top order. A history that the trie lacks is added with
    the probability that backing off gave it, so no score changes.
    """
    histories = trie.find(ngrams[:, :-1])
    if (histories < 0).any():
        missing = np.unique(ngrams[histories < 0, :-1], axis=0)
        *_, (top, present) = trie.tables()
        trie, backoffs = extended(
            trie.truncated(len(trie.counts) - 1),
            top.backoffs,
            np.concatenate([present, missing]),
            np.append(top.probabilities, np.minimum(score_last_words(trie.score, missing), 0)),
            np.append(backoffs, np.zeros(len(missing), np.float32)),
        )
        histories = trie.find(ngrams[:, :-1])
    words = ngrams[:, -1].copy()
    rows = sorted_distinct(histories, words)
    if len(rows) < len(ngrams):
        raise RepeatedNgramError(np.setdiff1d(np.arange(len(ngrams)), rows).item(0))
    level = Level(starts_of(histories, len(backoffs)), backoffs, words[rows], probabilities[rows])
    return Trie.from_levels([level], trie), next_backoffs[rows]


def _stable_order(values: np.ndarray) -> np.ndarray:
    """A stable argsort by way of a plain sort, which NumPy vectorises."""
    keys = values.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(values), dtype=np.int32)
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys
