"""The learning-rate schedule, and how far a run has got."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np


class Epoch(NamedTuple):
    """One line of a model's history. A loss is the mean for one prediction, in nats."""

    epoch: int
    loss: float
    validation_loss: float | None = None


@dataclass(frozen=True)
class Schedule:
    """The rate falls linearly over the whole run."""

    epochs: int
    learning_rate: float
    final_learning_rate: float
    patience: int | None = None
    """Stop after this many epochs without a better validation loss."""

    def rates(self, epoch: int, steps: range, steps_per_epoch: int) -> np.ndarray:
        done = (epoch + np.arange(steps.start, steps.stop) / steps_per_epoch) / self.epochs
        fall = self.learning_rate - self.final_learning_rate
        return (self.learning_rate - fall * done).astype(np.float32)


@dataclass
class TrainingProgress:
    """All that a run must remember besides its matrices."""

    history: list[Epoch] = field(default_factory=list)
    step: int = 0
    loss_sum: float = 0.0
    measured: float = 0.0
    stopped: bool = False

    @property
    def loss(self) -> float:
        """The mean so far in this epoch."""
        return self.loss_sum / max(self.measured, 1)

    def advance(self, tallies: np.ndarray) -> None:
        """Adds step after step, so that the sum does not depend on how they were grouped."""
        running = np.vstack([[self.loss_sum, self.measured], tallies]).cumsum(axis=0)
        self.loss_sum, self.measured = running[-1].tolist()
        self.step += len(tallies)

    def close_epoch(self, validation_loss: float | None) -> Epoch:
        self.history.append(Epoch(len(self.history) + 1, self.loss, validation_loss))
        self.step, self.loss_sum, self.measured = 0, 0.0, 0.0
        return self.history[-1]

    def epochs_since_best(self) -> int:
        losses = [epoch.validation_loss or 0.0 for epoch in self.history]
        return len(losses) - 1 - losses.index(min(losses))

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return replace(cls(**values), history=[Epoch(*epoch) for epoch in values["history"]])
