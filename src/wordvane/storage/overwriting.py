"""The check, before any work, that writing an output will lose nothing."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.settings.text import WORD_LISTS
from wordvane.storage.files import STANDARD_STREAM, Location, files_at, is_url, local_path
from wordvane.storage.formats import content_of
from wordvane.storage.reader import Input, open_inputs
from wordvane.storage.writer import check_writable, descriptor_of

Kind = str | bytes | Callable[[Input], object]
"""What an output holds: a name from `formats`, a pattern for its first bytes, or a test."""
# The options whose value may be a folder that holds the file.
FILE_OPTIONS = (*WORD_LISTS, "words", "init", "against")


def check_output(
    output: Location, *inputs: Any, kind: Kind | None = None, overwrite: bool = False
) -> None:
    """Fails if `output` cannot be written, is an input, or holds something of another `kind`.

    An input is a file, folder, glob or `-`, a list of those, an open file, or settings, whose
    fields may name word lists. `overwrite` lifts only the check of the kind.
    """
    check_writable(output)
    descriptor = descriptor_of(output)
    written = _inode(local_path(output) if descriptor is None else descriptor)
    if written is None:
        return
    if any(_inode(file) == written for file in _files(inputs)):
        raise WordvaneError(f"{output} is an input too, and would be lost; choose another output")
    if kind is not None and not overwrite and descriptor is None and not _holds(output, kind):
        raise _different_kind_error(output)


def _different_kind_error(output: Location) -> WordvaneError:
    return WordvaneError(
        f"{output} exists, and holds something other than what would be written; "
        "choose another output, or pass --overwrite to replace it"
    )


def check_checkpoint(checkpoint: Location, *inputs: Any) -> None:
    """A resumed run lists its corpus again, and must not find the checkpoint in it."""
    check_output(checkpoint, *inputs)
    path = local_path(checkpoint).resolve()
    for name in _names(inputs):
        if isinstance(name, str) and not is_url(name):
            place = local_path(name).resolve()
            if place in path.parents or any(
                each.match(str(place)) for each in [path, *path.parents]
            ):
                raise WordvaneError(
                    f"{checkpoint}: a checkpoint inside {name} would be read as text when the run "
                    "resumes; put it elsewhere"
                )


def _holds(output: Location, kind: Kind) -> bool:
    with contextlib.suppress(WordvaneError), contextlib.closing(open_inputs(output)) as files:
        for file in files:
            if file.name != os.fspath(output):  # an archive
                return False
            if isinstance(kind, str):
                return not file.head or content_of(file) == kind
            return not file.head or bool(
                kind(file) if callable(kind) else re.match(kind, file.head)
            )
    return False


def _inode(file: Path | str | int) -> tuple[int, int] | None:
    """The device and inode of a regular file, by name or descriptor; None for anything else."""
    if not os.path.isfile(file):  # noqa: PTH113 (takes a descriptor, and never raises)
        return None
    status = os.stat(file)  # noqa: PTH116
    return status.st_dev, status.st_ino


def _files(inputs: Iterable[Any]) -> Iterator[Path | str | int]:
    for name in _names(inputs):
        if name == STANDARD_STREAM:
            yield 0
        elif isinstance(name, str):
            yield from (file.removeprefix("file://") for file in files_at(name))
        else:
            yield name


def _names(inputs: Iterable[Any]) -> Iterator[Path | str | int]:
    """The inputs' names and descriptors. Only a `str` is to be expanded as a folder or glob."""
    for each in inputs:
        if isinstance(each, str | os.PathLike):
            yield os.fspath(each)
        elif isinstance(each, list | tuple):
            yield from _names(each)
        elif dataclasses.is_dataclass(each):
            for name, value in vars(each).items():
                if isinstance(value, str | os.PathLike):
                    is_folder = name in FILE_OPTIONS and os.path.isdir(local_path(value))  # noqa: PTH112
                    is_listed = is_folder or value == STANDARD_STREAM
                    yield os.fspath(value) if is_listed else local_path(value)
        elif hasattr(each, "fileno"):
            with contextlib.suppress(OSError, ValueError):
                yield each.fileno()
