"""The `.npy` and `.npz` files in which gensim stores large arrays, beside its pickle."""

import contextlib
import math
import mmap
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.machine import require_memory
from wordvane.storage.container import interpreting
from wordvane.storage.files import is_compressed, is_url, local_path
from wordvane.storage.reader import Input, open_input, open_inputs

# NumPy evaluates the header as Python; the one that `np.save` writes for numbers needs no parser.
HEADER = re.compile(
    rb"(?s)\x93NUMPY\x01\x00..\{'descr': '([<>|][biuf][1248])', 'fortran_order': False, "
    rb"'shape': \((\d{1,12})L?,(?: (\d{1,6})L?)?\), \} {0,200}\n"
)
HEADER_BYTES = 512
BLOCK_BYTES = 1 << 20


def read_side_file(model: str, attribute: str, mapped: bool) -> np.ndarray:
    """The array of an attribute such as `wv.vectors`. It is mapped, read-only, if it can be."""
    if not re.fullmatch(r"\w{1,100}(\.\w{1,100})?", attribute):  # so it cannot leave the folder
        raise ValueError(f"{attribute!r:.60} is not an attribute's name")
    with _opened(model, attribute) as file, interpreting(file.name):
        if not file.head.startswith(b"PK"):
            return _read_npy(file, file.name, file.size, mapped)
        try:
            with file.random_access() as local, zipfile.ZipFile(local) as archive:
                size = archive.getinfo("val.npy").file_size
                with archive.open("val.npy") as member:
                    return _read_npy(member, file.name, size, mapped=False)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise ValueError(error) from error


@contextlib.contextmanager
def _opened(model: str, attribute: str) -> Iterator[Input]:
    names = [f"{model}.{attribute}.{'npz' if model.endswith(('.gz', '.bz2')) else 'npy'}"]
    if is_compressed(model):  # each file may have been compressed afterwards
        stem, _, suffix = model.rpartition(".")
        names.append(f"{stem}.{attribute}.npy.{suffix}")
    # An archive comes first, since its members' names may hold `..`.
    archives = filter(os.path.isfile, local_path(model).parents)
    if archive := next(archives, None):
        wanted = list(map(local_path, names))
        with contextlib.closing(open_inputs(archive)) as members:
            if member := next((each for each in members if Path(each.name) in wanted), None):
                yield member
                return
    elif is_url(model) and ".." not in model and "%2e" not in model.lower():
        with open_input(names[0]) as file:
            yield file
            return
    elif found := next((name for name in names if os.path.isfile(local_path(name))), None):  # noqa: PTH113
        with open_input(found) as file:
            yield file
            return
    raise WordvaneError(
        f"{model}: a part of it is missing; gensim saved {Path(names[0]).name} too, "
        "which must be in the same folder"
    ) from FileNotFoundError()


def _read_npy(file: IO[bytes], name: str, size: int | None, mapped: bool) -> np.ndarray:
    head = file.read(10)
    head += file.read(min(int.from_bytes(head[8:], "little"), HEADER_BYTES))
    if not (header := HEADER.fullmatch(head)):
        raise ValueError("it is not an array of numbers")
    dtype = np.dtype(header[1].decode())
    shape = [int(length) for length in header.groups()[1:] if length]
    needed = math.prod(shape) * dtype.itemsize
    if 0 in shape[1:] or size not in (None, len(head) + needed):
        raise ValueError(f"its size does not match its shape, {tuple(shape)}")
    if mapped and size is not None and dtype.isnative and len(head) % dtype.itemsize == 0:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(content, dtype, offset=len(head)).reshape(shape)
    require_memory(needed, f"reading {name}", "decompress it, and load it with mmap='r'")
    data = np.empty(needed, np.uint8)
    for start in range(0, needed, BLOCK_BYTES):
        block = data[start : start + BLOCK_BYTES]
        if file.readinto(block) != len(block):  # type: ignore[attr-defined]
            raise ValueError(f"it is too short for its shape, {tuple(shape)}")
    if file.read(1):  # which also makes a decompressor check its checksum
        raise ValueError(f"it is too long for its shape, {tuple(shape)}")
    return data.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
