"""One training run, of a word model or a neural language model, from its options to its result.

A run checks its options before any text is read, chooses the settings that were left open, and
then gives a `Task` to the loop, with validation, a checkpoint and the user's callback.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from wordvane.errors import WordvaneError
from wordvane.settings.run import LocalRunOptions
from wordvane.storage.container import require_uncompressed
from wordvane.storage.writer import check_writable
from wordvane.text.corpus import Corpus
from wordvane.training.checkpoint import Checkpoint, Matrices
from wordvane.training.loop import Loop, Stepper
from wordvane.training.schedule import Epoch, Schedule

Model_co = TypeVar("Model_co", covariant=True)
Model = TypeVar("Model")

log = logging.getLogger(__name__)


class Task(Protocol[Model_co]):
    """A network and the corpus that it is to learn from."""

    corpus: Corpus
    matrices: Matrices
    """Every array that training changes."""
    schedule: Schedule
    loss_limit: float
    """A mean loss above this means that the run has diverged."""

    def read_validation(self, source: Any) -> Corpus:
        """Held-out text, tokenised as the finished model would."""

    def validator(self, held_out: Corpus) -> Callable[[], float]:
        """A function that gives the mean loss on held-out text."""

    def identity(self, held_out: Corpus | None) -> dict[str, Any]:
        """What must be the same to resume from a checkpoint. Checkpoints store these keys."""

    def open_stepper(self) -> AbstractContextManager[Stepper]: ...

    def model(self, history: list[Epoch], *, copy: bool) -> Model_co:
        """The model so far. A `copy` stays as it is when training goes on."""


def check_before_reading(options: LocalRunOptions, patience: int | None) -> None:
    """Refuses at once what a run would only find after its work is done."""
    if patience and options.validation is None:
        raise WordvaneError("patience watches the loss on held-out text; give validation too")
    if options.checkpoint is not None:
        require_uncompressed(options.checkpoint)
        check_writable(options.checkpoint)


class Defaults:
    """Fills in the settings that are None, and remembers which those were."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = dict(values)
        self.chosen: list[str] = []

    def choose(self, name: str, default: Any) -> Any:
        """The user's value of a setting, or else `default`."""
        if self.values[name] is None:
            self.values[name] = default
            self.chosen.append(name)
        return self.values[name]


def log_chosen(settings: object, names: Iterable[str]) -> None:
    def shown(value: object) -> str:
        return f"{value:g}" if isinstance(value, float) else str(value).lower()

    if described := [f"{name} {shown(getattr(settings, name))}" for name in names]:
        log.info(f"Chosen for this corpus: {', '.join(described)}")


def run(
    task: Task[Model], options: LocalRunOptions, callback: Callable[[Model], object] | None = None
) -> Model:
    """`callback` gets a copy of the model after each epoch, and may return "stop"."""
    held_out = None if options.validation is None else task.read_validation(options.validation)
    validate = None if held_out is None else task.validator(held_out)
    checkpoint = None
    if options.checkpoint is not None:
        identity = task.identity(held_out)
        checkpoint = Checkpoint(options.checkpoint, options.checkpoint_every, identity)
    loop = Loop(
        task.matrices,
        task.schedule,
        task.corpus.tokens,
        task.loss_limit,
        checkpoint=checkpoint,
        validate=validate,
        after_epoch=callback and (lambda history: callback(task.model(history, copy=True))),
        show_progress=options.progress,
    )
    with task.open_stepper() as stepper:
        history = loop.run(stepper)
    return task.model(history, copy=False)
