"""The matrices of a word2vec network: their shapes, their row order and which rows are frozen.

Loading a model needs this module, so it does not import Numba.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wordvane.settings.training import ChosenSettings

LOSSES = "hierarchical", "negative", "softmax"


@dataclass(frozen=True, eq=False)
class Parameters:
    """Each matrix has `dim` columns, and zeros after those while a kernel trains it."""

    input: np.ndarray
    """A row for each word, by word id."""
    outputs: dict[str, np.ndarray]
    """For each loss, a row for each word; for hierarchical softmax, for each inner node."""
    positions: np.ndarray | None = None
    """CBOW's position weights: a row for each offset in the window, the centre's in the middle."""
    tree: np.ndarray | None = None
    """The Huffman tree, as `losses/huffman.py` describes it."""
    frozen: np.ndarray | None = None
    """For each word, whether training must leave its input row as it is. It is not stored."""

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], frozen: np.ndarray | None = None
    ) -> Self:
        outputs = {name: arrays[name] for name in LOSSES if name in arrays}
        return cls(arrays["input"], outputs, arrays.get("positions"), arrays.get("tree"), frozen)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """What a file stores."""
        return self.matrices if self.tree is None else self.matrices | {"tree": self.tree}

    @property
    def matrices(self) -> dict[str, np.ndarray]:
        """Everything that training changes, by its stored name."""
        positions = {} if self.positions is None else {"positions": self.positions}
        return {"input": self.input, **self.outputs, **positions}

    @property
    def output(self) -> np.ndarray:
        """The output matrix; of two, the one with a row for each word."""
        return [*self.outputs.values()][-1]

    def map(self, convert: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The same parameters with each matrix converted: copied, padded or sent to a GPU."""
        converted = {name: convert(matrix) for name, matrix in self.matrices.items()}
        return replace(self.from_arrays(converted, self.frozen), tree=self.tree)

    def unpadded(self, dim: int) -> Self:
        """Views of the matrices without their padding."""
        return self.map(lambda matrix: matrix[:, :dim])

    def row_order(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """Each matrix's rows, the most used first, for a text with these word counts.

        A new model is in this order already. After an update, its new words come last.
        """
        from wordvane.network.losses.huffman import subtree_sums

        order = dict.fromkeys(self.matrices, np.argsort(-counts, kind="stable"))
        if self.tree is not None:  # a stable sort keeps parents before their children
            order["hierarchical"] = np.argsort(-subtree_sums(self.tree, counts), kind="stable")
        if self.positions is not None:
            order["positions"] = np.arange(len(self.positions))
        return order

    def check(self, settings: ChosenSettings, words: int) -> None:
        """Refuses stored parameters that kernels, which check no index, could not use."""
        if self.input.shape != (words, settings.dim):
            raise ValueError("its vectors do not match its vocabulary")
        if self.tree is not None and not is_tree(self.tree, words):
            raise ValueError("its Huffman tree is broken")


def matrix_rows(settings: ChosenSettings, words: int) -> dict[str, int]:
    """How many rows each matrix has, for a vocabulary of so many words."""
    rows = {"input": words} | {name: words - (name == "hierarchical") for name in settings.losses}
    if settings.architecture == "positional":
        rows["positions"] = 2 * int(settings.window) + 1
    return rows


def is_tree(tree: np.ndarray, words: int) -> bool:
    """Whether each word and each inner node appears once, below its parent."""
    inner = words - 1
    if tree.shape != (inner, 2) or not -words <= tree.min() <= tree.max() < inner:
        return False
    reached = np.zeros(inner + words, bool)
    reached[tree] = True
    return bool(reached[1:].all() and ((tree < 0) | (tree > np.arange(inner)[:, None])).all())
