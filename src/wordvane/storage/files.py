"""The names of files: what a suffix says, and which files a folder or a glob stands for."""

import contextlib
import errno
import glob
import lzma
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO

from wordvane.errors import WordvaneError, without_credentials

Location = str | os.PathLike[str]
"""A path or a URL; `-` is standard input or output."""
FileSource = Location | IO[Any]
"""A location, or a file object that is open for reading."""

STANDARD_STREAM = "-"
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)
# What operating systems, editors, Spark and Dask leave in a folder.
IGNORED = re.compile(
    r"thumbs\.db|desktop\.ini|__macosx|~\$.*|.*~"
    r"|_(common_)?metadata|_success|_(started|committed)_\w+",
    re.IGNORECASE,
)


def is_url(location: Location) -> bool:
    return bool(re.match(r"(?i)[a-z][a-z0-9+]+://", os.fspath(location)))


def is_file_object(source: object) -> bool:
    return callable(getattr(source, "read", None)) and not isinstance(source, os.PathLike)


def is_file_source(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or is_file_object(source)


def local_path(location: Location) -> Path:
    return Path(os.path.expanduser(location))  # noqa: PTH111 (pathlib's raises on "~text")


def display_name(source: FileSource) -> str:
    """The name for messages, which never holds a URL's password or query."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not name or not isinstance(name, str | os.PathLike):
        return "the stream" if is_file_object(source) else str(source)
    if is_url(name):  # a space would end the URL too early
        return without_credentials(os.fspath(name).replace(" ", "%20"))
    return os.fspath(name)


def format_suffix(source: FileSource) -> str:
    """The suffix that names the format, in lower case: `.vec` for `Wiki.VEC.gz`."""
    name = Path(display_name(source).lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED_SUFFIXES else name.suffix


def is_compressed(location: Location) -> bool:
    """Whether a name asks for compressed output. Input is recognised by its content."""
    return Path(location).suffix.lower() in COMPRESSED_SUFFIXES


def files_at(location: Location) -> list[str]:
    """The files that a name, a folder or a glob stands for, in order; an error if none."""
    location = os.fspath(location)
    if location == STANDARD_STREAM or is_url(location):
        return [location]
    pattern = str(local_path(location))
    exists = location and os.path.exists(pattern)  # noqa: PTH110 (never raises)
    if exists and not Path(pattern).is_dir():
        return [pattern]
    if not location or not (matches := [pattern] if exists else glob_matches(pattern)):
        may_be_text = " " in location and not re.search(r"[/\\]", location)
        hint = "; to give text itself, put it in a list" if may_be_text else ""
        raise WordvaneError(f"{location:.200}: no such file or folder{hint}")
    files = [
        file
        for match in matches
        for file in (glob_matches(f"{glob.escape(match)}/**") if Path(match).is_dir() else [match])
        if not (Path(file).is_dir() or IGNORED.fullmatch(Path(file).name))
    ]
    if not files:
        raise WordvaneError(f"{location}: the folder holds no files")
    return list(dict.fromkeys(str(Path(file)) for file in files))


def glob_matches(pattern: str) -> list[str]:
    """Hidden files are left out, as a shell leaves them."""
    return sorted(glob.glob(pattern, recursive=True)) if "\0" not in pattern else []  # noqa: PTH207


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
