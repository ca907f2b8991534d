"""Hierarchical softmax: a word is a path of yes-or-no decisions down a Huffman tree."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import implements, kernel
from wordvane.jit.memory import peek
from wordvane.network.losses.base import begin, learn, look_ahead
from wordvane.network.losses.huffman import depths, parents, path_sums
from wordvane.network.rows import Rows, prefetch_row
from wordvane.network.tile import Step, Workspace, decide, decision_slots, slot_of

CACHED_NODES = 512  # the top of the tree is always close at hand


class Branch(NamedTuple):
    """One decision on a word's path."""

    node: int
    code: int
    probability: float


class HierarchicalSoftmax:
    name = "hierarchical"

    def __init__(self, tree: np.ndarray) -> None:
        self.tree = tree

    @property
    def output_rows(self) -> int:
        return len(self.tree)

    def log_probabilities(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return path_sums(self.tree, _log_branches(hidden @ outputs.T))

    def untrained_loss(self, shares: np.ndarray) -> float:
        return float(shares @ depths(self.tree)) * math.log(2)

    def path(self, outputs: np.ndarray, hidden: np.ndarray, word: int) -> list[Branch]:
        """The branches from the root to a word, as one hidden row sees them."""
        starts, decisions = self._paths
        path = decisions[starts[word] : starts[word + 1]]
        nodes, codes = np.abs(path[path != 0]) - 1, (path[path != 0] < 0).astype(int)
        taken = np.exp(_log_branches(outputs[nodes] @ hidden)[np.arange(len(nodes)), codes])
        return list(map(Branch, nodes.tolist(), codes.tolist(), taken.tolist()))

    def for_kernel(self, outputs: Rows, examples: int) -> "Paths":
        return Paths(outputs, *self._paths)

    @cached_property
    def _paths(self) -> tuple[np.ndarray, np.ndarray]:
        lengths = depths(self.tree)
        starts = np.concatenate([[0], np.cumsum(decision_slots.py_func(lengths))])
        decisions = np.zeros(starts[-1], np.int32)
        _write_paths(parents(self.tree), lengths, starts, decisions)
        return starts, decisions


def _log_branches(scores: np.ndarray) -> np.ndarray:
    """log σ(x) for branch 0 and log σ(−x) for branch 1, in a new last axis."""
    first = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
    return np.stack([first, first - scores], axis=-1, dtype=np.float64)


@kernel
def _write_paths(
    above: np.ndarray, lengths: np.ndarray, starts: np.ndarray, decisions: np.ndarray
) -> None:
    for word in range(len(lengths)):
        node = ~word
        for depth in range(lengths[word] - 1, -1, -1):
            node, branch = above[node] >> 1, above[node] & 1
            decisions[starts[word] + slot_of(depth)] = -(node + 1) if branch else node + 1


class Paths(NamedTuple):
    outputs: Rows
    starts: np.ndarray
    decisions: np.ndarray


@implements(begin, Paths)
def _begin(loss: Paths, examples: int, seed: int) -> None:
    """Nothing is drawn."""


@implements(look_ahead, Paths)
def _look_ahead(loss: Paths, index: int, target: int) -> None:
    for slot in range(peek(loss.starts, target), peek(loss.starts, target + 1)):
        node = abs(peek(loss.decisions, slot)) - 1
        if node >= CACHED_NODES:
            prefetch_row(loss.outputs, node)


@implements(learn, Paths)
def _learn(loss: Paths, work: Workspace, count: int, step: Step) -> None:
    start, stop = peek(loss.starts, step.target), peek(loss.starts, step.target + 1)
    decide(loss.outputs, loss.decisions, start, stop, work, count, step)
