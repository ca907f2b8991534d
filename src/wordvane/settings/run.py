"""The options of a training run that are not saved with the model."""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from wordvane.errors import WordvaneError
from wordvane.settings.base import Validated, option, settings_class

if TYPE_CHECKING:
    File = str | os.PathLike[str] | None
    FileOrObject = Any
else:  # what a command line can spell
    File = Path | None
    FileOrObject = str | None


@settings_class
class LocalRunOptions(Validated):
    """Validation, checkpoints, progress and the device, for word and neural models alike."""

    validation: FileOrObject = option(None, also=object)
    """Held-out text, whose loss is measured after every epoch."""
    checkpoint: File = None
    """A file to save the run to periodically and on Ctrl-C. Running it again resumes from there."""
    checkpoint_every: float = option(300, also=int | float)
    """Seconds between checkpoints."""
    callback: Callable[..., object] | None = None
    """Called with the model and the `Epoch` after every epoch. It may return "stop"."""
    progress: bool | None = option(None, also=int)
    """Draw a progress bar. By default one is drawn if standard error is a terminal."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Train on the processor or on an NVIDIA GPU."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.checkpoint_every >= 0:  # infinity is allowed: only Ctrl-C then saves
            raise WordvaneError(f"checkpoint_every is {self.checkpoint_every!r}; give seconds")
        if self.checkpoint is None:
            self.refuse_given(["checkpoint_every"], "is for checkpoint, which is not given")
        if not (self.callback is None or callable(self.callback)):
            raise WordvaneError(f"callback is {self.callback!r}; give a function")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise WordvaneError(f"checkpoint is {self.checkpoint!r}; give the name of a file")


@settings_class
class RunOptions(LocalRunOptions):
    """The same, and the workers that word vectors can be trained on."""

    workers: int | None = option(None, least=1)
    """Train this many replicas, each on its own shard of the corpus. For speed on one machine,
    use `threads`."""
    ray_address: str | None = None
    """The Ray cluster that `workers` run on."""

    def __post_init__(self) -> None:
        super().__post_init__()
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
