"""The options of one run that leave no mark on the kind of model that it makes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from wordvane.errors import WordvaneError


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where a training run takes place, and what watches over it."""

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
    device: Literal["cpu", "cuda"] = "cpu"
    """What does the arithmetic."""
    workers: int | None = None
    """Train in this many Ray processes, each with its own share of the corpus."""
    ray_address: str | None = None
    """The Ray cluster that `workers` run on; by default, a new one on this machine."""

    def __post_init__(self) -> None:
        if not (isinstance(self.checkpoint_every, int | float) and self.checkpoint_every >= 0):
            raise WordvaneError(f"checkpoint_every is {self.checkpoint_every!r}; give seconds")
        if not (self.callback is None or callable(self.callback)):
            raise WordvaneError(f"callback is {self.callback!r}; give a function")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise WordvaneError(f"checkpoint is {self.checkpoint!r}; give the name of a file")
        if self.device not in ("cpu", "cuda"):
            raise WordvaneError(f"device is {self.device!r}; give cpu or cuda")
        if not (self.workers is None or (type(self.workers) is int and self.workers >= 1)):
            raise WordvaneError(f"workers is {self.workers!r}; give a whole number, at least 1")
        if not isinstance(self.ray_address, str | None):
            raise WordvaneError(f"ray_address is {self.ray_address!r}; give HOST:PORT as text")
        if self.ray_address is not None and self.workers is None:
            raise WordvaneError("ray_address names a cluster for workers; give workers too")
        if self.workers and self.device != "cpu":
            raise WordvaneError("workers train on processors; leave out either workers or device")

    @classmethod
    def split_from(cls, options: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """These options, and the rest."""
        rest = dict(options)
        names = rest.keys() & {field.name for field in fields(cls)}
        return cls(**{name: rest.pop(name) for name in names}), rest
