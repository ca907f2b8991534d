"""Every word's Huffman path, end to end in one array."""

from typing import NamedTuple, Self

import numpy as np

from wordvane.network.losses.huffman import depths, parents


class Paths(NamedTuple):
    decisions: np.ndarray
    """`2 * node + branch`, from each leaf up to the root."""
    starts: np.ndarray
    """Where each word's begin, and where the last word's end."""

    @classmethod
    def of(cls, tree: np.ndarray) -> Self:
        starts, above = np.concatenate([[0], depths(tree).cumsum()]), parents(tree)
        decisions = np.empty(starts[-1], np.int32)
        places, nodes = starts[:-1], ~np.arange(len(tree) + 1)
        while len(places):
            decisions[places] = above[nodes]
            nodes = above[nodes] >> 1
            places, nodes = places[nodes > 0] + 1, nodes[nodes > 0]
        return cls(decisions, starts)

    def node_sums(self, values: np.ndarray) -> np.ndarray:
        """For each node, the sum of the values of the words whose paths pass it."""
        return np.bincount(self.decisions >> 1, np.repeat(values, np.diff(self.starts)))
