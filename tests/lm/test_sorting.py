import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from reference_ngrams import spare_bytes, tiny_limits

from wordvane.lm.sorting import WORD_MASK, WordSort
from wordvane.storage.scratch import Scratch


@given(st.integers(0, 300), st.integers(1, 12), st.integers(0, 99), tiny_limits)
def test_rows_come_back_as_a_stable_sort_leaves_them(count, width, seed, limit):
    random, column = np.random.default_rng(seed), seed % width
    rows = random.integers(-(2**31), 2**31, (count, width), np.int32)
    words = np.minimum(random.zipf(1.5, count), 29)
    rows[:, column] = rows[:, column] & ~WORD_MASK | words
    with spare_bytes(limit), Scratch(30, count) as scratch:
        size, counts = scratch.block_rows(4 * width), np.bincount(words, minlength=30)
        blocks = (rows[start : start + size] for start in range(0, count, size))
        found = list(WordSort(scratch, blocks, counts, rows.shape, 2, column))
    assert all(0 < len(block) <= size for block in found)
    assert np.vstack([rows[:0], *found]).tolist() == rows[words.argsort(kind="stable")].tolist()


@given(st.integers(1, 5), st.integers(0, 99), st.sampled_from([9_000, 30_000]))
def test_frequent_words_that_are_grouped_as_they_arrive_are_sorted_too(width, seed, size):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 2**30, (40_000, width), np.int32)
    rows[:, 0] = random.choice(12, len(rows), p=[0.11] * 8 + [0.03] * 4)
    blocks = (rows[start : start + size] for start in range(0, len(rows), size))
    with Scratch(12, len(rows)) as scratch:
        sort = WordSort(scratch, blocks, np.bincount(rows[:, 0]), rows.shape, 1, block_rows=size)
        assert np.array_equal(np.vstack(list(sort)), rows[rows[:, 0].argsort(kind="stable")])
