"""The n-gram architecture: from histories of words to hidden rows, and the gradients back.

A history is a row of word ids, the nearest first, padded with -1. The textbook form's hidden row is
the sum of their rows. With the matrix `positions`, each row is first multiplied by a vector for
its position. With `expand` and `project`, a gated layer reads that sum and the rows of the nearest
words, and adds its output to the sum. The gate lets one word change what another means, which a
sum cannot.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.network.arrays import add_rows, array_like, namespace, new_zeros

NEAREST = 3  # words that the layer sees one by one
INITIAL_SCALE = 0.04
GAIN = 4.0  # rows are short, as outputs must be, and the layer learns faster from longer ones

Matrices = Mapping[str, np.ndarray]
Dropout = Callable[[np.ndarray], np.ndarray]
"""Gives a mask in the shape of an array."""


class Gradient(NamedTuple):
    """The direction in which a matrix makes a batch likelier."""

    matrix: str
    values: np.ndarray
    rows: np.ndarray | None = None
    """The distinct rows that the values are for, if not for all."""


class ForwardPass(NamedTuple):
    """A batch's hidden rows, and what `backward` must remember of their making."""

    hidden: np.ndarray
    histories: np.ndarray
    layer: "GatedLayer | None"
    mask: np.ndarray | None


@dataclass(frozen=True)
class Ngram:
    history_length: int
    dim: int
    positional: bool
    units: int

    @property
    def nearest(self) -> int:
        return min(NEAREST, self.history_length) if self.units else 0

    def shapes(self, words: int) -> dict[str, tuple[int, int]]:
        shapes = {"input": (words, self.dim)}
        if self.positional:
            shapes["positions"] = self.history_length, self.dim
        if self.units:
            shapes["expand"] = 2 * self.units, (1 + self.nearest) * self.dim
            shapes["project"] = self.units, self.dim
        return shapes

    def initial_matrices(self, words: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        matrices = {}
        for name, (rows, columns) in self.shapes(words).items():
            matrices[name] = matrix = random.standard_normal((rows, columns), np.float32)
            if name == "positions":  # a word starts by counting less the further back it is
                matrix[:] = np.arange(1, rows + 1)[:, None] ** -0.5 / GAIN
            else:
                matrix *= {"input": INITIAL_SCALE, "expand": columns**-0.5, "project": rows**-0.5}[
                    name
                ]
        return matrices

    def forward(
        self, matrices: Matrices, histories: np.ndarray, dropout: Dropout | None = None
    ) -> ForwardPass:
        inputs, dim = matrices["input"], self.dim
        features = new_zeros((len(histories), (1 + self.nearest) * dim), inputs)
        gather_histories(inputs, self._weights(matrices), histories, features)
        mask = dropout(features) if dropout else None
        if mask is not None:
            features *= mask
        hidden, layer = features, None
        if self.units:
            features[:, dim - 1] = 1  # a constant column gives the next layer a bias
            layer = GatedLayer.of(matrices["expand"], matrices["project"], features)
            hidden = layer.outputs()
            hidden += features[:, :dim]
        if self.positional:
            hidden[:, -1] = 1
        return ForwardPass(hidden, histories, layer, mask)

    def backward(
        self, matrices: Matrices, forward_pass: ForwardPass, errors: np.ndarray
    ) -> list[Gradient]:
        """The gradients behind those of the hidden rows, which it overwrites."""
        gradients, inputs = [], matrices["input"]
        if self.positional:
            errors[:, -1] = 0
        if forward_pass.layer:
            direct = errors
            errors, expand, project = forward_pass.layer.backward(direct)
            errors[:, : self.dim] += direct
            errors[:, self.dim - 1] = 0
            gradients += [Gradient("expand", expand), Gradient("project", project)]
        if forward_pass.mask is not None:
            errors *= forward_pass.mask
        weights = self._weights(matrices)
        rows, changes, weight_changes = scatter_histories(
            inputs, weights, forward_pass.histories, errors
        )
        gradients.append(Gradient("input", changes, rows))
        return gradients + [Gradient("positions", weight_changes * GAIN)] * self.positional

    def _weights(self, matrices: Matrices) -> np.ndarray:
        if self.positional:
            return matrices["positions"] * GAIN
        return new_zeros((self.history_length, self.dim), matrices["input"]) + 1  # type: ignore[no-any-return]


class GatedLayer(NamedTuple):
    """(x A ⊙ x B) C where x A > 0, for one batch. `expand` is Aᵀ above Bᵀ, and `project` is C."""

    expand: np.ndarray
    project: np.ndarray
    inputs: np.ndarray
    # These have a column for each example, so that each half of the layer is contiguous.
    gates: np.ndarray
    values: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, expand: np.ndarray, project: np.ndarray, inputs: np.ndarray) -> Self:
        gates, values = (expand @ inputs.T).reshape(2, len(project), -1)
        is_open = gates > 0
        gates *= is_open
        values *= is_open
        return cls(expand, project, inputs, gates, values, gates * values)

    def outputs(self) -> np.ndarray:
        return self.units.T @ self.project  # type: ignore[no-any-return]

    def backward(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gradients of the inputs, of `expand` and of `project`."""
        inner = namespace(errors).stack([self.values, self.gates])
        inner *= self.project @ errors.T
        inner = inner.reshape(len(self.expand), -1)
        return inner.T @ self.expand, inner @ self.inputs, self.units @ errors


# On a GPU, the next two are a few operations on whole batches. On the processor those would pass
# over the batch many times, so kernels do the same there.


def gather_histories(inputs: Any, weights: Any, histories: np.ndarray, features: Any) -> None:
    """Fills each row of features: the weighted sum, then as many single words as fit."""
    if isinstance(inputs, np.ndarray):
        _gather(inputs, weights, histories, features)
        return
    rows, parts = _rows(inputs, histories), features.reshape(len(histories), -1, inputs.shape[1])
    parts[:, 0] = (rows * weights).sum(axis=1)
    parts[:, 1:] = rows[:, : parts.shape[1] - 1] * GAIN


def scatter_histories(
    inputs: Any, weights: Any, histories: np.ndarray, errors: Any
) -> tuple[np.ndarray, Any, Any]:
    """From the features' gradients: the distinct rows, their gradients, and the weights'."""
    dim = inputs.shape[1]
    if isinstance(inputs, np.ndarray):
        rows, slots = np.empty(histories.size, np.intp), np.zeros(len(inputs), np.int32)
        changes = np.empty((min(len(rows), len(inputs)), dim), inputs.dtype)
        weight_changes = np.zeros_like(weights)
        count = _scatter(inputs, weights, histories, errors, slots, rows, changes, weight_changes)
        return rows[:count], changes[:count], weight_changes
    parts = errors.reshape(len(histories), -1, dim)
    each = parts[:, :1] * weights
    each[:, : parts.shape[1] - 1] += parts[:, 1:] * GAIN
    rows = np.unique(histories[histories >= 0])
    changes = new_zeros((len(rows), dim), inputs)
    listed = np.where(histories >= 0, rows.searchsorted(histories), -1)
    add_rows(changes, listed.ravel(), each.reshape(-1, dim))
    return rows, changes, (parts[:, :1] * _rows(inputs, histories)).sum(axis=0)


def _rows(inputs: Any, histories: np.ndarray) -> Any:
    return inputs[histories] * array_like(histories[:, :, None] >= 0, inputs)


@kernel
def _gather(
    inputs: np.ndarray,
    weights: np.ndarray,
    histories: np.ndarray,
    features: np.ndarray,
) -> None:
    dim, width = inputs.shape[1], features.shape[1]
    for example in range(len(histories)):
        for position in range(histories.shape[1]):
            word = histories[example, position]
            if word < 0:
                break
            row, total, own = word * dim, example * width, example * width + (1 + position) * dim
            for at in range(dim):
                weighted = peek(inputs, row + at) * peek(weights, position * dim + at)
                poke(features, total + at, peek(features, total + at) + weighted)
            for at in range(dim if own < total + width else 0):
                poke(features, own + at, peek(inputs, row + at) * np.float32(GAIN))


@kernel
def _scatter(
    inputs: np.ndarray,
    weights: np.ndarray,
    histories: np.ndarray,
    errors: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    changes: np.ndarray,
    weight_changes: np.ndarray,
) -> int:
    """Returns the number of distinct rows. `slots` remembers where each is listed."""
    dim, width, count = inputs.shape[1], errors.shape[1], 0
    for example in range(len(histories)):
        for position in range(histories.shape[1]):
            word = histories[example, position]
            if word < 0:
                break
            if not slots[word]:
                for at in range(dim):
                    poke(changes, count * dim + at, 0)
                rows[count] = word
                count += 1
                slots[word] = count
            row, change, weight = word * dim, (slots[word] - 1) * dim, position * dim
            total, own = example * width, example * width + (1 + position) * dim
            for at in range(dim):
                weighted = peek(errors, total + at) * peek(weights, weight + at)
                poke(changes, change + at, peek(changes, change + at) + weighted)
            for at in range(dim):
                update = peek(errors, total + at) * peek(inputs, row + at)
                poke(weight_changes, weight + at, peek(weight_changes, weight + at) + update)
            for at in range(dim if own < total + width else 0):
                single = peek(errors, own + at) * np.float32(GAIN)
                poke(changes, change + at, peek(changes, change + at) + single)
    return count
