"""An architecture, its losses, and the matrices that they learn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from wordvane.network.architectures.base import Architecture
from wordvane.network.architectures.cbow import Cbow
from wordvane.network.architectures.skipgram import SkipGram
from wordvane.network.kernels.rows import padded_zeros
from wordvane.network.losses.base import Loss
from wordvane.network.losses.hierarchical import HierarchicalSoftmax
from wordvane.network.losses.huffman import grown_tree, huffman_tree
from wordvane.network.losses.negative import NegativeSampling
from wordvane.network.losses.softmax import FullSoftmax
from wordvane.settings.training import MAX_WINDOW, ChosenSettings

BLOCK_ROWS = 4096
SPREAD = 0.3  # starting values lie within ±SPREAD / √dim


@dataclass(frozen=True, eq=False)
class Network:
    architecture: Architecture
    losses: tuple[Loss, ...]
    matrices: dict[str, np.ndarray]
    """`input`, perhaps `positions`, and one under the name of each loss."""
    tree: np.ndarray | None
    dim: int

    @classmethod
    def of(
        cls, settings: ChosenSettings, counts: np.ndarray, parameters: Mapping[str, np.ndarray]
    ) -> Self:
        """A network over stored parameters. Noise words are drawn by `counts`."""
        matrices = dict(parameters)
        tree = matrices.pop("tree", None)
        architecture: Architecture = SkipGram()
        if settings.architecture != "skipgram":
            window = MAX_WINDOW if settings.window == "sentence" else settings.window
            architecture = Cbow(window, mean=settings.combine == "mean")
        losses: list[Loss] = [] if tree is None else [HierarchicalSoftmax(tree)]
        if "negative" in settings.losses:
            losses.append(NegativeSampling(counts, settings.negatives, settings.noise_exponent))
        if "softmax" in settings.losses:
            losses.append(FullSoftmax(len(counts)))
        return cls(architecture, tuple(losses), matrices, tree, settings.dim)

    def parameters(self) -> dict[str, np.ndarray]:
        """What is stored: the matrices without their padding, and the tree."""
        matrices = {name: matrix[:, : self.dim] for name, matrix in self.matrices.items()}
        return matrices if self.tree is None else matrices | {"tree": self.tree}


def matrix_rows(settings: ChosenSettings, words: int) -> dict[str, int]:
    rows = {"input": words} | {name: words - (name == "hierarchical") for name in settings.losses}
    if settings.architecture == "positional":
        rows["positions"] = 2 * int(settings.window) + 1
    return rows


def trainable_parameters(
    settings: ChosenSettings, counts: np.ndarray, learned: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Padded parameters for so many words: a copy of those `learned` so far, then fresh rows."""
    random, dim, parameters = np.random.default_rng(settings.seed), settings.dim, {}
    for name, rows in matrix_rows(settings, len(counts)).items():
        parameters[name] = padded_zeros(rows, dim)
        old = learned.get(name, np.empty((0, dim)))
        parameters[name][: len(old), :dim] = old
        fresh = parameters[name][len(old) :, :dim]
        if name == "positions":
            fresh[:] = 1
        for start in range(0, len(fresh) if name == "input" else 0, BLOCK_ROWS):
            block = fresh[start : start + BLOCK_ROWS]
            block[:] = (random.random(block.shape, np.float32) - 0.5) * (2 * SPREAD / dim**0.5)
    if "hierarchical" in settings.losses:
        is_new = "tree" not in learned
        parameters["tree"] = huffman_tree(counts) if is_new else grown_tree(learned["tree"], counts)
    return parameters
