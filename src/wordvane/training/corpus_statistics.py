"""What the defaults measure in a corpus: whether it is prose, and how much it repeats itself.

Only the order and the counts of tokens matter here, never their spelling.
"""

import numpy as np

from wordvane.network.prediction import top_indices
from wordvane.text.corpus import SENTENCE_END, Corpus

SAMPLES, SAMPLE_IDS = 256, 1024
FEWEST_TOKENS = 10_000  # fewer show too little, and are taken for prose
FREQUENT_WORDS = 1000
PRIOR_PAIRS = 100  # without a preferred order, so that a few pairs prove nothing
# Prose measures 0.4 to 0.7, also without its stop words; logs and walks mostly under 0.15.
PROSE_WORD_ORDER = 0.3
LEAST_DISTINCT_PAIRS = 0.2  # prose has about 0.5
# The ten commonest words are 15% or more of text or code, and a few per cent of most logs.
FUNCTION_WORDS, FUNCTION_WORD_SHARE = 10, 0.1
FAR = 3  # tokens apart
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
TYPICAL_WORDS, MOST_PAIRS = 200, 500_000


def is_prose(corpus: Corpus) -> bool:
    """Whether there is a grammar: neighbours keep their order, and words further apart do not.

    Baskets and walks have no order. Sorted baskets and directed walks have it at any distance.
    """
    if corpus.tokens < FEWEST_TOKENS or not corpus.length:
        return True
    ids = corpus.sample(SAMPLES, SAMPLE_IDS).ids
    ranks = np.full(len(corpus.counts) + 1, FREQUENT_WORDS)
    frequent = top_indices(corpus.counts, FREQUENT_WORDS)
    ranks[frequent] = np.arange(len(frequent))
    near, far = (_order_bias(*(ranks[side] for side in _pairs(ids, gap))) for gap in (1, FAR))
    if len(frequent) < FREQUENT_WORDS:  # letters, tags or templates have an order, and few pairs
        return near >= PROSE_WORD_ORDER
    if corpus.counts[frequent[:FUNCTION_WORDS]].sum() >= FUNCTION_WORD_SHARE * corpus.tokens:
        # Retweets, boilerplate and code's idioms repeat whole phrases, which keep their order too.
        phrases = _distinct_ngrams(ids, FAR + 1)
        far = _order_bias(ranks[phrases[0]], ranks[phrases[-1]])
    codes = _codes(*_pairs(ids, 1))
    is_varied = len(_starts_of_runs(np.sort(codes))) >= LEAST_DISTINCT_PAIRS * len(codes)
    return is_varied and near - far >= PROSE_WORD_ORDER


def unseen_pair_share(corpus: Corpus) -> float:
    """How often the token after a typical word is a new one there, by the Good-Turing estimate.

    It is near 0 for walks, which take the same edges again and again.
    """
    counts = corpus.counts
    above_mean = np.flatnonzero(counts >= counts.mean())
    typical = above_mean[np.argsort(counts[above_mean], kind="stable")[:TYPICAL_WORDS]]
    is_typical = np.zeros(len(counts), bool)
    is_typical[typical[: 1 + counts[typical].cumsum().searchsorted(MOST_PAIRS)]] = True
    codes = np.concatenate(corpus.measured(_pairs_after, is_typical, np.arange(len(counts))))
    return float(np.sum(np.unique(codes, return_counts=True)[1] == 1) / max(len(codes), 1))


def _pairs(ids: np.ndarray, distance: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and the second of two tokens that stand so far apart in a sentence."""
    is_end = ids == SENTENCE_END
    sentences = is_end.cumsum()
    together = (sentences[:-distance] == sentences[distance:]) & ~is_end[:-distance]
    return ids[:-distance][together], ids[distance:][together]


def _distinct_ngrams(ids: np.ndarray, order: int) -> np.ndarray:
    """A column for each. They are told apart by a hash, since sorting whole rows is slow."""
    ngrams = np.lib.stride_tricks.sliding_window_view(ids, order).T
    hashes, is_whole = np.zeros(ngrams.shape[1], np.uint64), np.ones(ngrams.shape[1], bool)
    for words in ngrams:
        hashes = (hashes + words.astype(np.uint64)) * HASH_FACTOR
        is_whole &= words != SENTENCE_END
    places = np.flatnonzero(is_whole)[np.argsort(hashes[is_whole])]
    return ngrams[:, places[_starts_of_runs(hashes[places])]]


def _starts_of_runs(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(ordered, prepend=~ordered[:1]))


def _codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.astype(np.int64) << 32 | second  # type: ignore[no-any-return]


def _order_bias(first: np.ndarray, second: np.ndarray) -> float:
    """How far two occurrences of a pair of frequent words agree in order: 0 by chance, 1 always."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    kept = (low < high) & (high < FREQUENT_WORDS)
    _, pair, totals = np.unique(_codes(low, high)[kept], return_inverse=True, return_counts=True)
    leads = np.bincount(pair, np.sign(second - first)[kept])[totals > 1]
    totals = totals[totals > 1]
    return float(((leads**2 - totals) / (totals - 1)).sum() / (totals.sum() + PRIOR_PAIRS))


def _pairs_after(shard: Corpus, is_first: np.ndarray, type_ids: np.ndarray) -> np.ndarray:
    found, is_first = [np.zeros(0, np.int64)], np.append(is_first, False)
    for block in shard.blocks():
        places = np.flatnonzero(is_first[block])
        places = places[block[places + 1] != SENTENCE_END]
        found.append(_codes(type_ids[block[places]], type_ids[block[places + 1]]))
    return np.concatenate(found)
