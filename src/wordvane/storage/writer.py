"""Opening any output. A file is replaced atomically, and a finished file is never discarded."""

import contextlib
import errno
import glob
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from wordvane.errors import WordvaneError
from wordvane.storage.compression import open_compressed
from wordvane.storage.files import (
    STANDARD_STREAM,
    Location,
    display_name,
    format_suffix,
    is_compressed,
    is_url,
    local_path,
)
from wordvane.storage.reader import describe_url_error, open_url

STANDARD_OUTPUT = 1
DESCRIPTORS = {STANDARD_STREAM: STANDARD_OUTPUT, "/dev/stdout": STANDARD_OUTPUT, "/dev/stderr": 2}
OPEN_FILES = Path("/proc/self/fd")

_unfinished: set[Path] = set()


@contextlib.contextmanager
def open_output(path: Location, *, append: bool = False) -> Iterator[BinaryIO]:
    """A stream that replaces `path` only once it is complete, compressed as the suffix says."""
    is_upload, name = is_url(path) and not append, display_name(path)
    with _reporting_errors(path, is_upload), contextlib.ExitStack() as stack:
        file: BinaryIO
        if is_upload:
            file = stack.enter_context(_uploading(os.fspath(path)))
        elif (descriptor := descriptor_of(path)) is not None:
            sys.stdout.flush()
            file = stack.enter_context(open(descriptor, "wb", closefd=False))
        elif append or _is_device(path):
            file = stack.enter_context(local_path(path).open("ab" if append else "wb"))
        else:
            file = stack.enter_context(_replacing(path))
        if is_compressed(name):
            file = stack.enter_context(open_compressed(file, Path(name).suffix.lower(), "wb"))
        yield file


def descriptor_of(path: Location) -> int | None:
    """The file descriptor that a name such as `-` or /dev/stdout means, if any."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", os.fspath(path))
    return int(numbered[1]) if numbered else DESCRIPTORS.get(os.fspath(path))


def output_suffix(path: Location, *, for_stream: str) -> str:
    """The suffix that chooses the format. A stream without one gets `for_stream`."""
    is_stream = descriptor_of(path) is not None or _is_device(path)
    return format_suffix(path) or (for_stream if is_stream else "")


def check_writable(path: Location) -> None:
    """Fails before the work if `open_output` would fail after it. URLs cannot be checked."""
    with _reporting_errors(path):
        if local_path(path).is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if descriptor_of(path) is None and not _is_device(path):
            with _temporary_file(local_path(path).resolve()):
                pass


def remove_unfinished(path: Location) -> None:
    """Deletes what processes that were killed while writing `path` left behind."""
    target = local_path(path).resolve()
    for leftover in target.parent.glob(f"{glob.escape(_temporary_prefix(target))}*.part"):
        with contextlib.suppress(OSError):
            leftover.unlink()


@contextlib.contextmanager
def _replacing(path: Location) -> Iterator[BinaryIO]:
    target = local_path(path).resolve()  # a link keeps pointing at the new file
    with _temporary_file(target) as (temporary, file):
        yield file
        file.flush()
        try:
            os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise
        if not temporary.exists():
            _link_unnamed(file, temporary)
        file.close()
        _unfinished.discard(temporary)
        try:
            temporary.replace(target)
        except OSError:  # as for a file that is mounted into a container, or in use on Windows
            _copy_or_keep(temporary, target)


@contextlib.contextmanager
def _uploading(url: str) -> Iterator[BinaryIO]:
    """Nothing is sent until the file is complete, and it is kept here if sending fails."""
    name = display_name(url)
    if re.match("(?i)https?:", url):
        raise WordvaneError(f"{name}: cannot be written: HTTP only reads; give a local file")
    file: Any  # its class differs on Windows
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        try:
            with open_url(url, "wb") as remote:
                shutil.copyfileobj(file, remote, 1 << 20)
        except Exception as error:  # each scheme has its own, which may quote a password
            file.seek(0)
            with tempfile.NamedTemporaryFile(suffix=Path(name).name[-60:], delete=False) as kept:
                shutil.copyfileobj(file, kept, 1 << 20)
            raise WordvaneError(
                f"{name}: cannot be written: {describe_url_error(error)}; "
                f"the new file is {kept.name}"
            ) from None


def _copy_or_keep(finished: Path, target: Path) -> None:
    import psutil

    try:
        # Writing into a mapped file would change the model that was loaded from it.
        if any(Path(file.path) == target for file in psutil.Process().open_files()):
            raise OSError(errno.EBUSY, "it is in use")
        shutil.copyfile(finished, target)
    except OSError as error:
        with contextlib.suppress(OSError):
            finished = finished.replace(finished.with_name(f"{os.urandom(4).hex()}-{target.name}"))
        raise WordvaneError(
            f"{target}: cannot be replaced: {error.strerror}; the new file is {finished}"
        ) from error
    with contextlib.suppress(OSError):
        finished.unlink()


@contextlib.contextmanager
def _temporary_file(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file with the target's permissions. It is deleted on exit if still `_unfinished`."""
    name = f"{_temporary_prefix(target)}{os.urandom(4).hex()}.part"
    mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
    # A file can be writable in a folder that is not, as when it is mounted into a container.
    only_file = os.access(target, os.W_OK) and not os.access(target.parent, os.W_OK)
    temporary = (Path(tempfile.gettempdir()) if only_file else target.parent) / name
    with _cleaning_up_on_signals():
        _unfinished.add(temporary)
        try:
            with open(temporary, "xb", opener=partial(_create, mode=mode | 0o200)) as file:
                with contextlib.suppress(OSError):  # a new target; CIFS and WSL's drives refuse
                    shutil.copymode(target, temporary if temporary.exists() else _proc_path(file))
                yield temporary, file
        finally:
            if temporary in _unfinished:
                _remove(temporary)


def _create(path: str | Path, flags: int, mode: int) -> int:
    """On Linux the file has no name until it is complete, so a kill leaves nothing behind."""
    if hasattr(os, "O_TMPFILE") and OPEN_FILES.is_dir():
        with contextlib.suppress(OSError):
            return os.open(Path(path).parent, os.O_TMPFILE | os.O_RDWR, mode)
    return os.open(path, flags, mode)


def _proc_path(file: BinaryIO) -> Path:
    return OPEN_FILES / str(file.fileno())


def _link_unnamed(file: BinaryIO, path: Path) -> None:
    try:
        # Python follows the /proc link only if given a descriptor, which is otherwise unused.
        os.link(_proc_path(file), path, src_dir_fd=file.fileno())
    except OSError:  # a file system or a sandbox that allows no links
        shutil.copy(_proc_path(file), path)


@contextlib.contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP end a process without running `finally`, unless they have a handler."""

    def terminate(number: int, _: Any) -> None:
        for path in list(_unfinished):
            _remove(path)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # a container's PID 1 ignores the signal

    is_main = threading.current_thread() is threading.main_thread()
    numbers = {signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)} if is_main else set()
    with contextlib.ExitStack() as stack:
        for number in numbers:
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, terminate))
        yield


def _remove(temporary: Path) -> None:
    with contextlib.suppress(OSError):
        temporary.unlink()
    _unfinished.discard(temporary)


def _is_device(path: Location) -> bool:
    """A pipe or a device must be written to, not replaced."""
    return os.path.exists(name := local_path(path)) and not (name.is_file() or name.is_dir())  # noqa: PTH110


def _temporary_prefix(target: Path) -> str:
    """Short enough for any file system, and shared with no other target."""
    return f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}."


@contextlib.contextmanager
def _reporting_errors(path: Location, is_upload: bool = False) -> Iterator[None]:
    name = display_name(path)
    # One slash is enough, since `Path` turns s3:// into s3:/.
    if not is_upload and re.match(r"(?i)[a-z][a-z0-9+]+:/", os.fspath(path)):
        raise WordvaneError(f"{name}: cannot be written: give a local file, and upload it later")
    try:
        yield
    except FileNotFoundError as error:
        raise WordvaneError(f"{name}: cannot be written: its folder does not exist") from error
    except OSError as error:
        if isinstance(error, BrokenPipeError) and descriptor_of(path) == STANDARD_OUTPUT:
            raise  # a reader such as `head` has closed the pipe
        raise WordvaneError(f"{name}: cannot be written: {error.strerror or error}") from error
