"""A sparse loss, driven over a batch of hidden rows that array code has made."""

from typing import Any

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.lanes import load, store
from wordvane.jit.memory import address_of, poke
from wordvane.network.losses.base import SparseLoss, begin
from wordvane.network.rows import Rows, padded_copy, padded_zeros
from wordvane.network.steps import Step, learn_group
from wordvane.network.workspace import Workspace, hidden_address

MEASURE_EVERY = 8


def learn_in_tiles(
    loss: SparseLoss,
    outputs: np.ndarray,
    hidden: np.ndarray,
    targets: np.ndarray,
    rate: float,
    seed: int,
) -> tuple[np.ndarray, float]:
    """Moves `outputs`, whose rows are padded in memory, one example after another.

    Returns the gradient of each hidden row, and an estimate of the summed loss.
    """
    count, dim = hidden.shape
    work, errors = Workspace.create(dim, grouped=True), padded_zeros(count, dim)
    padded = np.lib.stride_tricks.as_strided(outputs, (len(outputs), errors.shape[1]))
    driven = loss.for_kernel(Rows.of(padded), count)
    _learn_rows(driven, work, padded_copy(hidden), targets, errors, rate, seed)
    return errors[:, :dim] / np.float32(rate), work.tally[0] * count / work.tally[1]


@kernel
def _learn_rows(
    loss: Any,
    work: Workspace,
    hidden: np.ndarray,
    targets: np.ndarray,
    errors: np.ndarray,
    rate: float,
    seed: int,
) -> None:
    begin(loss, len(targets), seed)
    for index in range(len(targets)):
        offset, measured = index * hidden.strides[0], index % MEASURE_EVERY == 0
        row = load(address_of(hidden) + offset, work.row_bytes)
        store(hidden_address(work, 0), work.row_bytes, row)
        poke(work.sinks, 0, address_of(errors) + offset)
        learn_group(loss, work, Step(index, index + 1, targets, np.float32(rate), measured))  # type: ignore[arg-type]
