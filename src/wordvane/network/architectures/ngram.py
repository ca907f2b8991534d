"""The neural n-gram: the words before one predict it.

A history is a row of words, the nearest first, padded with -1. The textbook form's hidden row is
the sum of their rows. With the matrix `positions`, each row is first multiplied by a vector for
its place. With `expand` and `project`, a gated layer reads that sum beside the rows of the nearest
words, and adds its answer to the sum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wordvane.network.architectures.base import Matrices
from wordvane.network.architectures.histories import GAIN, gather_histories, scatter_histories
from wordvane.network.arrays import zeros_beside
from wordvane.network.gated import GatedPass

NEAREST = 3  # words that the layer sees one by one
SPREAD = 0.04

Dropout = Callable[[np.ndarray], np.ndarray]
"""Gives a mask in the shape of an array."""


class Gradient(NamedTuple):
    """The direction in which a matrix makes a batch likelier."""

    matrix: str
    values: np.ndarray
    rows: np.ndarray | None = None
    """The distinct rows that the values are for, if not for all."""


class Pass(NamedTuple):
    """A batch's hidden rows, and what `backward` must remember of their making."""

    hidden: np.ndarray
    histories: np.ndarray
    layer: GatedPass | None
    mask: np.ndarray | None


@dataclass(frozen=True)
class Ngram:
    reach: int
    dim: int
    positional: bool
    units: int

    @property
    def nearest(self) -> int:
        return min(NEAREST, self.reach) if self.units else 0

    def shapes(self, words: int) -> dict[str, tuple[int, int]]:
        shapes = {"input": (words, self.dim)}
        if self.positional:
            shapes["positions"] = self.reach, self.dim
        if self.units:
            shapes["expand"] = 2 * self.units, (1 + self.nearest) * self.dim
            shapes["project"] = self.units, self.dim
        return shapes

    def fresh_matrices(self, words: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        matrices = {}
        for name, (rows, columns) in self.shapes(words).items():
            matrices[name] = matrix = random.standard_normal((rows, columns), np.float32)
            if name == "positions":  # a word starts by counting less the further back it is
                matrix[:] = np.arange(1, rows + 1)[:, None] ** -0.5 / GAIN
            else:
                matrix *= {"input": SPREAD, "expand": columns**-0.5, "project": rows**-0.5}[name]
        return matrices

    def forward(
        self, matrices: Matrices, histories: np.ndarray, dropout: Dropout | None = None
    ) -> Pass:
        inputs, dim = matrices["input"], self.dim
        features = zeros_beside((len(histories), (1 + self.nearest) * dim), inputs)
        gather_histories(inputs, self._weights(matrices), histories, features)
        mask = dropout(features) if dropout else None
        if mask is not None:
            features *= mask
        hidden, layer = features, None
        if self.units:
            features[:, dim - 1] = 1  # a constant column gives the next layer a bias
            layer = GatedPass.of(matrices["expand"], matrices["project"], features)
            hidden = layer.outputs()
            hidden += features[:, :dim]
        if self.positional:
            hidden[:, -1] = 1
        return Pass(hidden, histories, layer, mask)

    def backward(self, matrices: Matrices, made: Pass, errors: np.ndarray) -> list[Gradient]:
        """The gradients behind those of the hidden rows, which it overwrites."""
        gradients, inputs = [], matrices["input"]
        if self.positional:
            errors[:, -1] = 0
        if made.layer:
            direct = errors
            errors, expand, project = made.layer.backward(direct)
            errors[:, : self.dim] += direct
            errors[:, self.dim - 1] = 0
            gradients += [Gradient("expand", expand), Gradient("project", project)]
        if made.mask is not None:
            errors *= made.mask
        weights = self._weights(matrices)
        rows, changes, moves = scatter_histories(inputs, weights, made.histories, errors)
        gradients.append(Gradient("input", changes, rows))
        return gradients + [Gradient("positions", moves * GAIN)] * self.positional

    def _weights(self, matrices: Matrices) -> np.ndarray:
        if self.positional:
            return matrices["positions"] * GAIN
        return zeros_beside((self.reach, self.dim), matrices["input"]) + 1  # type: ignore[no-any-return]
