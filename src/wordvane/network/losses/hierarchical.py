"""Hierarchical softmax: a word is a path of yes-or-no decisions down a Huffman tree."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import implements, in_python, kernel
from wordvane.jit.lanes import SLOTS
from wordvane.jit.memory import peek, poke, prefetch
from wordvane.network.losses.base import AHEAD, begin, learn, look_ahead
from wordvane.network.losses.huffman import depths, parents, path_sums
from wordvane.network.rows import Rows, prefetch_row
from wordvane.network.tile import (
    MAX_DECISIONS,
    OUTPUTS,
    Step,
    Workspace,
    decide,
    decision_slots,
    slot_of,
)


class Branch(NamedTuple):
    """One decision on a word's path."""

    node: int
    code: int
    probability: float


class HierarchicalSoftmax:
    name = "hierarchical"

    def __init__(self, tree: np.ndarray) -> None:
        self.tree = tree

    def log_probabilities(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return path_sums(self.tree, _log_branches(hidden @ outputs.T))

    def untrained_loss(self, shares: np.ndarray) -> float:
        return float(shares @ depths(self.tree)) * math.log(2)

    def path(self, outputs: np.ndarray, hidden: np.ndarray, word: int) -> list[Branch]:
        """The branches from the root to a word, as one hidden row sees them."""
        path = self._paths[1][word, ::-1]
        nodes, codes = np.abs(path[path != 0]) - 1, (path[path != 0] < 0).astype(int)
        taken = np.exp(_log_branches(outputs[nodes] @ hidden)[np.arange(len(nodes)), codes])
        return list(map(Branch, nodes.tolist(), codes.tolist(), taken.tolist()))

    def for_kernel(self, outputs: Rows, examples: int) -> "Paths":
        return Paths(outputs, *self._paths, np.zeros(AHEAD, np.intp))

    @cached_property
    def _paths(self) -> tuple[np.ndarray, np.ndarray]:
        lengths = depths(self.tree).astype(np.int32)
        if lengths.max() > MAX_DECISIONS:
            raise WordvaneError(f"the tree is {lengths.max():,} deep; train a new model")
        decisions = np.zeros((len(lengths), in_python(decision_slots)(lengths.max())), np.int32)
        _write_paths(parents(self.tree), lengths, decisions)
        return lengths, decisions


def _log_branches(scores: np.ndarray) -> np.ndarray:
    """log σ(x) for branch 0 and log σ(−x) for branch 1, in a new last axis."""
    first = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
    return np.stack([first, first - scores], axis=-1, dtype=np.float64)


@kernel
def _write_paths(above: np.ndarray, lengths: np.ndarray, decisions: np.ndarray) -> None:
    for word in range(len(lengths)):
        node = ~word
        for height in range(lengths[word]):
            node, branch = above[node] >> 1, above[node] & 1
            decisions[word, slot_of(height)] = -(node + 1) if branch else node + 1


class Paths(NamedTuple):
    outputs: Rows
    lengths: np.ndarray
    decisions: np.ndarray
    """A row for each word, from its leaf up to the root."""
    coming: np.ndarray
    """The targets that were last looked ahead to."""


@implements(begin, Paths)
def _begin(loss: Paths, examples: int, seed: int) -> None:
    """Nothing is drawn."""


@implements(look_ahead, Paths)
def _look_ahead(loss: Paths, index: int, target: int) -> None:
    # In two stages: first the path itself, and later its lowest nodes, which are the rarest.
    slots = loss.decisions.shape[1]
    prefetch(loss.lengths, target)
    prefetch(loss.decisions, target * slots)
    prefetch(loss.decisions, target * slots + 2 * SLOTS)
    poke(loss.coming, index % AHEAD, target)
    nearer = peek(loss.coming, (index + AHEAD // 2) % AHEAD)
    for slot in range(OUTPUTS):
        prefetch_row(loss.outputs, abs(peek(loss.decisions, nearer * slots + slot)) - 1)


@implements(learn, Paths)
def _learn(loss: Paths, work: Workspace, count: int, step: Step) -> None:
    start, length = step.target * loss.decisions.shape[1], peek(loss.lengths, step.target)
    decide(loss.outputs, loss.decisions, start, length, work, count, step)
