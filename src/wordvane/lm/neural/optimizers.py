"""How a batch's gradients update the matrices."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke
from wordvane.lm.neural.ngram import Gradient, Matrices
from wordvane.network.arrays import add_rows

BETA_1, BETA_2, WEIGHT_DECAY = 0.9, 0.99, 0.4
WARMUP_STEPS = 50
ROW_RATE, ROW_BETA, ROW_WEIGHT_DECAY = 3.0, 0.999, 0.03
FIRST_SCALE = 0.1
# The unit cancels. It keeps the moments far below what the loop takes for divergence.
UNIT = 1e-4
# A unit that never opens would decay into subnormal numbers, which are slow.
LEAST_MEAN, LEAST_SQUARE, LEAST_TOTAL = 1e-25, 1e-20, 1e-12


class Sgd:
    """Stochastic gradient ascent, in which a batch's changes add up."""

    def __init__(self, matrices: Matrices) -> None:
        self._matrices = matrices

    def apply(self, gradients: Iterable[Gradient], rate: float, step: int) -> None:
        for name, values, rows in gradients:
            assert rows is not None  # the textbook form has no dense matrix
            add_rows(self._matrices[name], rows, values * rate)


class AdaptiveOptimizer:
    """AdamW for dense matrices. A word's row has one scale, which changes only when it is used.

    That scale starts small and forgets slowly, so a rare word takes long steps, as in Adagrad.
    """

    def __init__(self, matrices: Matrices) -> None:
        """`matrices` includes those of `initial_state`."""
        self._matrices = matrices

    @staticmethod
    def initial_state(matrices: Matrices) -> dict[str, np.ndarray]:
        state = {"input scales": np.full(len(matrices["input"]), FIRST_SCALE, np.float32)}
        for name in matrices.keys() & {"positions", "expand", "project"}:
            state[f"{name} moments"] = np.zeros((2, matrices[name].size), np.float32)
        return state

    def apply(self, gradients: Iterable[Gradient], rate: float, step: int) -> None:
        """`step` counts the batches before this one."""
        unbiased = (1 - BETA_2 ** (step + 1)) ** 0.5 / (1 - BETA_1 ** (step + 1))
        unbiased *= min(1, (step + 1) / WARMUP_STEPS)
        for name, values, rows in gradients:
            matrix = self._matrices[name]
            if rows is None:
                moments = self._matrices[f"{name} moments"]
                adam = _adam if isinstance(matrix, np.ndarray) else _adam_on_device
                adam(
                    matrix, values, moments[0], moments[1], rate * unbiased, 1 - rate * WEIGHT_DECAY
                )
            else:
                scales = self._matrices[f"{name} scales"]
                update = _scale_rows if isinstance(matrix, np.ndarray) else _scale_rows_on_device
                update(matrix, values, rows, scales, rate * ROW_RATE, 1 - rate * ROW_WEIGHT_DECAY)


def _adam_on_device(
    matrix: Any, values: Any, means: Any, squares: Any, rate: float, kept: float
) -> None:
    values = values.reshape(-1) * UNIT
    means[:] = BETA_1 * means + (1 - BETA_1) * values + LEAST_MEAN
    squares[:] = BETA_2 * squares + (1 - BETA_2) * values**2 + LEAST_SQUARE
    matrix[:] = matrix * kept + (rate * means / squares**0.5).reshape(matrix.shape)


def _scale_rows_on_device(
    matrix: Any, values: Any, rows: np.ndarray, scales: Any, rate: float, kept: float
) -> None:
    squares = ((values**2).sum(axis=1) + LEAST_TOTAL) / matrix.shape[1]
    scales[rows] = scale = (ROW_BETA * scales[rows] ** 2 + (1 - ROW_BETA) * squares) ** 0.5
    matrix[rows] = matrix[rows] * kept + values * (rate / scale)[:, None]


# The same two in one pass each, which is what makes them quick on the processor.


@kernel
def _adam(
    matrix: np.ndarray,
    values: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rate: float,
    kept: float,
) -> None:
    float32 = np.float32
    for at in range(matrix.size):
        value = peek(values, at) * float32(UNIT)
        mean = float32(BETA_1) * peek(means, at) + float32(1 - BETA_1) * value
        square = float32(BETA_2) * peek(squares, at) + float32(1 - BETA_2) * value * value
        mean, square = mean + float32(LEAST_MEAN), square + float32(LEAST_SQUARE)
        poke(means, at, mean)
        poke(squares, at, square)
        poke(matrix, at, peek(matrix, at) * float32(kept) + float32(rate) * mean / np.sqrt(square))


@kernel
def _scale_rows(
    matrix: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    scales: np.ndarray,
    rate: float,
    kept: float,
) -> None:
    dim, width = matrix.shape[1], values.shape[1]
    for index, row in enumerate(rows):
        total = np.float32(LEAST_TOTAL)
        for at in range(index * width, index * width + dim):
            total += peek(values, at) * peek(values, at)
        scale = np.sqrt(ROW_BETA * scales[row] ** 2 + (1 - ROW_BETA) * total / dim)
        scales[row], step = scale, np.float32(rate / scale)
        for at in range(dim):
            old = peek(matrix, row * dim + at) * np.float32(kept)
            poke(matrix, row * dim + at, old + step * peek(values, index * width + at))
