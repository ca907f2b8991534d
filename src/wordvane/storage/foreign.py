"""Another tool's binary model file, mapped and read in place."""

import contextlib
import os
import struct
from pathlib import Path
from typing import Any

import numpy as np

from wordvane.storage.container import MappedFile, changed_file_error


class ForeignFile(MappedFile):
    """Is pickled by reference, as a `.wv` file is. Its size and mtime replace the checksums."""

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
    raise changed_file_error(name)


class Cursor:
    """Reads a buffer from start to end, and raises ValueError if it is too short."""

    def __init__(self, data: Any) -> None:
        self.data, self.at = data, 0

    def skip(self, size: int) -> int:
        """Returns where the skipped bytes start."""
        start, self.at = self.at, self.at + size
        if self.at > len(self.data):
            raise ValueError(f"it has {len(self.data):,} bytes and needs at least {self.at:,}")
        return start

    def read(self, pattern: str) -> tuple[Any, ...]:
        return struct.unpack_from(pattern, self.data, self.skip(struct.calcsize(pattern)))

    def array(self, dtype: Any, count: int) -> np.ndarray:
        return np.frombuffer(self.data, dtype, count, self.skip(count * np.dtype(dtype).itemsize))
