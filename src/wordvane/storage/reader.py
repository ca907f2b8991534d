"""Opening any input: a path, URL or file object, which may be compressed or in an archive."""

import contextlib
import io
import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

from wordvane.errors import WordvaneError
from wordvane.storage.compression import compression_of, open_compressed
from wordvane.storage.files import (
    IGNORED,
    STANDARD_STREAM,
    FileSource,
    display_name,
    files_at,
    format_suffix,
    is_file_object,
    is_url,
    local_path,
)

HEAD_BYTES = 1 << 16
MAX_WHOLE_BYTES = 1 << 28
MAX_NESTING = 6
TIMEOUT_SECONDS = 60
ZIP = re.compile(rb"PK(\x03\x04|\x05\x06)")
TAR = re.compile(rb"(?s).{257}ustar( {2})?\0")
GIT_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid ")
# Office and OpenDocument files, by the name of their first member.
OFFICE = re.compile(rb"(?s)PK\x03\x04.{26}(\[Content_Types]\.xml|_rels/|docProps/|xl/|mimetype)")
ZIPPED_DOCUMENTS = (".xlsx", ".xlsm", ".xlsb", ".ods", ".docx", ".odt", ".epub", ".npz")
DOCUMENTATION = re.compile(r"(?i)readme|licen[cs]e|copying|notice")
Result = TypeVar("Result")


class Input(io.BufferedReader):
    """A binary stream whose failures are one-line errors. Its `name` is safe to print."""

    def __init__(self, raw: "_NamedStream") -> None:
        super().__init__(raw, HEAD_BYTES)
        self.head = self.peek()
        """The first HEAD_BYTES bytes, which are still to be read."""
        self.path = raw.path
        """Its path if it is an uncompressed local file, which can be mapped; otherwise None."""
        self.size = None if raw.path is None else raw.path.stat().st_size
        self.is_decoded = raw.is_text
        """Whether it was opened as text, and so is UTF-8 whatever the file's encoding."""

    @contextlib.contextmanager
    def random_access(self) -> Iterator[IO[bytes]]:
        """The content as a seekable, mappable file: this one, or a temporary copy."""
        if self.path is not None:
            yield self
            return
        with tempfile.TemporaryFile() as copy:
            try:
                shutil.copyfileobj(self, copy, 1 << 20)
                copy.seek(0)
            except OSError as error:
                raise WordvaneError(
                    f"{self.name}: cannot be copied to {tempfile.gettempdir()}: {error.strerror}; "
                    "free some space, or set TMPDIR to another folder"
                ) from error
            yield copy

    def read_whole(self) -> bytes:
        """All of a small file, such as a word list."""
        content = bytearray()
        while chunk := self.read(1 << 20):
            content += chunk
            if len(content) > MAX_WHOLE_BYTES:
                raise WordvaneError(
                    f"{self.name}: is over {MAX_WHOLE_BYTES >> 20} MiB, the limit for a word list "
                    "or a test set; is it the right file?"
                )
        return bytes(content)


@contextlib.contextmanager
def open_input(
    source: FileSource,
    is_candidate: Callable[[Input], object] = lambda _: True,
    *,
    streaming: bool = False,
) -> Iterator[Input]:
    """Opens one file. From an archive or a folder, it takes the only file or the only candidate.

    `streaming` never waits for more than has arrived, so `head` may be short.
    """
    with contextlib.ExitStack() as stack:
        files: Callable[[], Generator[Input]]
        if isinstance(source, Path | str) and source and _is_folder(source):
            files = partial(_folder_files, source)
        else:
            file = stack.enter_context(_decompressed(_open_raw(source, stack, streaming)))
            if not _is_archive(file):
                yield file
                return
            archive = stack.enter_context(file.random_access())
            files = partial(_rewound_members, file.name, archive, bool(ZIP.match(file.head)))
        found = [
            (each.name, is_candidate(each) and not DOCUMENTATION.match(Path(each.name).name))
            for each in files()
        ]
        chosen = [name for name, is_one in found if is_one or len(found) == 1]
        if len(chosen) != 1:
            names = ", ".join(Path(name).name for name in (chosen or [*dict(found)])[:10])
            raise WordvaneError(
                f"{display_name(source)}: holds {len(chosen) or 'no'} files that could be the one "
                f"to read ({names or 'it is empty'}); take out the one that you want, and name it"
            )
        members = stack.enter_context(contextlib.closing(files()))
        yield next(each for each in members if each.name == chosen[0])


def open_inputs(source: FileSource, *, streaming: bool = False) -> Generator[Input]:
    """A file, or in turn each file of an archive. Each is closed when the next is opened."""
    with contextlib.ExitStack() as stack:
        yield from _unpacked(_open_raw(source, stack, streaming))


def _is_folder(location: Path | str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return location != STANDARD_STREAM and local_path(location).is_dir()
    return False


def _folder_files(folder: Path | str) -> Generator[Input]:
    for name in files_at(folder):
        yield from open_inputs(name)


def _rewound_members(name: str, archive: IO[bytes], is_zip: bool) -> Generator[Input]:
    archive.seek(0)
    return _members(name, archive, is_zip, depth=0)


class _NamedStream(io.RawIOBase):
    """Any object with `read`, as bytes. It is never closed, since it may be the user's."""

    def __init__(
        self, name: str, stream: Any, path: Path | None = None, *, streaming: bool = False
    ) -> None:
        self.name, self.path, self._stream, self._streaming = name, path, stream, streaming
        self._read = getattr(stream, "read1", stream.read) if streaming else stream.read
        self._pending = b""
        self.is_text = isinstance(_checked(name, stream.read, 0), str)

    def readinto(self, buffer: Any) -> int:
        if self.path is not None:
            return _checked(self.name, self._stream.readinto, buffer)  # type: ignore[no-any-return]
        parts, size = [self._pending] * bool(self._pending), len(self._pending)
        while size < (1 if self._streaming else len(buffer)):
            if not (part := _checked(self.name, self._read, len(buffer) - size)):
                break
            parts.append(part.encode(errors="surrogatepass") if self.is_text else part)
            size += len(parts[-1])
        data, size = b"".join(parts), min(size, len(buffer))
        buffer[:size], self._pending = data[:size], data[size:]
        return size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.path is not None

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence) if self.path else super().seek(offset, whence)

    def fileno(self) -> int:
        return self._stream.fileno() if self.path else super().fileno()


def _open_raw(source: Any, stack: contextlib.ExitStack, streaming: bool) -> Input:
    name, path = display_name(source), None
    if is_file_object(source):
        stream = source
    elif isinstance(source, bytes | int) or not name or source is None:
        raise WordvaneError(f"{source!r:.40} is not a file; give a path, a URL or an open file")
    elif name == STANDARD_STREAM:
        name, stream = "standard input", getattr(sys.stdin, "buffer", sys.stdin)
    elif is_url(source):
        stream = stack.enter_context(_checked(name, open_url, source, "rb", is_opening=True))
    else:
        path = local_path(source)
        stream = stack.enter_context(_checked(name, path.open, "rb", 0, is_opening=True))
        path = path if path.is_file() else None
    return Input(_NamedStream(name, stream, path, streaming=streaming))


def open_url(url: str, mode: str) -> Any:
    import smart_open

    # These libraries log the whole URL, with its password and query, as they connect.
    names = [*logging.root.manager.loggerDict]
    logs = [logging.getLogger(name) for name in names if name.startswith(("smart_open", "urllib3"))]
    options = {"timeout": TIMEOUT_SECONDS} if re.match("(?i)http|ftp", url) else {}

    def drop(_: logging.LogRecord) -> bool:
        return False

    with contextlib.ExitStack() as stack:
        for log in logs:
            log.addFilter(drop)
            stack.callback(log.removeFilter, drop)
        return smart_open.open(url, mode, compression="disable", transport_params=options)


def _checked(
    name: str, call: Callable[..., Result], *arguments: Any, is_opening: bool = False
) -> Result:
    """Turns a failure into an error that names the file. Each library has errors of its own."""
    try:
        return call(*arguments)
    except (WordvaneError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        problem = f"not {error.encoding.upper()} text; open the file with its own encoding"
        raise WordvaneError(f"{name}: {problem}") from None
    except Exception as error:
        # A network error may quote the URL's password, so it is neither shown nor chained.
        cause = OSError(describe_url_error(error)) if is_url(name) else error
    reason = getattr(cause, "strerror", None) or cause
    hint = "" if is_opening else "; is it cut off or damaged?"
    raise WordvaneError(f"{name}: cannot be read: {reason}{hint}") from cause


def describe_url_error(error: Exception) -> str:
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"HTTP {status}"
    if isinstance(error, ImportError):
        extra = re.search(r"smart_open\[\w+\]", str(error))
        return f'its scheme needs a package; run: pip install "{extra[0] if extra else error.name}"'
    if isinstance(error, NotImplementedError):
        return "its scheme is unknown; use a local file"
    return getattr(error, "strerror", None) or type(error).__name__


@contextlib.contextmanager
def _decompressed(file: Input) -> Iterator[Input]:
    with contextlib.ExitStack() as stack:
        for _ in range(MAX_NESTING):
            if suffix := compression_of(file.head):
                stream = stack.enter_context(open_compressed(file, suffix, "rb"))
                file = Input(_NamedStream(file.name, stream))
        if GIT_LFS_POINTER.match(file.head):
            raise WordvaneError(
                f"{file.name}: is a Git LFS pointer, not the file itself; run `git lfs pull`"
            )
        yield file


def _is_archive(file: Input) -> bool:
    is_zip = ZIP.match(file.head) and format_suffix(file.name) not in ZIPPED_DOCUMENTS
    return bool((is_zip and not OFFICE.match(file.head)) or TAR.match(file.head))


def _unpacked(packed: Input, depth: int = 0) -> Generator[Input]:
    with _decompressed(packed) as file:
        if not _is_archive(file):
            yield file
        elif depth == MAX_NESTING:
            raise WordvaneError(f"{file.name}: archives are nested over {depth} deep; unpack them")
        elif ZIP.match(file.head):  # its index is at its end
            with file.random_access() as archive:
                yield from _members(file.name, archive, is_zip=True, depth=depth)
        else:
            yield from _members(file.name, file, is_zip=False, depth=depth)
            while file.read(1 << 20):  # a compressed tar has its checksum after the last member
                pass


def _members(name: str, file: IO[bytes], is_zip: bool, depth: int) -> Generator[Input]:
    with contextlib.closing((_zip_members if is_zip else _tar_members)(file)) as members:
        while member := _checked(name, next, members, None):
            path = PurePosixPath(member[0])
            if not any(re.match(r"\.[^.]", part) or IGNORED.fullmatch(part) for part in path.parts):
                yield from _unpacked(Input(_NamedStream(f"{name}/{path}", member[1])), depth + 1)


def _zip_members(file: IO[bytes]) -> Generator[tuple[str, Any]]:
    import zipfile

    with zipfile.ZipFile(file) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if not member.is_dir():
                with archive.open(member) as content:
                    yield member.filename, content


def _tar_members(file: IO[bytes]) -> Generator[tuple[str, Any]]:
    import tarfile

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
            try:
                return super().fromtarfile(archive)
            except tarfile.HeaderError as error:  # tarfile would treat it as the archive's end
                if type(error).__name__ == "EOFHeaderError":
                    raise
                raise tarfile.ReadError(error) from None

    with tarfile.open(fileobj=file, mode="r|", bufsize=HEAD_BYTES, tarinfo=Header) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, archive.extractfile(member)
