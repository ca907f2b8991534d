"""Passes over whole tables: checking their structure, and converting a trie to ours."""

from collections.abc import Iterator

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import eight_bytes
from wordvane.lm.backoff.building import Ngrams, Table, trie_from_tables
from wordvane.lm.backoff.trie import Trie
from wordvane.lm.kenlm.entries import (
    as_float,
    byte_of,
    column,
    first_bucket,
    is_probing,
    pointer,
    probability_bits,
    read,
    weight_bits,
    weight_columns,
)
from wordvane.lm.kenlm.layout import COUNT, ENTRIES, KEY
from wordvane.lm.kenlm.search import HIGHEST_SCORE
from wordvane.parallel import in_order, spans
from wordvane.settings.base import ALL_CORES

NGRAMS_PER_BLOCK = 1 << 18


def check_tables(data: np.ndarray, levels: np.ndarray) -> None:
    """Raises ValueError for whatever no sound file holds. A changed weight may pass for sound."""
    checks = in_order(lambda level: _is_sound(data, levels, level), range(len(levels)), ALL_CORES)
    for order, is_sound in enumerate(list(checks), 1):
        if not is_sound:
            raise ValueError(f"its table of {order}-grams is not as KenLM writes it")


def converted(data: np.ndarray, levels: np.ndarray, file_ids: np.ndarray) -> Trie:
    """Our trie, with the n-grams of KenLM's, including those that it added to a pruned model."""
    check_tables(data, levels)
    own_ids = np.full(levels[0, COUNT], -1, np.int32)
    own_ids[file_ids] = np.arange(len(file_ids))

    def blocks(order: int, count: int) -> Iterator[Ngrams]:
        cursors = np.tile(np.array([-1, 0, 0], np.int64), (order, 1))
        for span in spans(count, NGRAMS_PER_BLOCK):
            ngrams = np.empty((span.stop - span.start, order), np.int32)
            weights = np.empty((2, len(ngrams)), np.float32)
            _list(data, levels, cursors, ngrams, *weights)
            ids = own_ids.take(ngrams)
            kept = ids.min(axis=1) >= 0  # all but the unused copy of a word that was listed twice
            probabilities, backoffs = weights[:, kept] + 0  # which turns minus zero into zero
            yield Ngrams(ids[kept], np.minimum(probabilities, 0), backoffs)

    counts = enumerate(levels[:, COUNT].tolist(), 1)
    return trie_from_tables(len(file_ids), [Table(n, blocks(order, n)) for order, n in counts])


@kernel
def _list(
    data: np.ndarray,
    levels: np.ndarray,
    cursors: np.ndarray,
    ngrams: np.ndarray,
    probabilities: np.ndarray,
    backoffs: np.ndarray,
) -> None:
    """A level's cursor is an entry, the end of that entry's children, and that end's high bits."""
    top = len(cursors) - 1
    probability, backoff = weight_columns(levels, top)
    for row in range(len(ngrams)):
        cursors[top, 0] += 1
        probabilities[row] = as_float(probability_bits(data, probability, cursors[top, 0]))
        backoffs[row] = as_float(weight_bits(data, backoff, cursors[top, 0]))
        for level in range(top, 0, -1):
            ngrams[row, top - level] = read(data, column(levels, level, KEY), cursors[level, 0])
            parent = cursors[level - 1]
            while parent[1] <= cursors[level, 0] and parent[0] + 1 < levels[level - 1, COUNT]:
                parent[0] += 1
                parent[1], parent[2] = pointer(data, levels, level - 1, parent[0] + 1, parent[2])
        ngrams[row, top] = cursors[0, 0]


@kernel
def _is_sound(data: np.ndarray, levels: np.ndarray, level: int) -> bool:
    probability, backoff = weight_columns(levels, level)
    is_sound = True
    for entry in range(levels[level, ENTRIES]):
        is_sound &= as_float(probability_bits(data, probability, entry)) < HIGHEST_SCORE
        is_sound &= as_float(weight_bits(data, backoff, entry)) < HIGHEST_SCORE
    if not is_sound or not level:
        return is_sound
    if is_probing(levels):
        return _keys_can_be_found(data, levels, level)
    return _children_are_in_order(data, levels, level)


@inline
def _keys_can_be_found(data: np.ndarray, levels: np.ndarray, level: int) -> bool:
    """No empty bucket lies between a key and its first bucket, and none of the keys is missing."""
    keys, buckets = column(levels, level, KEY), levels[level, ENTRIES]
    run = 0
    while run < buckets and eight_bytes(data, byte_of(keys, buckets - 1 - run)):
        run += 1
    used, is_sound = 0, True
    for bucket in range(buckets):
        key = eight_bytes(data, byte_of(keys, bucket))
        distance = bucket - first_bucket(key, buckets)
        is_sound &= (key == 0) | (distance + buckets * (distance < 0) <= run)
        run, used = (run + 1) * (key != 0), used + (key != 0)
    return is_sound and levels[level, COUNT] <= used < buckets


@inline
def _children_are_in_order(data: np.ndarray, levels: np.ndarray, level: int) -> bool:
    """Pointers rise from the first entry to the last, and the words under each one rise too."""
    keys, count = column(levels, level, KEY), levels[level, COUNT]
    start, high = pointer(data, levels, level - 1, 0, 0)
    is_sound = start == 0
    for parent in range(levels[level - 1, COUNT]):
        end, high = pointer(data, levels, level - 1, parent + 1, high)
        if not start <= end <= count:
            return False
        least = 0
        for entry in range(start, end):
            word = read(data, keys, entry)
            is_sound &= least <= word < levels[0, COUNT]
            least = max(word, 1)  # a word can repeat, but repeated zeros are a hole in the file
        start = end
    return is_sound and start == count
