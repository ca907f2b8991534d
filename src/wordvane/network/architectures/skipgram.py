"""Skip-gram: a word's row predicts each word around it.

Windows are symmetric, so the kernel lets every context word predict the centre instead. The
pairs are the same in expectation, and a whole window then shares its output rows.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import implements
from wordvane.jit.lanes import load, store
from wordvane.jit.memory import peek, poke
from wordvane.network.architectures.base import Matrices, gather, scatter, sink_of, unfrozen
from wordvane.network.rows import Rows, add_rows, row_address
from wordvane.network.tile import MAX_HIDDEN, Workspace, hidden_address
from wordvane.network.windows import Examples, Windows, context_token, span


class SkipGram:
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


@implements(gather, EachRow)
def _gather(architecture: EachRow, examples: Examples, index: int, work: Workspace) -> int:
    center, first, size = span(examples, index)
    for at in range(size):
        word = peek(examples.words, context_token(center, first, at))
        row = row_address(architecture.inputs, word)
        poke(work.sinks, at, sink_of(row, word, architecture.frozen, work))
        # A copy, because a word that is repeated must not see its own change.
        store(hidden_address(work, at), work.row_bytes, load(row, work.row_bytes))
    return size


@implements(scatter, EachRow)
def _scatter(architecture: EachRow, examples: Examples, index: int, work: Workspace) -> None:
    """The sinks were the input rows themselves."""
