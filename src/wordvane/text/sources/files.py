"""Finding and opening the files, folders, globs, archives and URLs that a source names."""

import contextlib
import glob
import io
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import IO, Any
from urllib.parse import urlsplit

from wordvane.errors import WordvaneError
from wordvane.storage.container import is_container_file
from wordvane.storage.files import COMPRESSED_SUFFIXES, Location, reading
from wordvane.text.sources.lines import lines_of, read_chunk, utf8_chunks, whole_lines

STANDARD_INPUT = "-"
URL = re.compile(r"[a-z][a-z0-9+]+://\S+", re.IGNORECASE)
FILE_NAME = re.compile(r".+\.(txt|csv|tsv|jsonl?|ndjson|parquet|zip|gz|bz2|xz|zst|wv)", re.I)
WINDOWS_PATH = re.compile(r"[a-z]:[\\/].*", re.IGNORECASE)
# What systems and editors leave in a folder, besides hidden files.
LITTER = re.compile(r"thumbs\.db|desktop\.ini|__macosx|~\$.*|.*~", re.IGNORECASE)


@dataclass(frozen=True)
class Files:
    """Files, folders, globs and URLs, which must not be taken for texts even if none exists."""

    locations: Iterable[Location]
    plain: bool = False
    """Whether they hold a sentence a line even if they are named like tables, or start like one."""


def locations_of(source: Any) -> list[str] | None:
    """The places that a source names; None if it holds the text itself."""
    if isinstance(source, str | os.PathLike):
        return [os.fspath(source)]
    if isinstance(source, Files):
        return [os.fspath(location) for location in source.locations]
    if isinstance(source, list | tuple) and source and _are_locations(source):
        return list(map(os.fspath, source))
    return None


def saved_corpus(source: Any) -> Path | None:
    """The source's one file, if that is in our own format."""
    locations = locations_of(source)
    is_one = locations and len(locations) == 1 and is_container_file(locations[0])
    return _expanded(locations[0]) if locations and is_one else None


def _are_locations(items: list[Any] | tuple[Any, ...]) -> bool:
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    first = items[:100]
    if any(isinstance(item, os.PathLike) for item in first):
        return True
    # With a misspelt name among real files, the answer must be "not found", not a model of names.
    return 2 * sum(map(os.path.isfile, first)) >= len(first) or all(map(_names_a_place, items))


def _names_a_place(text: str) -> bool:
    if any(pattern.fullmatch(text) for pattern in (URL, FILE_NAME, WINDOWS_PATH)):
        return True
    is_pattern = text.endswith("*") and ("/" in text or os.sep in text)
    return os.path.exists(text) or (is_pattern and bool(_matches(text)))  # noqa: PTH110


def _expanded(location: str) -> Path:
    return Path(os.path.expanduser(location))  # noqa: PTH111 (pathlib's raises on "~text")


def files_at(location: str) -> list[str]:
    if location == STANDARD_INPUT or URL.fullmatch(location):
        return [location]
    pattern = str(_expanded(location))
    exists = location and os.path.exists(pattern)  # noqa: PTH110
    if not location or not (matches := [pattern] if exists else _matches(pattern)):
        may_be_text = " " in location and not re.search(r"[/\\]", location)
        hint = "; to give text itself, put it in a list" if may_be_text else ""
        raise WordvaneError(f"{location:.200}: no such file or folder{hint}")
    files: list[str] = []
    for match in map(Path, matches):
        inside = _matches(f"{glob.escape(str(match))}/**") if match.is_dir() else [str(match)]
        is_named = exists and not match.is_dir()
        files += (
            file
            for file in inside
            if is_named or not (Path(file).is_dir() or LITTER.fullmatch(Path(file).name))
        )
    if not files:
        raise WordvaneError(f"{location}: the folder holds no files")
    return list(dict.fromkeys(files))


def _matches(pattern: str) -> list[str]:
    """Hidden files are left out, as a shell leaves them."""
    return sorted(glob.glob(pattern, recursive=True)) if "\0" not in pattern else []  # noqa: PTH207


@contextlib.contextmanager
def opened(location: str) -> Iterator[tuple[str, IO[bytes]]]:
    """A name for messages, which never holds a URL's password or token, and the raw bytes."""
    if location == STANDARD_INPUT:
        yield "standard input", sys.stdin.buffer
    elif URL.fullmatch(location):
        import smart_open

        parts = urlsplit(location)
        name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        options = {"timeout": 60} if parts.scheme.startswith("http") else {}
        try:
            stream = smart_open.open(
                location, "rb", compression="disable", transport_params=options
            )
        except Exception as error:  # each transport has exceptions of its own
            status = getattr(getattr(error, "response", None), "status_code", None)
            reason = f"HTTP {status}" if status else getattr(error, "msg", type(error).__name__)
            raise WordvaneError(f"{name}: cannot be fetched: {reason}") from error
        with stream:
            yield name, stream
    else:
        with reading(location), Path(location).open("rb") as file:
            yield location, file


def zip_members(name: str, stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    try:
        with seekable(name, stream) as file, zipfile.ZipFile(file) as archive:
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                parts = PurePosixPath(member.filename).parts
                is_litter = any(part[0] == "." or LITTER.fullmatch(part) for part in parts)
                if not member.is_dir() and not is_litter:
                    with archive.open(member) as content:
                        yield f"{name}/{member.filename}", content
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise WordvaneError(
            f"{name}: the archive is cut off, damaged or locked: {error}"
        ) from error


def unpacked(name: str, stream: IO[bytes]) -> IO[bytes]:
    if (packing := Path(name).suffix.lower()) not in COMPRESSED_SUFFIXES:
        return stream
    from smart_open.compression import compression_wrapper

    return compression_wrapper(stream, "rb", packing)  # type: ignore[no-any-return]


@contextlib.contextmanager
def seekable(name: str, stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Zip and Parquet keep their index at the end, so a download is copied to disk first."""
    if isinstance(stream, io.BufferedReader | io.BytesIO) and stream.seekable():
        yield stream
        return
    with reading(name), tempfile.TemporaryFile() as copy:
        while chunk := read_chunk(stream, name):
            copy.write(chunk)
        yield copy


FILE_BLOCKS = 8  # nobody is waiting to write the rest of a file, and threads need long batches


def streaming_lines(location: str, encoding: str) -> Iterator[list[str]]:
    """Every line of a file or of standard input, blank ones too, in batches as they arrive."""
    with opened(location) as (name, raw):
        stream: Any = unpacked(name, raw)
        if location == STANDARD_INPUT:  # `read` waits for a whole block; the sender may not
            stream = SimpleNamespace(read=stream.read1)
        blocks = whole_lines(_without_returns(utf8_chunks(stream, name, encoding)))
        at_once = FILE_BLOCKS if os.path.isfile(location) else 1  # noqa: PTH113 (it may be a URL)
        while some := list(islice(blocks, at_once)):
            yield [line for block in some for line in lines_of(block)]


def _without_returns(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Once a line feed has been seen, only line feeds end lines, as for `wc -l` and `paste`."""
    has_line_feeds = False
    for chunk in chunks:
        has_line_feeds = has_line_feeds or b"\n" in chunk
        yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b" ") if has_line_feeds else chunk
