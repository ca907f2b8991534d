"""An architecture, its losses and their parameters, and what it starts from."""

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
from wordvane.network.parameters import Parameters, matrix_rows
from wordvane.parallel import spans
from wordvane.settings.training import MAX_WINDOW, ChosenSettings

BLOCK_ROWS = 4096
INITIAL_RANGE = 0.3  # starting values lie within ±INITIAL_RANGE / √dim


@dataclass(frozen=True, eq=False)
class Network:
    architecture: Architecture
    losses: tuple[Loss, ...]
    parameters: Parameters
    dim: int

    @classmethod
    def of(cls, settings: ChosenSettings, counts: np.ndarray, parameters: Parameters) -> Self:
        """Noise words are drawn by `counts`."""
        architecture: Architecture = SkipGram()
        if settings.architecture != "skipgram":
            window = MAX_WINDOW if settings.window == "sentence" else settings.window
            architecture = Cbow(window, mean=settings.combine == "mean")
        tree = parameters.tree
        losses: list[Loss] = [] if tree is None else [HierarchicalSoftmax(tree)]
        if "negative" in settings.losses:
            losses.append(NegativeSampling(counts, settings.negatives, settings.noise_exponent))
        if "softmax" in settings.losses:
            losses.append(FullSoftmax(len(counts)))
        return cls(architecture, tuple(losses), parameters, settings.dim)


def initial_parameters(
    settings: ChosenSettings, counts: np.ndarray, earlier: Parameters | None = None
) -> Parameters:
    """Padded parameters to train: a copy of any `earlier` ones, and new rows for the other words.

    New input rows are random, new output rows are 0, and new position weights are 1.
    """
    dim, known_words = settings.dim, len(earlier.input) if earlier else 0
    rows = matrix_rows(settings, len(counts))
    arrays = {name: padded_zeros(rows[name], dim) for name in rows}
    if "hierarchical" in settings.losses:
        tree = earlier.tree if earlier else None
        arrays["tree"] = huffman_tree(counts) if tree is None else grown_tree(tree, counts)
    parameters = Parameters.from_arrays(arrays)
    random, new_rows = np.random.default_rng(settings.seed), parameters.input[known_words:, :dim]
    for block in spans(len(new_rows), BLOCK_ROWS):
        draws = random.random(new_rows[block].shape, np.float32)
        new_rows[block] = (draws - 0.5) * (2 * INITIAL_RANGE / dim**0.5)
    if parameters.positions is not None:
        parameters.positions[:, :dim] = 1
    if earlier:
        for name in earlier.matrices.keys() & rows.keys():
            old = earlier.matrices[name]
            arrays[name][: len(old), :dim] = old
    return parameters
