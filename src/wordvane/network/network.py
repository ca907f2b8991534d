"""An architecture, its losses and their parameters; what it starts from, and what it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wordvane.network.architectures.base import Architecture
from wordvane.network.architectures.cbow import Cbow
from wordvane.network.architectures.skipgram import SkipGram
from wordvane.network.kernels.rows import padded_zeros
from wordvane.network.losses.base import Loss, log_normalized
from wordvane.network.losses.hierarchical import HierarchicalSoftmax
from wordvane.network.losses.huffman import grown_tree, huffman_tree
from wordvane.network.losses.negative import NegativeSampling
from wordvane.network.losses.softmax import FullSoftmax
from wordvane.network.parameters import Parameters, matrix_rows
from wordvane.network.windows import Windows, keep_probabilities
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


class Distributions:
    """What a trained network predicts, as the natural log of every word's probability."""

    def __init__(self, network: Network, counts: np.ndarray, subsample: float) -> None:
        self.network = network
        self.prior = log_normalized(np.log(np.maximum(counts, 1)))
        # The network learned subsampled text. Undoing that gives the corpus's own probabilities.
        self._correction = -np.log(keep_probabilities(counts, subsample))

    def context(self, word: int) -> np.ndarray:
        return self._predict(self.hidden_of_word(word))

    def center(self, words: Sequence[int], offsets: Sequence[int]) -> np.ndarray:
        """A word beyond the window counts as standing at its edge."""
        if isinstance(cbow := self.network.architecture, Cbow):
            clipped = np.clip([offsets], -cbow.window, cbow.window)
            windows = Windows(np.zeros(1, np.intp), np.array([words]), clipped)
            return self._predict(cbow.forward(self.network.parameters, windows)[0][0])
        # P(w | context) ∝ P(w) ∏ P(c | w), and in a symmetric window P(c | w) ∝ P(w | c) / P(w).
        return log_normalized(self.prior + sum(self.context(word) - self.prior for word in words))

    def hidden_of_word(self, word: int) -> np.ndarray:
        """The hidden row of a context of one word, at no position in particular."""
        hidden: np.ndarray = self.network.parameters.input[word]
        if (positions := self.network.parameters.positions) is not None:
            hidden = hidden * np.delete(positions, len(positions) // 2, axis=0).mean(axis=0)
        return hidden

    def _predict(self, hidden: np.ndarray) -> np.ndarray:
        loss = self.network.losses[0]
        outputs = self.network.parameters.outputs[loss.name]
        return log_normalized(loss.log_probabilities(outputs, hidden[None])[0] + self._correction)
