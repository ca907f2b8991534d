"""A neural language model's network: its architecture, output layer and matrices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from wordvane.lm.markers import NO_CONTEXT, START
from wordvane.lm.neural.losses import OutputLayer, output_layer
from wordvane.lm.neural.ngram import Ngram
from wordvane.network.kernels.rows import padded_zeros
from wordvane.network.losses.huffman import huffman_tree
from wordvane.network.parameters import is_tree
from wordvane.parallel import one_blas_thread, spans
from wordvane.settings.language_model import ChosenNeuralSettings

SCORED_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class NgramNetwork:
    settings: ChosenNeuralSettings
    counts: np.ndarray
    """How often each word is predicted in the training text."""
    tree: np.ndarray | None
    architecture: Ngram
    output: OutputLayer
    matrices: dict[str, np.ndarray]

    @classmethod
    def untrained(cls, settings: ChosenNeuralSettings, counts: np.ndarray) -> Self:
        tree = huffman_tree(np.delete(counts, START)) if settings.loss == "hierarchical" else None
        architecture, output = architecture_for(settings), output_layer(settings, counts, tree)
        matrices = architecture.initial_matrices(len(counts), np.random.default_rng(settings.seed))
        if output.matrix not in matrices:
            matrices[output.matrix] = padded_zeros(output.rows, settings.dim)[:, : settings.dim]
        return cls(settings, counts, tree, architecture, output, matrices)

    @classmethod
    def of(cls, settings: ChosenNeuralSettings, arrays: Mapping[str, np.ndarray]) -> Self:
        """A network over stored `arrays`. They are checked, since kernels index them blindly."""
        matrices = dict(arrays)
        counts, tree = matrices.pop("counts"), None
        if settings.loss == "hierarchical":
            tree = matrices.pop("tree")
            if not is_tree(tree, len(counts) - 1):
                raise ValueError("its Huffman tree is broken")
        if counts.ndim != 1 or counts.min() < 0:
            raise ValueError("its counts are broken")
        architecture, output = architecture_for(settings), output_layer(settings, counts, tree)
        shapes = {output.matrix: (output.rows, settings.dim)} | architecture.shapes(len(counts))
        found = {name: (matrix.shape, matrix.dtype) for name, matrix in matrices.items()}
        if found != {name: (shape, np.dtype(np.float32)) for name, shape in shapes.items()}:
            raise ValueError("its matrices do not match its settings")
        return cls(settings, counts, tree, architecture, output, matrices)

    def arrays(self) -> dict[str, np.ndarray]:
        tree = {} if self.tree is None else {"tree": self.tree}
        return {**self.matrices, "counts": self.counts, **tree}

    @property
    def inputs(self) -> np.ndarray:
        return self.matrices["input"]

    @property
    def outputs(self) -> np.ndarray:
        return self.matrices[self.output.matrix]

    @one_blas_thread()
    def target_log_probabilities(self, stream: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The natural logarithm of the probability of the word at each of some indices."""
        results = np.empty(len(indices))
        for part in spans(len(indices), SCORED_AT_ONCE):
            hidden, targets = self._hidden(stream, indices[part]), stream[indices[part]]
            results[part] = self.output.target_log_probabilities(self.outputs, hidden, targets)
        return results

    @one_blas_thread()
    def log_distribution(self, stream: np.ndarray) -> np.ndarray:
        """That of every word, after the end of a stream."""
        (hidden,) = self._hidden(stream, np.array([len(stream)]))
        return self.output.log_distribution(self.outputs, hidden)

    def _hidden(self, stream: np.ndarray, indices: np.ndarray) -> np.ndarray:
        histories = histories_at(stream, indices, self.architecture.history_length)
        return self.architecture.forward(self.matrices, histories).hidden


def is_predicted(ids: np.ndarray) -> np.ndarray:
    return (ids != START) & (ids != NO_CONTEXT)  # type: ignore[no-any-return]


def histories_at(stream: np.ndarray, indices: np.ndarray, history_length: int) -> np.ndarray:
    """The word ids before each index, the nearest first, back to `<s>`; then -1."""
    ids = stream.take(indices[:, None] - np.arange(1, history_length + 1), mode="clip")
    ids[:, 1:][np.logical_or.accumulate(~is_predicted(ids[:, :-1]), axis=1)] = NO_CONTEXT
    return ids  # type: ignore[no-any-return]


def architecture_for(settings: ChosenNeuralSettings) -> Ngram:
    return Ngram(settings.order - 1, settings.dim, not settings.is_textbook, settings.hidden)
