"""Pickling a model as its record. For a worker process, mapped arrays refer to their file."""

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
    """An object whose pickle is its record, and so reveals no more of the text than its file."""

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
    """For a `__reduce__`: a function that gives what to pickle in place of an array.

    A mapped array becomes a reference to its file if the caller is a process pool or
    `pickle.dumps`. Any other pickle may be stored, and so gets the array itself.
    """
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))][1:]
    # The pickler of multiprocessing, and of loky and its other copies, is in a module of this name.
    is_for_pool = any(each.f_globals.get("__name__", "").endswith(".reduction") for each in frames)
    references: dict[int, _ArrayReference] = {}

    @functools.cache
    def may_refer_to(file: MappedFile) -> bool:
        is_allowed = (
            is_for_pool or any(map(_is_calling_dumps, frames[:1]))
        ) and file.can_be_reopened()
        if is_allowed and not is_for_pool:
            log.warning(
                f"This pickle refers to {file.path}, and needs it unchanged; "
                "pickle.dump, joblib.dump and save write the whole model."
            )
        return is_allowed

    reference_to = functools.cache(_FileReference)

    def refer(array: np.ndarray) -> Any:
        if array.size and (file := file_behind(array)) and may_refer_to(file):
            return references.setdefault(id(array), _ArrayReference(array, reference_to(file)))
        return array

    return refer


def reduced(build: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
    """Pickles a call of `build`. If an argument loads as a `MissingFile`, so does the result."""
    return _build, (build, *arguments)


def _build(build: Callable[..., Any], *arguments: Any) -> Any:
    missing = _find_missing_file(arguments)
    return build(*arguments) if missing is None else missing


def _find_missing_file(value: Any) -> "MissingFile | None":
    if type(value) is Record:
        value = *value.arrays.values(), *value.parts.values()
    if type(value) is tuple:
        return next((each for each in map(_find_missing_file, value) if each is not None), None)
    return value if type(value) is MissingFile else None


class MissingFile:
    """Replaces a model whose file changed on the way to a worker, and fails when it is used.

    `multiprocessing.Pool` reports an error in a task, but hangs after an error in unpickling.
    """

    def __init__(self, message: str) -> None:
        self._message = message

    def __getattr__(self, name: str) -> Any:
        return (
            self if _is_unpickling_in_worker() else self._fail()
        )  # a task may be one of its methods

    def _fail(self, *_: Any, **__: Any) -> NoReturn:
        raise WordvaneError(self._message)

    __call__ = __getitem__ = __contains__ = __len__ = __iter__ = __reduce__ = __array__ = _fail


def _is_unpickling_in_worker() -> bool:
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
        if _is_unpickling_in_worker():
            return MissingFile(str(error))
        raise


class _ArrayReference:
    """Is unpickled as a view of the same bytes of the same file."""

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
    """`pickle.dumps` is in C and has no frame, so its name is looked for in the running call."""
    instructions = [
        each for each in dis.get_instructions(frame.f_code) if each.offset <= frame.f_lasti
    ]
    starts = [each.positions and each.positions[::2] for each in instructions]
    return any(
        each.argval == "dumps" and start == starts[-1]
        for each, start in zip(instructions, starts, strict=True)
    )
