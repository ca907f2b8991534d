"""Mapping another tool's model file, so that a pickle can refer to it as it does to ours."""

import contextlib
import os
from pathlib import Path
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.storage.container import MappedFile


class ForeignFile(MappedFile):
    """It has no checksums, so its size and its time of change tell whether it is the same."""

    _is_verified = True

    @property
    def _data_start(self) -> int:
        return 0

    def can_be_reopened(self) -> bool:
        try:
            status = Path(self._name).stat()
        except OSError:
            return False
        return os.path.samestat(status, self._status) and _stamp(status) == _stamp(self._status)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self._name, _stamp(self._status))


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _reopened(name: str, stamp: tuple[int, int]) -> ForeignFile:
    with contextlib.suppress(OSError, ValueError), Path(name).open("rb") as file:
        if _stamp(os.fstat(file.fileno())) == stamp:
            return ForeignFile(file, name, Path(name))
    raise WordvaneError(f"{name} has changed or gone since the model was opened; load it again")
