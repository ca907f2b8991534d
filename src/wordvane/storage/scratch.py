"""Working within a memory limit: arrays that go to temporary files when memory has no room.

The files have no names, so the system removes them however the process ends.
"""

import contextlib
import functools
import math
import mmap
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import IO, Any, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.machine import HeapTrimmer, format_size, usable_memory
from wordvane.parallel import spans
from wordvane.settings.memory import MemoryOptions, parse_size
from wordvane.settings.run import File
from wordvane.storage.files import local_path

# Python, NumPy and Numba, and the buffers for reading and saving.
BASE_BYTES = 220_000_000
# A word's spelling, its hash tables, and its item in each array that has one for every word.
BYTES_PER_WORD = 160
# A sort's index grows as the square of its blocks, so blocks grow as the rows to the power 2/3.
LEAST_BYTES_FOR_BLOCKS = 400
# Threads read, sort and write at once, and together hold at most this many blocks.
BLOCKS_AT_ONCE = 32
# Blocks are as small as suits the processor's cache, unless that would make too many.
CACHED_ROWS, MANY_BLOCKS = 1 << 16, 128


@dataclass(frozen=True)
class _Limit:
    bytes: int | None = None
    folder: str | None = None
    held: dict[int, int] = field(default_factory=dict)
    """The size of each array in memory. One job thus allows for the model that the last made."""


_limit: ContextVar[_Limit | None] = ContextVar("limit", default=None)


@contextlib.contextmanager
def limit_memory(
    memory: str | float | None = None, temporary_folder: File = None
) -> Iterator[None]:
    """Bounds the memory for training, loading, pruning and saving count models inside the block.

    `memory` is a number of bytes or a size such as `500M`; by default, half of what is free. What
    does not fit goes to `temporary_folder`.
    """
    MemoryOptions(memory=memory, temporary_folder=temporary_folder)  # type: ignore[arg-type]
    outer = _limit.get() or _Limit()
    size = outer.bytes if memory is None else parse_size(memory)
    folder = outer.folder if temporary_folder is None else str(local_path(temporary_folder))
    token = _limit.set(_Limit(size, folder, outer.held))
    try:
        yield
    finally:
        _limit.reset(token)


def temporary_folder() -> str | None:
    """The folder that the user has named, if any."""
    return (_limit.get() or _Limit()).folder


def least_memory(words: int, rows: int) -> int:
    """The lowest limit under which a job can run."""
    return BASE_BYTES + BYTES_PER_WORD * words + int(LEAST_BYTES_FOR_BLOCKS * rows ** (2 / 3))


class Scratch:
    """One job's use of the limit: a third for the blocks that it works on, and the rest for spools.

    The job has at most `rows` rows at a time, whose words are below `words`; its text may have more
    `types`. Leaving the `with` block closes its files. Arrays that are mapped from them stay valid.
    """

    def __init__(self, words: int, rows: int, types: int = 0) -> None:
        limit = _limit.get() or _Limit()
        self.words, self.rows, self._folder, self._held = words, rows, limit.folder, limit.held
        fixed = least_memory(words := max(words, types), 0)
        least = least_memory(words, rows) - fixed
        if limit.bytes is None:
            free, self._held = max(usable_memory() // 2 - (fixed - BASE_BYTES), least), {}
        elif (free := limit.bytes - fixed) < least:
            raise WordvaneError(
                f"memory is {format_size(limit.bytes)}, and with {words:,} distinct words this job "
                f"needs at least {(fixed + least) // 10**6 + 1}M; raise it"
            )
        self._block_bytes = max(free // 3, least) // BLOCKS_AT_ONCE
        self.spool_bytes = free - self._block_bytes * BLOCKS_AT_ONCE
        self._total_bytes = fixed + free
        self._spools: weakref.WeakSet[Spool] = weakref.WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for spool in list(self._spools):
            spool.close()

    def block_rows(self, row_bytes: int) -> int:
        """How many rows of this size make a block."""
        wanted = max(CACHED_ROWS, self.rows // MANY_BLOCKS)
        return max(1, min(self._block_bytes // max(row_bytes, 4), wanted))

    def spool(self, capacity: int, dtype: Any, *columns: int) -> "Spool":
        """An empty spool for at most `capacity` rows."""
        no_rows = np.empty((0, *columns), dtype)
        size = capacity * no_rows.itemsize * math.prod(columns)
        if not size or size <= self.free_spool_bytes:
            rows = np.empty((capacity, *columns), dtype)
            self._held[id(rows)] = size
            weakref.finalize(rows, self._held.pop, id(rows), None)
            return Spool(rows, self.block_rows(8))
        self._spools.add(spool := _FileSpool(no_rows, self.block_rows(8), self.folder, self._trim))
        return spool

    @property
    def free_spool_bytes(self) -> int:
        return self.spool_bytes - sum(list(self._held.values()))

    @functools.cached_property
    def _trim(self) -> HeapTrimmer:
        return HeapTrimmer(self._total_bytes)

    @property
    def folder(self) -> str:
        return self._folder or tempfile.gettempdir()

    @property
    def free_disk_bytes(self) -> int:
        return shutil.disk_usage(self.folder).free


class Spool:
    """Rows that are appended, and can then be read from any thread. This one is in memory."""

    def __init__(self, rows: np.ndarray, step: int) -> None:
        self._rows, self._step, self._length, self._taken = rows, step, 0, 0

    def __len__(self) -> int:
        return self._length

    @property
    def columns(self) -> int:
        return math.prod(self._rows.shape[1:])

    def append(self, rows: np.ndarray) -> None:
        self._write(self.reserve(len(rows)), rows)

    def reserve(self, count: int) -> slice:
        """The place of the next rows, which any thread may then be `filling`."""
        self._length += count
        return slice(self._length - count, self._length)

    @contextlib.contextmanager
    def filling(self, place: slice) -> Iterator[np.ndarray]:
        yield self._rows[place]

    def put(self, places: np.ndarray, values: np.ndarray, end: int | None = None) -> None:
        """Appends values at some rising places, with zeros between them and on up to `end`."""
        first = len(self)
        if end is None:
            end = int(places[-1]) + 1 if len(places) else first
        for span in spans(end - first, self._step):
            low, high = places.searchsorted([first + span.start, first + span.stop])
            with self.filling(place := self.reserve(span.stop - span.start)) as block:
                block.fill(0)
                block[places[low:high] - place.start] = values[low:high]

    def pad(self, end: int) -> None:
        """Appends zeros until there are `end` rows."""
        self.put(np.empty(0, int), np.empty(0), end)

    def read(self, span: slice) -> np.ndarray:
        """Some rows, which the caller must not change."""
        return self._rows[: self._length][span]

    def gather(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """A new array with several runs of rows."""
        runs = zip(starts.tolist(), lengths.tolist(), strict=True)
        return np.concatenate([self._rows[start : start + length] for start, length in runs])

    def take(self, count: int) -> np.ndarray:
        """The rows after those that were taken last."""
        self._taken += count
        return self.read(slice(self._taken - count, self._taken))

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        return map(self.read, spans(len(self), size))

    def array(self, *, writable: bool = False) -> np.ndarray:
        """All the rows, without a copy."""
        rows = self._rows[: self._length]
        rows.flags.writeable = writable
        return rows

    def close(self) -> None:
        """Frees the disk, if it has a file."""

    def _write(self, place: slice, rows: np.ndarray) -> None:
        self._rows[place] = rows


class _FileSpool(Spool):
    def __init__(self, no_rows: np.ndarray, step: int, folder: str, trim: HeapTrimmer) -> None:
        super().__init__(no_rows, step)
        self._folder, self._trim, self._lock = folder, trim, threading.Lock()
        self._row_bytes = no_rows.itemsize * self.columns
        with self._using_disk():
            self._file: Any = tempfile.TemporaryFile(prefix="wordvane-", dir=folder)  # noqa: SIM115
        self._close = weakref.finalize(self, _close_quietly, self._file)

    @contextlib.contextmanager
    def filling(self, place: slice) -> Iterator[np.ndarray]:
        yield (rows := self._empty(place.stop - place.start))
        self._write(place, rows)

    def read(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(self._length)
        return self.gather(np.array([start]), np.array([stop - start]))

    def gather(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        rows, end = self._empty(lengths.sum()), 0
        with self._using_disk():
            for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
                self._file.seek(start * self._row_bytes)
                self._file.readinto(rows[end : end + length])
                end += length
        return rows

    def array(self, *, writable: bool = False) -> np.ndarray:
        if not self._length:
            return super().array(writable=writable)
        access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
        with self._using_disk():
            self._file.flush()  # drops the read-ahead: Windows moves the position to map
            mapping = mmap.mmap(self._file.fileno(), 0, access=access)
        return np.frombuffer(mapping, self._rows.dtype).reshape(-1, *self._rows.shape[1:])

    def close(self) -> None:
        with self._lock:
            self._close()

    def _write(self, place: slice, rows: np.ndarray) -> None:
        with self._using_disk():
            self._file.seek(place.start * self._row_bytes)
            self._file.write(np.ascontiguousarray(rows, self._rows.dtype))
            self._file.flush()

    def _empty(self, count: int) -> np.ndarray:
        return np.empty((count, *self._rows.shape[1:]), self._rows.dtype)

    @contextlib.contextmanager
    def _using_disk(self) -> Iterator[None]:
        self._trim()
        try:
            with self._lock:
                yield
        except OSError as error:
            raise WordvaneError(
                f"{self._folder}: cannot hold the temporary files: {error.strerror}; free some "
                "space, name another temporary_folder, or raise memory"
            ) from error


def _close_quietly(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # a full disk would fail again, and hide its message
        file.close()
