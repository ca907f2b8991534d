"""Pickling a model: as its record, and for another process as a reference to its file."""

import abc
import dis
import functools
import logging
import pickle
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.container import MappedFile, Record, file_behind

log = logging.getLogger(__name__)


class Stored(abc.ABC):
    """Its pickle holds what its file would, and so no more of the training text."""

    @abc.abstractmethod
    def to_record(self) -> Record: ...

    @classmethod
    @abc.abstractmethod
    def from_record(cls, record: Record) -> Any: ...

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self.from_record, _for_pickle(self._record_to_pickle(), referrer()))

    def _record_to_pickle(self) -> Record:
        return self.to_record()


def referrer() -> Callable[[np.ndarray], Any]:
    """For a `__reduce__`: what to pickle in place of each array.

    One that is still in its file becomes a reference, unless the pickle is meant to last.
    """
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))][1:]
    # The pickler of multiprocessing, and of loky and its other copies, is in a module of this name.
    is_for_pool = any(each.f_globals.get("__name__", "").endswith(".reduction") for each in frames)
    references: dict[int, _Reference] = {}

    @functools.cache
    def may_refer_to(file: MappedFile) -> bool:
        may = (is_for_pool or any(map(_is_calling_dumps, frames[:1]))) and file.can_be_reopened()
        if may and not is_for_pool:
            log.warning(
                f"This pickle refers to {file.path}, and needs it unchanged; "
                "pickle.dump, joblib.dump and save write the whole model."
            )
        return may

    reference_to = functools.cache(_FileReference)

    def refer(array: np.ndarray) -> Any:
        if array.size and (file := file_behind(array)) and may_refer_to(file):
            return references.setdefault(id(array), _Reference(array, reference_to(file)))
        return array

    return refer


def reduced(build: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
    """The result of a `__reduce__` whose arguments may refer to a file."""
    return _build, (build, *arguments)


def _build(build: Callable[..., Any], *arguments: Any) -> Any:
    missing = _missing_among(arguments)
    return build(*arguments) if missing is None else missing


def _missing_among(held: Any) -> "MissingFile | None":
    if type(held) is Record:
        held = *held.arrays.values(), *held.parts.values()
    if type(held) is tuple:
        return next((each for each in map(_missing_among, held) if each is not None), None)
    return held if type(held) is MissingFile else None


class MissingFile:
    """Stands for a model whose file changed on the way to a worker, and fails when it is used.

    `multiprocessing.Pool` reports an error in a task, but waits for ever after one in unpickling.
    """

    def __init__(self, message: str) -> None:
        self._message = message

    def __getattr__(self, name: str) -> Any:
        return self if _is_receiving() else self._fail()  # a task may be one of its methods

    def _fail(self, *_: Any, **__: Any) -> NoReturn:
        raise WordvaneError(self._message)

    __call__ = __getitem__ = __contains__ = __len__ = __iter__ = __reduce__ = __array__ = _fail


def _is_receiving() -> bool:
    """Whether the caller was called by an unpickler of `multiprocessing`."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("multiprocessing.")


class _FileReference:
    def __init__(self, file: MappedFile) -> None:
        self.file = file

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, self.file.__reduce__()


def _reopen(reopen: Callable[..., MappedFile], arguments: Any) -> MappedFile | MissingFile:
    try:
        return reopen(*arguments)
    except WordvaneError as error:
        if _is_receiving():
            return MissingFile(str(error))
        raise


class _Reference:
    """Is unpickled as the same part of the same file."""

    def __init__(self, array: np.ndarray, mapped: _FileReference) -> None:
        offset = array.ctypes.data - np.frombuffer(mapped.file, np.uint8).ctypes.data
        self._arguments = array.shape, array.dtype, mapped, offset, array.strides

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(np.ndarray, *self._arguments)


def _for_pickle(record: Record, refer: Callable[[np.ndarray], Any]) -> Record:
    return Record(
        record.kind,
        record.values,
        {name: refer(array) for name, array in record.arrays.items()},
        {name: _for_pickle(part, refer) for name, part in record.parts.items()},
        {name: each for name, each in record.objects.items() if _can_pickle(each)},
    )


def _can_pickle(value: object) -> bool:
    """A function that cannot be pickled is left behind, as it is when a model is saved."""
    try:
        return bool(pickle.dumps(value))
    except (pickle.PicklingError, AttributeError, TypeError):
        return False


def _is_calling_dumps(frame: FrameType) -> bool:
    """`pickle.dumps` has no frame of its own, but its name starts where the running call does."""
    steps = [step for step in dis.get_instructions(frame.f_code) if step.offset <= frame.f_lasti]
    starts = [step.positions and step.positions[::2] for step in steps]
    return any(
        step.argval == "dumps" and start == starts[-1]
        for step, start in zip(steps, starts, strict=True)
    )
