"""The one training loop: schedule, history, early stopping, checkpoints and progress."""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.run import RunOptions
from wordvane.storage.container import require_uncompressed
from wordvane.storage.files import check_writable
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


def check_before_reading(options: RunOptions, patience: int | None) -> None:
    """Refuses at once what a `Loop` would only run into after the work is done."""
    if patience and options.validation is None:
        raise WordvaneError("patience watches the loss on held-out text; give validation too")
    if options.checkpoint is not None:
        require_uncompressed(options.checkpoint)
        check_writable(options.checkpoint)


@dataclass
class Loop:
    matrices: Matrices
    """Every array that training changes."""
    schedule: Schedule
    words: int
    """In one epoch, for the speed."""
    loss_limit: float
    """A mean loss above this means that the run has diverged."""
    options: RunOptions = field(default_factory=RunOptions)
    identity: Callable[[], Mapping[str, Any]] = dict
    """What a checkpoint must agree with."""
    validate: Callable[[], float] | None = None
    patience: int | None = None
    after_epoch: Callable[[list[Epoch]], object] | None = None

    def __post_init__(self) -> None:
        self._position = TrainingProgress()
        self._best: Matrices = {}
        self._checkpoint = None
        if self.options.checkpoint is not None:
            seconds = self.options.checkpoint_every
            self._checkpoint = Checkpoint(self.options.checkpoint, seconds, self.identity())
            self._position = self._checkpoint.resume(self.matrices, self._best)

    def run(self, stepper: Stepper) -> list[Epoch]:
        """Trains to the end, and returns the history."""
        position, checkpoint, epochs = self._position, self._checkpoint, self.schedule.epochs
        began, start, granules = time.monotonic(), self._epochs_done(stepper), 1
        with (
            checkpoint.holding_signals() if checkpoint else contextlib.nullcontext(),
            progress_bar(self.options.progress, epochs, self.words, start) as report,
        ):
            while not position.stopped:
                granules = self._run_span(stepper, granules)
                report(self._epochs_done(stepper), position.loss)
                if position.step == stepper.steps:
                    self._close_epoch(stepper)
                if checkpoint and (checkpoint.is_due or position.stopped):
                    _collect(stepper)
                    checkpoint.save(position, self.matrices, self._best)
        seconds = max(time.monotonic() - began, 1e-6)
        speed = (self._epochs_done(stepper) - start) * self.words / seconds
        log.info(
            f"Trained in {seconds:.1f} s, at {speed / 1e6:.2f} million words a second.",
            extra={"words_per_second": speed},
        )
        for name, kept in self._best.items():
            self.matrices[name][:] = kept
        return position.history

    def _epochs_done(self, stepper: Stepper) -> float:
        return len(self._position.history) + self._position.step / stepper.steps

    def _run_span(self, stepper: Stepper, granules: int) -> int:
        """Runs some granules, and says how many would take `SPAN_SECONDS`."""
        position, began = self._position, time.monotonic()
        epoch, wanted = len(position.history), granules * stepper.step_multiple
        steps = range(position.step, min(position.step + wanted, stepper.steps))
        position.advance(
            stepper.run(epoch, steps, self.schedule.rates(epoch, steps, stepper.steps))
        )
        is_too_high = position.measured >= ENOUGH_MEASURED and position.loss > self.loss_limit
        if is_too_high or not math.isfinite(position.loss):
            raise self._diverged(f"the loss is {position.loss:.3g}")
        fitting = (
            len(steps) / stepper.step_multiple * SPAN_SECONDS / max(time.monotonic() - began, 1e-4)
        )
        return max(1, min(int(fitting), 8 * granules, stepper.steps))

    def _close_epoch(self, stepper: Stepper) -> None:
        position, epochs = self._position, self.schedule.epochs
        if self.validate or self.after_epoch or len(position.history) + 1 == epochs:
            _collect(stepper)
        epoch = position.close_epoch(self.validate() if self.validate else None)
        position.stopped = epoch.epoch == epochs
        if epoch.epoch % -(-epochs // EPOCHS_LOGGED) == 0:
            held_out = f", held out {epoch.validation_loss:.4f}" if self.validate else ""
            log.info(f"Epoch {epoch.epoch} of {epochs}: loss {epoch.loss:.4f}{held_out}")
        if self.patience and not position.epochs_since_best():
            self._best.clear()  # first, since there may be room for only one copy
            self._best.update({name: matrix.copy() for name, matrix in self.matrices.items()})
        if self.patience and position.epochs_since_best() >= self.patience:
            log.info(f"Stopping early; epoch {epoch.epoch - self.patience} was the best.")
            position.stopped = True
        if self.after_epoch or position.stopped:
            self._check_weights()
        if self.after_epoch:
            answer = self.after_epoch(list(position.history))
            position.stopped |= isinstance(answer, str) and answer == "stop"

    def _check_weights(self) -> None:
        for matrix in self.matrices.values():
            largest = np.maximum(matrix.max(initial=0), -matrix.min(initial=0))
            if not largest < LARGEST_WEIGHT:
                raise self._diverged(f"a weight has reached {largest:.3g}")

    def _diverged(self, sign: str) -> WordvaneError:
        rate = self.schedule.learning_rate
        return WordvaneError(f"training diverged ({sign}); lower learning_rate, which is {rate:g}")


def _collect(stepper: Stepper) -> None:
    if isinstance(stepper, KeepsCopies):
        stepper.collect()


@contextlib.contextmanager
def progress_bar(shown: bool | None, epochs: int, words: int, done: float) -> Iterator[Report]:
    """Gives a function to call with the epochs done, fractions included, and the loss."""
    if not (sys.stderr is not None and sys.stderr.isatty() if shown is None else shown):
        yield lambda epochs_done, loss: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    began, columns = time.monotonic(), (BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    console = Console(stderr=True)
    with Progress(
        *columns,
        "left  {task.description}",
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=epochs, completed=done)  # type: ignore[arg-type]

        def report(epochs_done: float, loss: float) -> None:
            speed = (epochs_done - done) * words / max(time.monotonic() - began, 1e-6)
            details = f"{speed / 1e6:.2f} M words/s  loss {loss:.3f}"
            bar.update(task, completed=epochs_done, description=details)

        yield report
