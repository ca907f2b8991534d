"""The options of one run that leave no mark on the kind of model that it makes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from wordvane.errors import WordvaneError


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What watches over a training run."""

    validation: Any = None
    """Held-out text, whose loss is measured after every epoch."""
    checkpoint: str | os.PathLike[str] | None = None
    """A file to save the run to now and then. The same call resumes from it."""
    checkpoint_every: float = 300
    """Seconds between checkpoints."""
    callback: Callable[..., object] | None = None
    """Called with the model and the `Epoch` after every epoch. It may return "stop"."""
    progress: bool | None = None
    """Whether to draw a progress bar; by default, if standard error is a terminal."""

    def __post_init__(self) -> None:
        if not (isinstance(self.checkpoint_every, int | float) and self.checkpoint_every >= 0):
            raise WordvaneError(f"checkpoint_every is {self.checkpoint_every!r}; give seconds")
        if not (self.callback is None or callable(self.callback)):
            raise WordvaneError(f"callback is {self.callback!r}; give a function")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise WordvaneError(f"checkpoint is {self.checkpoint!r}; give the name of a file")

    @classmethod
    def split_from(cls, options: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """These options, and the rest."""
        rest = dict(options)
        names = rest.keys() & {field.name for field in fields(cls)}
        return cls(**{name: rest.pop(name) for name in names}), rest
