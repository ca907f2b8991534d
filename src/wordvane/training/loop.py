"""The training loop: schedule, history, early stopping, checkpoints and progress."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.progress import progress_bar, showing_progress
from wordvane.training.checkpoint import Checkpoint, Matrices
from wordvane.training.schedule import Epoch, Schedule, TrainingProgress

SPAN_SECONDS = 0.2  # how long Ctrl-C and the progress bar may have to wait
ENOUGH_MEASURED = 500
LARGEST_WEIGHT = 1000
EPOCHS_LOGGED = 20

log = logging.getLogger(__name__)
Report = Callable[[float, float], None]


class Stepper(Protocol):
    """A back end: it turns steps of an epoch into changes of the matrices."""

    steps: int
    """The steps in one epoch."""
    step_multiple: int
    """`run` is given whole multiples of this many steps, short of an epoch's end."""

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        """Takes some steps; returns for each its summed loss and the predictions measured."""


@runtime_checkable
class KeepsCopies(Protocol):
    """A stepper that trains copies of the matrices, which are costly to fetch."""

    def collect(self) -> None:
        """Brings the matrices up to date with everything learned."""


@dataclass
class Loop:
    matrices: Matrices
    schedule: Schedule
    words: int
    """In one epoch, for the speed."""
    loss_limit: float
    checkpoint: Checkpoint | None = None
    validate: Callable[[], float] | None = None
    after_epoch: Callable[[list[Epoch]], object] | None = None
    show_progress: bool | None = None

    def __post_init__(self) -> None:
        self._best: Matrices = {}
        self._progress = TrainingProgress()
        if self.checkpoint:
            self._progress = self.checkpoint.resume(self.matrices, self._best)

    def run(self, stepper: Stepper) -> list[Epoch]:
        """Trains to the end, and returns the history."""
        progress, checkpoint, epochs = self._progress, self.checkpoint, self.schedule.epochs
        began, start, multiples = time.monotonic(), self._epochs_done(stepper), 1
        with (
            checkpoint.holding_signals() if checkpoint else contextlib.nullcontext(),
            _epoch_bar(self.show_progress, epochs, self.words, start) as report,
        ):
            while not progress.stopped:
                multiples = self._run_span(stepper, multiples)
                report(self._epochs_done(stepper), progress.loss)
                if progress.step == stepper.steps:
                    self._close_epoch(stepper)
                if checkpoint and (checkpoint.is_due or progress.stopped):
                    _collect(stepper)
                    checkpoint.save(progress, self.matrices, self._best)
        seconds = _seconds_since(began)
        speed = (self._epochs_done(stepper) - start) * self.words / seconds
        log.info(
            f"Trained in {seconds:.1f} s, at {speed / 1e6:.2f} million words a second.",
            extra={"words_per_second": speed},
        )
        for name, kept in self._best.items():
            self.matrices[name][:] = kept
        return progress.history

    def _epochs_done(self, stepper: Stepper) -> float:
        return len(self._progress.history) + self._progress.step / stepper.steps

    def _run_span(self, stepper: Stepper, multiples: int) -> int:
        """Runs so many times `step_multiple` steps; says how many would take `SPAN_SECONDS`."""
        progress, began = self._progress, time.monotonic()
        epoch, wanted = len(progress.history), multiples * stepper.step_multiple
        steps = range(progress.step, min(progress.step + wanted, stepper.steps))
        rates = self.schedule.rates(epoch, steps, stepper.steps)
        progress.advance(stepper.run(epoch, steps, rates))
        is_too_high = progress.measured >= ENOUGH_MEASURED and progress.loss > self.loss_limit
        if is_too_high or not math.isfinite(progress.loss):
            raise self._diverged(f"the loss is {progress.loss:.3g}")
        fitting = len(steps) / stepper.step_multiple * SPAN_SECONDS / _seconds_since(began)
        return max(1, min(int(fitting), 8 * multiples, stepper.steps))

    def _close_epoch(self, stepper: Stepper) -> None:
        progress, epochs, patience = self._progress, self.schedule.epochs, self.schedule.patience
        if self.validate or self.after_epoch or len(progress.history) + 1 == epochs:
            _collect(stepper)
        epoch = progress.close_epoch(self.validate() if self.validate else None)
        progress.stopped = epoch.epoch == epochs
        if epoch.epoch % -(-epochs // EPOCHS_LOGGED) == 0:
            held_out = f", held out {epoch.validation_loss:.4f}" if self.validate else ""
            log.info(f"Epoch {epoch.epoch} of {epochs}: loss {epoch.loss:.4f}{held_out}")
        if patience and not progress.epochs_since_best():
            self._best.clear()  # first, since there may be room for only one copy
            self._best.update({name: matrix.copy() for name, matrix in self.matrices.items()})
        if patience and progress.epochs_since_best() >= patience:
            log.info(f"Stopping early; epoch {epoch.epoch - patience} was the best.")
            progress.stopped = True
        if self.after_epoch or progress.stopped:
            self._check_weights()
        if self.after_epoch:
            answer = self.after_epoch(list(progress.history))
            progress.stopped |= isinstance(answer, str) and answer == "stop"

    def _check_weights(self) -> None:
        for matrix in self.matrices.values():
            largest = np.maximum(matrix.max(initial=0), -matrix.min(initial=0))
            if not largest < LARGEST_WEIGHT:
                raise self._diverged(f"a weight has reached {largest:.3g}")

    def _diverged(self, symptom: str) -> WordvaneError:
        rate = self.schedule.learning_rate
        return WordvaneError(
            f"training diverged ({symptom}); lower learning_rate, which is {rate:g}"
        )


def _seconds_since(moment: float) -> float:
    return max(time.monotonic() - moment, 1e-6)


def _collect(stepper: Stepper) -> None:
    if isinstance(stepper, KeepsCopies):
        stepper.collect()


@contextlib.contextmanager
def _epoch_bar(shown: bool | None, epochs: int, words: int, done: float) -> Iterator[Report]:
    """Gives a function to call with the epochs done, fractions included, and the loss."""
    began = time.monotonic()
    with showing_progress(shown), progress_bar(epochs, done) as bar:

        def report(epochs_done: float, loss: float) -> None:
            speed = (epochs_done - done) * words / _seconds_since(began)
            details = f"{speed / 1e6:.2f} M words/s  loss {loss:.3f}"
            bar.update(completed=epochs_done, description=details)

        yield report
