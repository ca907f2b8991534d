"""What an architecture provides, for arrays of examples and inside kernels."""

from typing import Any, Protocol

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.memory import address_of, peek
from wordvane.network.kernels.rows import MatrixView, prefetch_row
from wordvane.network.kernels.step import Step
from wordvane.network.kernels.workspace import Workspace
from wordvane.network.parameters import Parameters
from wordvane.network.windows import Examples, Windows, span


class Architecture(Protocol):
    @property
    def max_context(self) -> int:
        """The most context words that one example may have."""

    def forward(self, parameters: Parameters, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """A hidden row for each example, and the words that it predicts, padded with -1."""

    def backward(self, parameters: Parameters, windows: Windows, errors: np.ndarray) -> None:
        """Adds each hidden row's gradient, already scaled by the rate, to what made the row."""

    def for_kernel(
        self, views: dict[str, MatrixView], frozen: np.ndarray | None, group: int, run_length: int
    ) -> tuple[Any, int]:
        """A NamedTuple that implements `learn`, and the examples in one of its steps.

        `group` is the loss's, and `run_length` the text's.
        """


def learn(architecture: Any, loss: Any, examples: Examples, work: Workspace, step: Step) -> None:
    """Makes the step's hidden rows, has the loss score them, and passes their gradients back."""
    raise NotImplementedError("only kernels call this")


@inline
def prefetch_entering(inputs: MatrixView, examples: Examples, index: int) -> None:
    """Prefetches the word that enters the window of an example."""
    center = span(examples, min(index, len(examples.spans) - 1))[0]
    prefetch_row(inputs, peek(examples.words, center + examples.window))


@inline
def sink_of(address: int, word: int, frozen: np.ndarray | None, work: Workspace) -> int:
    """Where the gradient of the input row at `address` goes."""
    if frozen is None:
        return address
    return address_of(work.discarded) if peek(frozen, word) else address


def unfrozen(words: np.ndarray, frozen: np.ndarray | None) -> np.ndarray:
    """The words as one list, with -1 for those that must not change."""
    return (words if frozen is None else np.where(frozen[words], -1, words)).ravel()
