"""Workers number rows by how much this corpus uses them, as they merge the first rows most often.

A fresh vocabulary is in that order already. An update's is not: its new words come last.
"""

from typing import NamedTuple, Self

import numpy as np

from wordvane.network.network import Network


class Ranking(NamedTuple):
    rows: dict[str, np.ndarray]
    """For each matrix, the driver's row of each of the workers' rows."""
    tree: np.ndarray | None
    """In the workers' numbers."""

    @classmethod
    def of(cls, network: Network, counts: np.ndarray) -> Self:
        words, tree = np.argsort(-counts, kind="stable"), network.tree
        rows = {
            name: words if name in ("input", "negative") else np.arange(len(matrix))
            for name, matrix in network.matrices.items()
        }
        if tree is not None:
            # As in the tree, a node is an index from the start, and a word one from the end.
            uses = [0] * len(tree) + counts[::-1].tolist()
            for node, (left, right) in reversed(list(enumerate(tree.tolist()))):
                uses[node] = uses[left] + uses[right]
            nodes = np.argsort(-np.array(uses[: len(tree)]), kind="stable")  # parents stay first
            renamed = np.concatenate([np.argsort(nodes), ~np.argsort(words)[::-1]])
            rows["hierarchical"], tree = nodes, renamed[tree[nodes]].astype(tree.dtype)
        return cls(rows, tree)

    def renumbered(self, words: np.ndarray) -> np.ndarray:
        """The workers' numbers for some of the driver's words; -1 stays."""
        return np.append(np.argsort(self.rows["input"]), -1).astype(np.int32)[words]  # type: ignore[no-any-return]
