"""Kernels that read and find the entries of either data structure.

Both go from an n-gram to those with one more word in front. The files have no checksums, so
whatever is read from one is checked before it is used as an index.
"""

from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import inline
from wordvane.jit.memory import eight_bytes, peek, pick, poke, prefetch_byte, stack_array
from wordvane.lm.kenlm.layout import (
    BACKOFF,
    COUNT,
    ENTRIES,
    HASH_BITS,
    HIGH_VALUES,
    KEY,
    POINTER,
    PROBABILITY,
    STRIDE,
    TABLE,
    WIDTH,
)

SIGN, ALL_32_BITS = 1 << 31, (1 << 32) - 1
# The back-off of an n-gram that starts no longer one, and has no weight to add, is minus zero.
ENDS_HISTORY = SIGN
HASH_MULTIPLIER, WORD_MULTIPLIER = np.uint64(8978948897894561157), np.uint64(17894857484156487943)
# Turns of a search; far more than a table that is 99% full needs.
MAX_PROBES = 1 << 18
PROBES_AT_ONCE = 4
UNDECIDED = -2  # the probed buckets were all taken by other keys
DAMAGED = "the KenLM file is damaged; copy or download it again"

WINDOW = 256  # searches in step; each array of them takes room on the thread's stack
new_window = stack_array(np.int64, WINDOW + 1)

Column = tuple[int, int, int, int]
"""A field of every entry of one order: its first bit, the stride, its mask and its table."""


@inline
def column(levels: np.ndarray, level: int, field: int) -> Column:
    mask = (1 << min(levels[level, field + WIDTH], 63)) - 1
    return levels[level, field], levels[level, STRIDE], mask, levels[level, field + TABLE]


@inline
def byte_of(field: Column, entry: int) -> int:
    return (field[0] + entry * field[1]) >> 3


@inline
def read(data: np.ndarray, field: Column, entry: int) -> int:
    bit = field[0] + entry * field[1]
    byte = min(bit >> 3, len(data) - 8)  # a file can end with its last weight
    return (eight_bytes(data, byte) >> (bit - 8 * byte)) & field[2]  # type: ignore[no-any-return]


@inline
def as_float(bits: int) -> Any:
    return np.uint32(bits).view(np.float32)


@inline
def weight_bits(data: np.ndarray, field: Column, entry: int) -> int:
    bits = read(data, field, entry)
    return eight_bytes(data, field[3] + 4 * bits) & ALL_32_BITS if field[3] else bits


@inline
def probability_bits(data: np.ndarray, field: Column, entry: int) -> int:
    return weight_bits(data, field, entry) | (0 if field[3] else SIGN)


@inline
def weight_columns(levels: np.ndarray, level: int) -> tuple[Column, Column]:
    return column(levels, level, PROBABILITY), column(levels, level, BACKOFF)


@inline
def is_probing(levels: np.ndarray) -> bool:
    return levels[1, KEY + WIDTH] == HASH_BITS  # type: ignore[no-any-return]


@inline
def extend(
    data: np.ndarray, levels: np.ndarray, level: int, count: int, nodes: Any, words: Any, found: Any
) -> None:
    """Finds the entry of each word followed by its node's n-gram, or -1."""
    if is_probing(levels):
        _probe(data, levels, level, count, nodes, words, found)
    else:
        _search(data, levels, level, count, nodes, words, found)


@inline
def first_bucket(key: Any, buckets: int) -> int:
    return np.int64(np.uint64(key) % np.uint64(buckets))  # type: ignore[return-value]


@inline
def _probe(
    data: np.ndarray, levels: np.ndarray, level: int, count: int, nodes: Any, words: Any, found: Any
) -> None:
    """Linear probing, in step. An n-gram's key is made from its first word and the rest's key."""
    shorter, signs = column(levels, level - 1, KEY), column(levels, level - 1, PROBABILITY)
    keys, buckets = column(levels, level, KEY), levels[level, ENTRIES]
    places, wanted, starts, hits = new_window(), new_window(), new_window(), new_window()
    extends, again = new_window(), new_window()
    first, size, left = byte_of(keys, 0), keys[1] >> 3, 0
    for each in range(count):
        node = peek(nodes, each)
        rest = np.uint64(eight_bytes(data, byte_of(shorter, node)) if level > 1 else node)
        key = rest * HASH_MULTIPLIER ^ np.uint64(peek(words, each) + 1) * WORD_MULTIPLIER
        poke(wanted, each, np.int64(key))
        # A probability keeps its sign only if no longer n-gram ends with its own.
        poke(extends, each, peek(data, byte_of(signs, node) + 3) < 0x80)
        poke(found, each, -1)
    for each in range(count):
        poke(places, left, each)
        poke(wanted, left, peek(wanted, each))
        left += peek(extends, each)
    for turn in range(left):
        bucket = first_bucket(peek(wanted, turn), buckets)
        prefetch_byte(data, first + size * bucket)
        prefetch_byte(data, first + size * (bucket + PROBES_AT_ONCE) - 8)
        poke(starts, turn, bucket)
    for _ in range(min(buckets, MAX_PROBES) + 1):
        for turn in range(left):
            bucket, key, hit = peek(starts, turn), peek(wanted, turn), UNDECIDED
            for ahead in range(PROBES_AT_ONCE - 1, -1, -1):
                at = min(bucket + ahead, buckets - 1)
                held = eight_bytes(data, first + size * at)
                hit = pick(held == 0, -1, pick(held == key, at, hit))
            poke(hits, turn, hit)
        turns, left = left, 0
        for turn in range(turns):
            poke(found, peek(places, turn), peek(hits, turn))
            poke(again, left, turn)
            left += peek(hits, turn) == UNDECIDED
        for turn in range(left):
            earlier = peek(again, turn)
            bucket = peek(starts, earlier) + PROBES_AT_ONCE
            prefetch_byte(data, first + size * (bucket + PROBES_AT_ONCE) - 8)
            poke(starts, turn, bucket if bucket < buckets else 0)
            poke(places, turn, peek(places, earlier))
            poke(wanted, turn, peek(wanted, earlier))
        if not left:
            return
    raise WordvaneError(DAMAGED)


@inline
def pointer(
    data: np.ndarray, levels: np.ndarray, level: int, entry: int, high: int
) -> tuple[int, int]:
    """An entry's pointer and its high bits, given the high bits of an earlier entry's."""
    pointers = column(levels, level, POINTER)
    last = min(levels[level, HIGH_VALUES] - 1, high + most_children(levels))
    while high < last and eight_bytes(data, pointers[3] + 8 * high + 8) <= entry:
        high += 1
    return high << levels[level, POINTER + WIDTH] | read(data, pointers, entry), high


@inline
def most_children(levels: np.ndarray) -> int:
    """One for each word, with room for n-grams that an ARPA file listed twice."""
    return 2 * levels[0, COUNT]  # type: ignore[no-any-return]


@inline
def _search(
    data: np.ndarray, levels: np.ndarray, level: int, count: int, nodes: Any, words: Any, found: Any
) -> None:
    """Interpolation searches, in step. Word ids are in the order of their hashes, so evenly spread.

    A search has the entries between `lows` and `highs` left, and knows the words at both.
    """
    lows, highs, low_words, high_words = new_window(), new_window(), new_window(), new_window()
    places, pivots, keys = new_window(), new_window(), column(levels, level, KEY)
    _high_bits(data, levels, level - 1, count, nodes, pivots)
    left = 0
    for each in range(count):
        start, high = pointer(data, levels, level - 1, peek(nodes, each), peek(pivots, each))
        end, _ = pointer(data, levels, level - 1, peek(nodes, each) + 1, high)
        if not start <= end <= min(levels[level, COUNT], start + most_children(levels)):
            raise WordvaneError(DAMAGED)
        poke(found, each, -1)
        poke(lows, each, start - 1)
        poke(highs, each, end)
        poke(low_words, each, -1)
        poke(high_words, each, levels[0, COUNT])
        poke(places, left, each)
        left += (start < end) & (peek(words, each) < levels[0, COUNT])
    while left:
        for turn in range(left):
            each = peek(places, turn)
            low, low_word = peek(lows, each), peek(low_words, each)
            share = (peek(words, each) - low_word) / (peek(high_words, each) - low_word)
            pivot = low + 1 + int(share * (peek(highs, each) - low - 1))
            prefetch_byte(data, byte_of(keys, pivot))
            poke(pivots, turn, pivot)
        turns, left = left, 0
        for turn in range(turns):
            each, pivot = peek(places, turn), peek(pivots, turn)
            held, word = read(data, keys, pivot), peek(words, each)
            low = pick(held < word, pivot, peek(lows, each))
            high = pick(held < word, peek(highs, each), pivot)
            poke(lows, each, low)
            poke(highs, each, high)
            poke(low_words, each, pick(held < word, held, peek(low_words, each)))
            poke(high_words, each, pick(held < word, peek(high_words, each), held))
            poke(found, each, pick(held == word, pivot, -1))
            poke(places, left, each)
            left += (held != word) & (high - low > 1)


@inline
def _high_bits(
    data: np.ndarray, levels: np.ndarray, level: int, count: int, nodes: Any, bits: Any
) -> None:
    """The bits left out of each node's pointer, by binary searches in step."""
    table, length = levels[level, POINTER + TABLE], levels[level, HIGH_VALUES]
    for turn in range(count):
        poke(bits, turn, 0)
    while length > 1:
        half = length >> 1
        for turn in range(count):
            low = peek(bits, turn)
            first_entry = eight_bytes(data, table + 8 * (low + half))
            poke(bits, turn, pick(first_entry <= peek(nodes, turn), low + half, low))
        length -= half
