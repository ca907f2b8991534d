"""What a loss provides, for predictions and inside kernels."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from wordvane.jit.compile import implements
from wordvane.network.rows import Rows
from wordvane.network.tile import Step, Workspace

AHEAD = 4  # examples between the prefetch of a row and its use


class Loss(Protocol):
    name: str
    """Also the name of its output matrix."""

    def log_probabilities(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """log P(word | hidden row) for every word: one normalised row for each hidden row."""

    def untrained_loss(self, shares: np.ndarray) -> float:
        """The mean loss with outputs of zero, for targets with these shares."""


class SparseLoss(Loss, Protocol):
    """A loss that touches few output rows, and so learns in tiles."""

    def for_kernel(self, outputs: Rows, examples: int) -> Any:
        """A NamedTuple that implements `begin`, `look_ahead` and `learn` for so many examples."""


def begin(loss: Any, examples: int, seed: int) -> None:
    """Starts a run of examples."""
    raise NotImplementedError("only kernels call this")


def look_ahead(loss: Any, index: int, target: int) -> None:
    """Prepares an example. It is called for each in order, at most `AHEAD` before `learn`."""
    raise NotImplementedError("only kernels call this")


def learn(loss: Any, work: Workspace, count: int, step: Step) -> None:
    """Moves the outputs toward the target, and adds each hidden row's gradient to its sink."""
    raise NotImplementedError("only kernels call this")


class Both(NamedTuple):
    """Two losses on the same hidden rows."""

    first: Any
    second: Any


@implements(begin, Both)
def _begin(loss: Both, examples: int, seed: int) -> None:
    begin(loss.first, examples, seed)
    begin(loss.second, examples, seed)


@implements(look_ahead, Both)
def _look_ahead(loss: Both, index: int, target: int) -> None:
    look_ahead(loss.first, index, target)
    look_ahead(loss.second, index, target)


@implements(learn, Both)
def _learn(loss: Both, work: Workspace, count: int, step: Step) -> None:
    learn(loss.first, work, count, step)
    learn(loss.second, work, count, step)


def log_normalized(scores: np.ndarray) -> np.ndarray:
    """Shifts each row of scores, in place, so that their exponentials sum to 1."""
    scores -= scores.max(axis=-1, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=-1, keepdims=True))
    return scores
