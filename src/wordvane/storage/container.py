"""The `.wv` file: a JSON header, then raw arrays, in the safetensors layout."""

import contextlib
import json
import math
import mmap
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from zlib_ng.zlib_ng import crc32

from wordvane.errors import WordvaneError
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.files import FileSource, Location, is_compressed, local_path
from wordvane.storage.mapping import mapping_behind, release_pages
from wordvane.storage.reader import Input, open_input, open_inputs
from wordvane.storage.writer import open_output

FORMAT_VERSION = 2
SIGNATURE = b'{"__metadata__":{"format":"wordvane"'
LENGTH_BYTES = 8
ALIGNMENT = 64
BLOCK_BYTES = 1 << 24
DTYPES = {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind, sizes in {"f": (2, 4, 8), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8)}.items()
    for size in sizes
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


@dataclass(frozen=True)
class Record:
    """The stored form of an object: JSON values, arrays, and the records of its parts."""

    kind: str
    values: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    parts: dict[str, "Record"] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)
    """Python objects, such as functions, which are pickled but never written to a file."""


class MappedFile(mmap.mmap):
    """A memory-mapped `.wv` file. `file_behind` finds it from any view of one of its arrays."""

    path: Location
    _name: str
    _status: os.stat_result
    _header_crc: int
    _is_verified = False

    def __new__(cls, file: IO[bytes], path: Location, on_disk: Path | None) -> Self:
        mapping = super().__new__(cls, file.fileno(), 0, access=mmap.ACCESS_READ)
        mapping.path, mapping._status = path, os.fstat(file.fileno())
        mapping._name = os.path.realpath(on_disk or "")
        mapping._header_crc = crc32(mapping[: mapping._data_start])
        return mapping

    @property
    def _data_start(self) -> int:
        return LENGTH_BYTES + int.from_bytes(self[:LENGTH_BYTES], "little")

    def can_be_reopened(self) -> bool:
        """False if the file was replaced or removed; an error if it was overwritten in place."""
        try:
            if not os.path.samestat(Path(self._name).stat(), self._status):
                return False
        except OSError:
            return False
        _reopened(*self.__reduce__()[1])
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self._name, self._header_crc, self._status.st_mtime_ns)

    def contents(self) -> tuple[dict[str, str], dict[str, np.ndarray]]:
        """The metadata and the arrays, once the header and the length have been checked."""
        data_start = self._data_start
        entries = json.loads(self[LENGTH_BYTES:data_start])
        metadata = entries.pop("__metadata__")
        if int(metadata["version"]) > FORMAT_VERSION:
            raise WordvaneError(f"{self.path}: format {metadata['version']} needs a newer wordvane")
        if metadata.pop("header_checksum") != _header_checksum(metadata, entries):
            raise ValueError("its header fails its checksum")
        size = data_start + max((entry["data_offsets"][1] for entry in entries.values()), default=0)
        if size != len(self):
            raise ValueError(f"it has {len(self):,} bytes and should have {size:,}")
        return metadata, {
            name: _mapped_array(self, data_start, **each) for name, each in entries.items()
        }

    def verify(self) -> None:
        if self._is_verified:
            return
        with interpreting(self.path):
            metadata, arrays = self.contents()
            for name, expected in json.loads(metadata["array_checksums"]).items():
                if checksum(arrays[name]) != expected:
                    raise ValueError(f"{name} fails its checksum")
        self._is_verified = True


def _reopened(name: str, header_crc: int, modified: int) -> MappedFile:
    """The header holds every array's checksum, so it tells whether the file is the same."""
    with contextlib.suppress(OSError, ValueError), Path(name).open("rb") as file:
        if (mapping := MappedFile(file, name, Path(name)))._header_crc == header_crc:
            if mapping._status.st_mtime_ns != modified:
                mapping.verify()
            return mapping
    raise changed_file_error(name)


def changed_file_error(name: str) -> WordvaneError:
    return WordvaneError(f"{name} has changed or gone since the model was opened; load it again")


def is_container(start: bytes) -> bool:
    """Whether a file that starts with these bytes (64 are enough) is a `.wv` file."""
    return start[LENGTH_BYTES:].startswith(SIGNATURE)


def is_container_file(path: Location) -> bool:
    """Whether this is a local `.wv` file. A pipe is left unread, as it can be read only once."""
    if not os.path.isfile(local_path(path)):  # noqa: PTH113 (never raises)
        return False
    with contextlib.closing(open_inputs(path)) as files:
        found = (is_container(file.head) for file in files)
        return next(found, False) and next(found, None) is None


def require_uncompressed(path: Location) -> None:
    if is_compressed(path):
        raise WordvaneError(f"{path}: a .wv file is mapped into memory, so it is not compressed")


def save_record(path: Location, record: Record) -> None:
    """Writes a record atomically."""
    require_uncompressed(path)
    with open_output(path) as file:
        write_record(file, record)


def write_record(file: IO[bytes], record: Record) -> None:
    """An array that several parts share is written once."""
    require_intact(record)
    named: dict[int, tuple[str, np.ndarray]] = {}
    tree = json.dumps(_to_json(record, "", named))
    # safetensors allows no padding between arrays, so their order must align them: first those
    # whose size is a multiple of a cache line, and then the others by falling item size.
    by_width = sorted(named.values(), key=lambda entry: -entry[1].itemsize)
    arrays = dict(sorted(by_width, key=lambda entry: entry[1].nbytes % ALIGNMENT > 0))
    entries, end = {}, 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        dtype = DTYPE_NAMES[array.dtype]
        entries[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": (start, end)}
    metadata = {
        "format": "wordvane",
        "version": str(FORMAT_VERSION),
        "record": tree,
        "array_checksums": json.dumps({name: checksum(array) for name, array in arrays.items()}),
    }
    metadata["header_checksum"] = _header_checksum(metadata, entries)
    header = json.dumps({"__metadata__": metadata, **entries}, separators=(",", ":")).encode()
    header += b" " * (-(LENGTH_BYTES + len(header)) % ALIGNMENT)
    file.write(len(header).to_bytes(LENGTH_BYTES, "little") + header)
    for array in arrays.values():
        for block in _blocks(array):
            file.write(block.data)


def require_intact(data: Record | np.ndarray) -> None:
    """Verifies the checksums of each file that these arrays are mapped from, once per file.

    Otherwise a damaged array that was opened with `verify=False` could be saved as a sound one.
    """
    if isinstance(data, Record):
        inner: list[Any] = [*data.arrays.values(), *data.parts.values()]
        for each in inner:
            require_intact(each)
    elif file := file_behind(data):
        file.verify()


def file_behind(array: np.ndarray) -> MappedFile | None:
    mapping = mapping_behind(array)
    return mapping if isinstance(mapping, MappedFile) else None


def load_record(source: FileSource, *, verify: bool = True) -> Record:
    """Maps a file into memory, read-only. `verify` also checks every array's checksum."""
    with open_input(source, lambda file: is_container(file.head)) as file:
        return read_record(file, LoadSettings(verify=verify))


def read_record(file: Input, settings: LoadSettings) -> Record:
    """A download, a compressed file or a file object is mapped from a temporary copy."""
    if not is_container(file.head):
        raise WordvaneError(f"{file.name}: not a wordvane file")
    with file.random_access() as local:
        content = MappedFile(local, file.name, file.path)
    with interpreting(file.name):
        metadata, arrays = content.contents()
        record = _from_json(json.loads(metadata["record"]), arrays)
    if settings.verify or file.path is None:
        content.verify()
    return record


@contextlib.contextmanager
def interpreting(path: Location) -> Iterator[None]:
    """Turns any error in parsing a file into one that says that the file is damaged."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise WordvaneError(f"{path}: the file is cut off or damaged ({error})") from error


def _to_json(record: Record, prefix: str, named: dict[int, tuple[str, np.ndarray]]) -> Any:
    """The record with names in place of its arrays, which are collected in `named` by identity."""
    return {
        "kind": record.kind,
        "values": record.values,
        "arrays": {
            name: named.setdefault(id(array), (prefix + name, array))[0]
            for name, array in record.arrays.items()
        },
        "parts": {
            name: _to_json(part, f"{prefix}{name}.", named) for name, part in record.parts.items()
        },
    }


def _from_json(tree: Any, arrays: Mapping[str, np.ndarray]) -> Record:
    return Record(
        tree["kind"],
        tree["values"],
        {name: arrays[stored] for name, stored in tree["arrays"].items()},
        {name: _from_json(part, arrays) for name, part in tree["parts"].items()},
    )


def _mapped_array(
    content: mmap.mmap, data_start: int, dtype: str, shape: list[int], data_offsets: list[int]
) -> np.ndarray:
    start = data_start + data_offsets[0]
    return np.frombuffer(content, DTYPES[dtype], math.prod(shape), start).reshape(shape)


def _blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """The array's bytes in blocks, so that a non-contiguous array is never copied whole."""
    rows = np.atleast_1d(array)
    step = max(1, BLOCK_BYTES // max(1, rows[:1].nbytes))
    for start in range(0, len(rows), step):
        block = np.ascontiguousarray(rows[start : start + step])
        yield block.reshape(-1).view(np.uint8)
        release_pages(block)


def checksum(array: np.ndarray) -> int:
    running = 0
    for block in _blocks(array):
        running = crc32(block.data, running)
    return running


def _header_checksum(metadata: Mapping[str, str], entries: Mapping[str, Any]) -> str:
    return str(crc32(json.dumps([metadata, entries], sort_keys=True).encode()))


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba would compile a kernel again for a writable array."""
    view = array.view()
    view.flags.writeable = False
    return view
