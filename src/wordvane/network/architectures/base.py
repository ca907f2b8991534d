"""What an architecture provides, for arrays of examples and inside kernels."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.memory import address_of, peek
from wordvane.network.rows import Rows
from wordvane.network.tile import Workspace
from wordvane.network.windows import Examples, Windows

Matrices = Mapping[str, np.ndarray]


class Architecture(Protocol):
    @property
    def widest(self) -> int:
        """The most context words that one example may have."""

    def forward(self, matrices: Matrices, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """A hidden row for each example, and the words that it predicts, padded with -1."""

    def backward(
        self, matrices: Matrices, windows: Windows, errors: np.ndarray, frozen: np.ndarray | None
    ) -> None:
        """Adds each hidden row's gradient, already scaled by the rate, to what made the row."""

    def for_kernel(self, rows: Mapping[str, Rows], frozen: np.ndarray | None) -> Any:
        """A NamedTuple with a field `inputs`, which implements `gather` and `scatter`."""


def gather(architecture: Any, examples: Examples, index: int, work: Workspace) -> int:
    """Fills the workspace's hidden rows and their sinks for one example, and counts them."""
    raise NotImplementedError("only kernels call this")


def scatter(architecture: Any, examples: Examples, index: int, work: Workspace) -> None:
    """Passes on whatever gradient the sinks have collected."""
    raise NotImplementedError("only kernels call this")


@inline
def sink_of(address: int, word: int, frozen: np.ndarray | None, work: Workspace) -> int:
    """Where the gradient of the input row at `address` goes."""
    if frozen is None:
        return address
    return address_of(work.discarded) if peek(frozen, word) else address


def unfrozen(words: np.ndarray, frozen: np.ndarray | None) -> np.ndarray:
    """The words as one list, with -1 for those that must not change."""
    return (words if frozen is None else np.where(frozen[words], -1, words)).ravel()
