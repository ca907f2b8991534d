"""Hierarchical softmax: a word is a path of yes-or-no decisions down a Huffman tree."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import implements, in_python, inline, kernel
from wordvane.jit.memory import peek, prefetch
from wordvane.network.kernels.rows import MatrixView, prefetch_row, row_address
from wordvane.network.kernels.workspace import (
    MAX_DECISIONS,
    OUTPUTS,
    Workspace,
    list_decision,
    tiles_for,
)
from wordvane.network.losses.base import (
    AHEAD,
    begin,
    list_decisions,
    prefetch_ahead,
    shared_decisions,
    target_ahead,
)
from wordvane.network.losses.huffman import HuffmanPaths, depths, path_sums, subtree_sums

NO_DECISION = 1  # the root, with a sign of 0
NODES_AHEAD = 6  # only the lowest nodes of a path are rare enough to be worth a prefetch
# A product of this many factors of at most 2 is still finite.
FACTORS_PER_LOGARITHM = 512


class Branch(NamedTuple):
    """One decision on a word's path from the root of the Huffman tree."""

    node: int
    """The inner node that decides, which is a row of `output_vectors`."""
    code: int
    """The branch that is taken: 0 or 1."""
    probability: float


class HierarchicalSoftmax:
    name = "hierarchical"
    group = 2  # the paths of more would not fit in the nearest cache

    def __init__(self, tree: np.ndarray) -> None:
        self.tree = tree

    def log_probabilities(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return path_sums(self.tree, _log_branches(hidden @ outputs.T))

    def untrained_loss(self, frequencies: np.ndarray) -> float:
        return float(frequencies @ depths(self.tree)) * math.log(2)

    def path(self, log_probabilities: np.ndarray, word: int) -> list[Branch]:
        """The branches from the root to a word, under a distribution over all words."""
        lengths, decisions = self._paths
        nodes, signs = in_python(_unpacked)(decisions[word, : lengths[word]][::-1])
        codes = (signs < 0).astype(int)
        leaves = np.exp(log_probabilities, dtype=np.float64) + np.finfo(np.float64).tiny
        reached = np.append(subtree_sums(self.tree, leaves)[nodes], leaves[word])
        taken = reached[1:] / reached[:-1]
        return list(map(Branch, nodes.tolist(), codes.tolist(), taken.tolist()))

    def for_kernel(self, outputs: MatrixView, examples: int) -> "HierarchicalKernel":
        return HierarchicalKernel(outputs, *self._paths)

    @cached_property
    def _paths(self) -> tuple[np.ndarray, np.ndarray]:
        paths = HuffmanPaths.of(self.tree)
        lengths = paths.lengths.astype(np.int32)
        if lengths.max() > MAX_DECISIONS:
            raise WordvaneError(f"the tree is {lengths.max():,} deep; train a new model")
        slots = in_python(tiles_for)(lengths.max()) * OUTPUTS
        decisions = np.full((len(lengths), slots), NO_DECISION, np.int32)
        decisions[np.arange(slots) < lengths[:, None]] = 2 * (paths.decisions ^ 1)
        return lengths, decisions


def _log_branches(scores: np.ndarray) -> np.ndarray:
    """log σ(x) for branch 0 and log σ(−x) for branch 1, in a new last axis."""
    first = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
    return np.stack([first, first - scores], axis=-1, dtype=np.float64)


class HierarchicalKernel(NamedTuple):
    outputs: MatrixView
    lengths: np.ndarray
    decisions: np.ndarray
    """A row for each word, from its leaf up: 4 * node + sign + 1."""


@inline
def _unpacked(decision: Any) -> tuple[Any, Any]:
    """A decision's node and sign."""
    return decision >> 2, (decision & 3) - 1


@implements(begin, HierarchicalKernel)
def _begin(loss: HierarchicalKernel, examples: int, seed: int) -> None:
    """Nothing is drawn."""


@implements(list_decisions, HierarchicalKernel)
def _list_decisions(
    loss: HierarchicalKernel, work: Workspace, tile: int, index: int, target: int
) -> int:
    length: int = peek(loss.lengths, target)
    path = target * loss.decisions.shape[1]
    for part in range(tiles_for(length)):
        for at in range(OUTPUTS):
            node, sign = _unpacked(peek(loss.decisions, path + part * OUTPUTS + at))
            list_decision(work, tile + part, at, row_address(loss.outputs, node), sign)
    return length


@implements(shared_decisions, HierarchicalKernel)
def _shared_decisions(loss: HierarchicalKernel) -> int:
    return 0


@implements(prefetch_ahead, HierarchicalKernel)
def _prefetch_ahead(loss: HierarchicalKernel, targets: np.ndarray, index: int, half: int) -> None:
    # In two stages: first the path itself, and later its nodes.
    slots, further = loss.decisions.shape[1], target_ahead(targets, index + AHEAD)
    prefetch(loss.lengths, further)
    prefetch(loss.decisions, further * slots + half * 3 * OUTPUTS)
    path = target_ahead(targets, index) * slots
    for at in range(NODES_AHEAD // 2):
        prefetch_row(loss.outputs, _unpacked(peek(loss.decisions, path + 2 * at + half))[0])


def path_log_probabilities(
    hidden: np.ndarray, words: np.ndarray, outputs: np.ndarray, above: np.ndarray
) -> np.ndarray:
    """log P(word | hidden row), for a word to each row. `above` is the tree's `parents`."""
    results = np.empty(len(words))
    _score_rows(hidden, words, outputs, above, results)
    return results


@inline
def path_log_probability(
    hidden: np.ndarray, row: int, word: int, outputs: np.ndarray, above: np.ndarray
) -> float:
    """Σ log σ(x) up a word's path, as Σ min(x, 0) − log ∏ (1 + exp −|x|)."""
    total, product, factors, step = 0.0, 1.0, 0, above[~word]
    while step >= 0:
        node, score = step >> 1, np.float32(0)
        for column in range(outputs.shape[1]):
            score += hidden[row, column] * outputs[node, column]
        total += min(float(-score if step & 1 else score), 0.0)
        product *= 1 + math.exp(-abs(score))
        step, factors = above[node], factors + 1
        if step < 0 or factors % FACTORS_PER_LOGARITHM == 0:
            total, product = total - math.log(product), 1.0
    return total


@kernel
def _score_rows(
    hidden: np.ndarray, words: np.ndarray, outputs: np.ndarray, above: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(words)):
        out[row] = path_log_probability(hidden, row, words[row], outputs, above)
