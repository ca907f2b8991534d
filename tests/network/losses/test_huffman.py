import heapq

import numpy as np
import reference
from hypothesis import given
from hypothesis import strategies as st

from wordvane.network.losses.huffman import (
    HuffmanPaths,
    depths,
    grown_tree,
    huffman_tree,
    subtree_sums,
)

COUNTS = st.lists(st.integers(0, 5) | st.integers(1, 1 << 40), min_size=2, max_size=40)


def paths(tree):
    return [reference.path_decisions(tree, word) for word in range(len(tree) + 1)]


def shortest_total_length(counts):
    heap, total = sorted(counts), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, joined)
        total += joined
    return total


@given(COUNTS)
def test_the_tree_is_an_optimal_prefix_code(counts):
    tree = huffman_tree(np.array(counts))
    lengths = list(map(len, paths(tree)))
    assert tree.shape == (len(counts) - 1, 2)
    assert depths(tree).tolist() == lengths
    assert sum(0.5**length for length in lengths) == 1
    assert np.dot(counts, lengths) == shortest_total_length(counts)


@given(COUNTS, st.lists(st.integers(1, 100), max_size=20))
def test_a_grown_tree_keeps_the_old_paths_and_lengthens_at_most_one(counts, added):
    tree = huffman_tree(np.array(counts))
    old, new = paths(tree), paths(grown_tree(tree, np.array(counts + added)))
    assert len(new) == len(counts + added)
    assert sum(0.5 ** len(path) for path in new) == 1
    assert all(now[: len(was)] == was for was, now in zip(old, new, strict=False))
    assert sum(now != was for was, now in zip(old, new, strict=False)) == bool(added)


def test_paths_lead_from_each_leaf_to_the_root():
    tree = huffman_tree(1 + (1 << 13 >> np.arange(20)))
    paths, passing = HuffmanPaths.of(tree), np.zeros(19)
    for word, path in enumerate(np.split(paths.decisions, paths.starts[1:-1])):
        expected = reference.path_decisions(tree, word)
        assert [(each >> 1, 1 - each % 2) for each in path[::-1]] == expected
        passing[[node for node, _ in expected]] += word
    assert subtree_sums(tree, np.arange(20)).tolist() == passing.tolist()
