"""What a loss provides, for predictions and inside kernels."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from wordvane.jit.compile import implements, inline
from wordvane.jit.memory import peek
from wordvane.network.kernels.rows import MatrixView
from wordvane.network.kernels.workspace import OUTPUTS, Workspace, tiles_for

AHEAD = 8  # examples between the prefetch of a row and its use


class Loss(Protocol):
    name: str
    """Also the name of its output matrix."""

    def log_probabilities(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """log P(word | hidden row) for every word: one normalised row for each hidden row."""

    def untrained_loss(self, frequencies: np.ndarray) -> float:
        """The mean loss with outputs of zero, for targets with these relative frequencies."""


class SparseLoss(Loss, Protocol):
    """A loss that touches few output rows, and so learns in the kernel of `kernels/step.py`."""

    group: int
    """How many examples of one hidden row each make the quickest step; at most `STREAMS`."""

    def for_kernel(self, outputs: MatrixView, examples: int) -> Any:
        """A NamedTuple that implements the four functions below, for so many examples."""


def begin(loss: Any, examples: int, seed: int) -> None:
    """Starts a run of examples."""
    raise NotImplementedError("only kernels call this")


def list_decisions(loss: Any, work: Workspace, tile: int, index: int, target: int) -> int:
    """Lists an example's decisions in whole tiles from `tile` on, and counts them."""
    raise NotImplementedError("only kernels call this")


def shared_decisions(loss: Any) -> int:
    """The lists of a group of `STREAMS` examples all start with this many of the same rows."""
    raise NotImplementedError("only kernels call this")


def prefetch_ahead(loss: Any, targets: np.ndarray, index: int, half: int) -> None:
    """Prefetches one half, 0 or 1, of what an example somewhat after `index` will need."""
    raise NotImplementedError("only kernels call this")


@inline
def target_ahead(targets: np.ndarray, index: int) -> int:
    return peek(targets, min(index + AHEAD, len(targets) - 1))  # type: ignore[no-any-return]


class BothLosses(NamedTuple):
    """Two losses on the same hidden rows. Only the first may share decisions."""

    first: Any
    second: Any


@implements(begin, BothLosses)
def _begin(loss: BothLosses, examples: int, seed: int) -> None:
    begin(loss.first, examples, seed)
    begin(loss.second, examples, seed)


@implements(list_decisions, BothLosses)
def _list_decisions(loss: BothLosses, work: Workspace, tile: int, index: int, target: int) -> int:
    tiles: int = tiles_for(list_decisions(loss.first, work, tile, index, target))
    return tiles * OUTPUTS + list_decisions(loss.second, work, tile + tiles, index, target)


@implements(shared_decisions, BothLosses)
def _shared_decisions(loss: BothLosses) -> int:
    return shared_decisions(loss.first)


@implements(prefetch_ahead, BothLosses)
def _prefetch_ahead(loss: BothLosses, targets: np.ndarray, index: int, half: int) -> None:
    prefetch_ahead(loss.first, targets, index, half)
    prefetch_ahead(loss.second, targets, index, half)


def log_normalized(scores: np.ndarray) -> np.ndarray:
    """Shifts each row of scores, in place, so that their exponentials sum to 1."""
    scores -= scores.max(axis=-1, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=-1, keepdims=True))
    return scores
