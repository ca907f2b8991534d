"""Opening files so that a failure is one clear line and never damages what was there."""

import contextlib
import errno
import glob
import lzma
import os
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from wordvane.errors import WordvaneError

Location = str | os.PathLike[str]
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)


def format_suffix(location: Location) -> str:
    """The suffix that names the format, in lower case: `.vec` for `Wiki.VEC.gz`."""
    name = Path(os.fspath(location).lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED_SUFFIXES else name.suffix


def is_compressed(location: Location) -> bool:
    return Path(location).suffix.lower() in COMPRESSED_SUFFIXES


def is_plain_file(path: Path) -> bool:
    """Whether a file is local and uncompressed, so that it can be mapped or measured."""
    return path.is_file() and not is_compressed(path)


@contextlib.contextmanager
def open_input(location: Location) -> Iterator[BinaryIO]:
    """The bytes of a file or URL, decompressed as its suffix says."""
    import smart_open

    with reading(location), smart_open.open(os.fspath(location), "rb") as stream:
        yield stream


@contextlib.contextmanager
def reading(location: Location) -> Iterator[None]:
    """Turns a failure to read into an error that names the file."""
    try:
        yield
    except Exception as error:
        # By name, since importing Zstandard and urllib3 for their errors would slow every start.
        names = {kind.__name__ for kind in type(error).__mro__}
        if not (isinstance(error, READ_ERRORS) or names & {"ZstdError", "HTTPError"}):
            raise
        raise WordvaneError(f"{location}: cannot be read: {_reason(error)}") from error


@contextlib.contextmanager
def open_output(path: Location) -> Iterator[BinaryIO]:
    """A stream that replaces `path` only once it is whole, compressed as the suffix says."""
    suffix = Path(path).suffix.lower()
    with _writing(path), _replacing(Path(path).expanduser()) as file:
        if suffix in COMPRESSED_SUFFIXES:
            from smart_open.compression import compression_wrapper

            with compression_wrapper(file, "wb", suffix) as stream:
                yield stream
        else:
            yield file


def check_writable(path: Location, *, inputs: Iterable[Location] = ()) -> None:
    """Fails now, as `open_output` would after hours of work, or if an input would be lost."""
    target = Path(path).expanduser()
    sources = (Path(each).expanduser() for each in inputs)
    if target.is_file() and any(each.is_file() and each.samefile(target) for each in sources):
        raise WordvaneError(f"{path} is an input too, and would be lost; choose another output")
    with _writing(path):
        if target.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not _is_device(target):
            trial = _temporary_name(target.resolve())
            trial.touch(exist_ok=False)
            trial.unlink()


def remove_unfinished(path: Location) -> None:
    """Deletes what processes that were killed while writing `path` left behind."""
    target = Path(path).expanduser().resolve()
    for leftover in target.parent.glob(f"{glob.escape(_temporary_prefix(target))}*.part"):
        with contextlib.suppress(OSError):
            leftover.unlink()


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if _is_device(path):
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()  # a link keeps pointing at the new file
    temporary = _temporary_name(target)
    try:
        with temporary.open("xb") as created:
            if target.exists():
                shutil.copymode(target, temporary)
            # A second handle, because a compressor closes the one that it is given.
            with open(created.fileno(), "wb", closefd=False) as file:
                yield file
            os.fsync(created.fileno())
        try:
            temporary.replace(target)
        except PermissionError as error:  # as on Windows, while the old file is open or mapped
            kept = temporary.replace(target.with_name(f"{secrets.token_hex(4)}-{target.name}"))
            raise WordvaneError(
                f"{path}: cannot be replaced, as it is in use or protected; the new file is {kept}"
            ) from error
    finally:
        temporary.unlink(missing_ok=True)


def _is_device(path: Path) -> bool:
    """A pipe or a device must be written to, not replaced."""
    return path.exists() and not path.is_file()


def _temporary_name(target: Path) -> Path:
    return target.with_name(f"{_temporary_prefix(target)}{secrets.token_hex(4)}.part")


def _temporary_prefix(target: Path) -> str:
    """Short enough for any file system, and shared with no other target."""
    return f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}."


@contextlib.contextmanager
def _writing(path: Location) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise WordvaneError(f"{path}: cannot be written: its folder does not exist") from error
    except OSError as error:
        raise WordvaneError(f"{path}: cannot be written: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)
