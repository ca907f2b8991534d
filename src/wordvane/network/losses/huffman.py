"""The Huffman tree of hierarchical softmax.

A tree is an int32 array with a row for each inner node: its child on branch 0, then on branch 1.
A child is an inner node's row, or `~word` for a leaf. The root is row 0, and every node comes
before its children; the nodes that most words pass come first.
"""

from typing import NamedTuple, Self

import numpy as np

from wordvane.jit.compile import kernel


class HuffmanPaths(NamedTuple):
    """Every word's path, end to end."""

    decisions: np.ndarray
    """`2 * node + branch`, from each leaf up to the root."""
    starts: np.ndarray
    """Where each word's decisions begin, and where the last word's end."""

    @classmethod
    def of(cls, tree: np.ndarray) -> Self:
        starts = np.concatenate([[0], depths(tree).cumsum()])
        decisions = np.empty(starts[-1], np.int32)
        _write_paths(parents(tree), starts, decisions)
        return cls(decisions, starts)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)


def huffman_tree(counts: np.ndarray) -> np.ndarray:
    tree = np.zeros((len(counts) - 1, 2), np.int32)
    rising = np.argsort(-counts, kind="stable")[::-1].copy()
    _join_lightest(counts[rising].astype(np.int64), rising, np.zeros(len(tree), np.int64), tree)
    return tree


def grown_tree(tree: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The tree with leaves for the words that `counts` has gained.

    They hang beside one rare word, so every other old word keeps its path and its probability.
    """
    old = len(tree) + 1
    if len(counts) == old:
        return tree
    rarest = np.argsort(counts[:old], kind="stable")[: -(-old // 10)]
    host = rarest[depths(tree)[rarest].argmin()]  # the shallowest, or updates would pile up
    words = np.concatenate([[host], np.arange(old, len(counts))])
    graft = huffman_tree(counts[words])
    leaves = graft < 0
    graft[leaves], graft[~leaves] = ~words[~graft[leaves]], graft[~leaves] + len(tree)
    return np.concatenate([np.where(tree == ~host, len(tree), tree), graft], dtype=np.int32)


def depths(tree: np.ndarray) -> np.ndarray:
    """The length of each word's path."""
    return path_sums(tree, np.ones((1, len(tree), 2)))[0].astype(np.int64)  # type: ignore[no-any-return]


def path_sums(tree: np.ndarray, branches: np.ndarray) -> np.ndarray:
    """For each of several values per branch, their sum along each word's path."""
    sums = np.zeros((len(branches), len(tree) + 1))
    _sum_down(tree.astype(np.int32), branches, np.zeros(len(tree)), sums)
    return sums


def subtree_sums(tree: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each inner node, the sum of the values of the words below it."""
    sums = np.concatenate([np.zeros(len(tree)), values[::-1]])  # indexed by child, as `parents` is
    _sum_up(tree.astype(np.int32), sums)
    return sums[: len(tree)]


def parents(tree: np.ndarray) -> np.ndarray:
    """`2 * parent + branch`, indexed by a child as the tree names it; -1 for the root."""
    above = np.full(2 * len(tree) + 1, -1, np.int32)
    above[tree.ravel()] = np.arange(tree.size)
    return above


@kernel
def _join_lightest(
    counts: np.ndarray, words: np.ndarray, weights: np.ndarray, tree: np.ndarray
) -> None:
    """Two queues, the leaves and the nodes made so far, are both in rising order."""
    leaf, waiting = 0, len(tree) - 1
    for node in range(len(tree) - 1, -1, -1):
        for branch in range(2):
            if leaf < len(counts) and (waiting == node or counts[leaf] <= weights[waiting]):
                tree[node, branch] = ~words[leaf]
                weights[node] += counts[leaf]
                leaf += 1
            else:
                tree[node, branch] = waiting
                weights[node] += weights[waiting]
                waiting -= 1


@kernel
def _write_paths(above: np.ndarray, starts: np.ndarray, decisions: np.ndarray) -> None:
    for word in range(len(starts) - 1):
        node = ~word
        for at in range(starts[word], starts[word + 1]):
            decisions[at], node = above[node], above[node] >> 1


@kernel
def _sum_up(tree: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(tree) - 1, -1, -1):
        sums[node] = sums[tree[node, 0]] + sums[tree[node, 1]]


@kernel
def _sum_down(tree: np.ndarray, branches: np.ndarray, inner: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        for node in range(len(tree)):
            for branch in range(2):
                child, value = tree[node, branch], inner[node] + branches[row, node, branch]
                if child < 0:
                    sums[row, ~child] = value
                else:
                    inner[child] = value
