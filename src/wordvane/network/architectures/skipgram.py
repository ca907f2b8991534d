"""Skip-gram: a word's row predicts each word around it.

Windows are symmetric, so the kernel lets every context word predict the centre instead. The
pairs are the same in expectation, and a whole window then shares its output rows.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import implements
from wordvane.jit.memory import peek, poke
from wordvane.network.architectures.base import (
    Matrices,
    learn,
    prefetch_entering,
    sink_of,
    unfrozen,
)
from wordvane.network.arrays import add_rows
from wordvane.network.kernels.rows import Rows, row_address
from wordvane.network.kernels.step import Step, learn_one_target
from wordvane.network.kernels.workspace import MAX_HIDDEN, Workspace
from wordvane.network.windows import Examples, Windows, context_token, span


class SkipGram:
    grouped = False
    widest = MAX_HIDDEN

    def forward(self, matrices: Matrices, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        return matrices["input"][windows.centers], windows.contexts

    def backward(
        self, matrices: Matrices, windows: Windows, errors: np.ndarray, frozen: np.ndarray | None
    ) -> None:
        add_rows(matrices["input"], unfrozen(windows.centers, frozen), errors)

    def for_kernel(self, rows: Mapping[str, Rows], frozen: np.ndarray | None) -> "EachRow":
        return EachRow(rows["input"], frozen)


class EachRow(NamedTuple):
    inputs: Rows
    frozen: np.ndarray | None


@implements(learn, EachRow)
def _learn(
    architecture: EachRow, loss: Any, examples: Examples, work: Workspace, step: Step
) -> None:
    prefetch_entering(architecture.inputs, examples, step.start)
    center, first, size = span(examples, step.start)
    for at in range(size):
        word = peek(examples.words, context_token(center, first, at))
        row = row_address(architecture.inputs, word)
        poke(work.origins, at, row)
        poke(work.sinks, at, sink_of(row, word, architecture.frozen, work))
    learn_one_target(loss, work, size, step)
