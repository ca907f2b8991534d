"""One back-off model in place of a mix of several."""

from collections.abc import Sequence

import numpy as np

from wordvane.lm.backoff.normalising import with_normalised
from wordvane.lm.backoff.trie import Level, Trie, score_last_words, sorted_distinct, starts_of
from wordvane.lm.markers import START
from wordvane.lm.vocabulary import ScoreStream
from wordvane.machine import require_memory


def merged(parts: Sequence[tuple[Trie, np.ndarray]], mix: ScoreStream) -> Trie:
    """Every n-gram of any part, with the mix's own probability. Backing off approximates the rest.

    Each part comes with the mix's id for each of its own words.
    """
    orders = max(len(trie.counts) for trie, _ in parts)
    needed = (80 + 12 * orders) * sum(max(trie.counts) for trie, _ in parts)
    require_memory(needed, "merging these models", "prune them first, or save the mix as .wv")
    tables = [(trie.tables(), ids) for trie, ids in parts]
    trie = None
    for order in range(1, orders + 1):
        found = [ids[table[1]] for each, ids in tables if (table := next(each, None))]
        ngrams = np.concatenate(found)
        del found
        histories = trie.find(ngrams[:, :-1]) if trie else np.zeros(len(ngrams), np.int32)
        distinct = sorted_distinct(histories, ngrams[:, -1])
        ngrams, count = ngrams[distinct], trie.counts[-1] if trie else 1
        probabilities = score_last_words(mix, ngrams)
        if order == 1:
            probabilities[START] = 0
        starts = starts_of(histories[distinct], count)
        level = Level(starts, np.zeros(count, np.float32), ngrams[:, -1], probabilities)
        trie = with_normalised(trie, level, ngrams)
    assert trie is not None
    return trie
