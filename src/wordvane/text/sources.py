"""Telling what a source is (files, a table, an iterable) and opening it."""

import contextlib
import glob
import io
import itertools
import os
import re
import sys
import zipfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import urlsplit

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.storage.container import is_container
from wordvane.storage.files import COMPRESSED_SUFFIXES, Location, format_suffix, reading
from wordvane.text.blocks import Block, item_blocks
from wordvane.text.decoding import utf8_chunks, whole_lines
from wordvane.text.delimited import delimited_blocks
from wordvane.text.tables import (
    frame_blocks,
    json_blocks,
    parquet_blocks,
    record_blocks,
    starts_with_record,
)

STANDARD_INPUT = "-"
URL = re.compile(r"[a-z][a-z0-9+]+://\S+", re.IGNORECASE)
FILE_NAME = re.compile(r"\S+\.(txt|csv|tsv|jsonl?|ndjson|parquet|zip|gz|bz2|xz|zst|wv)", re.I)
ARPA_HEADER = re.compile(rb"(?m)^\\data\\\s+ngram\s+1\s*=")
HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class Files:
    """Files, folders, globs and URLs, which must not be taken for texts even if none exists."""

    locations: Iterable[Location]


def locations_of(source: Any) -> list[str] | None:
    """The places that a source names; None if it holds the text itself."""
    if isinstance(source, str | os.PathLike):
        return [os.fspath(source)]
    if isinstance(source, Files):
        return list(map(os.fspath, source.locations))
    if isinstance(source, list | tuple) and source and _are_locations(source):
        return list(map(os.fspath, source))
    return None


def saved_corpus(source: Any) -> Path | None:
    """The source's one file, if that is in our own format."""
    locations = locations_of(source)
    if locations and len(locations) == 1 and os.path.isfile(path := _expanded(locations[0])):  # noqa: PTH113
        with reading(path), path.open("rb") as file:
            return path if is_container(file.read(64)) else None
    return None


def source_blocks(
    source: Any, settings: ReadingSettings, *, cut_long_lines: bool
) -> Generator[Block, None, None]:
    """Reads any source, once."""
    if (locations := locations_of(source)) is not None:
        # Listed first, so that a misspelt last name does not wait for the others to be read.
        for file in [file for location in locations for file in _files_at(location)]:
            with _opened(file) as (name, stream):
                yield from _stream_blocks(name, stream, settings, cut_long_lines)
    elif isinstance(source, io.BufferedIOBase | io.RawIOBase):
        name = str(getattr(source, "name", "the stream"))
        yield from _stream_blocks(name, source, settings, cut_long_lines)  # type: ignore[arg-type]
    elif (blocks := frame_blocks(source, settings.column)) is not None:
        yield from blocks
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        yield from _iterable_blocks(source, settings, cut_long_lines)
    else:
        raise WordvaneError(
            f"cannot read text from {type(source).__name__} {source!r:.40}; "
            "give files, a table, or an iterable of texts or of token lists"
        )


def _are_locations(items: list[Any] | tuple[Any, ...]) -> bool:
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    first = items[:100]
    if any(isinstance(item, os.PathLike) for item in first):
        return True
    # With a misspelt name among real files, the answer must be "not found", not a model of names.
    return 2 * sum(map(os.path.isfile, first)) >= len(first) or all(
        URL.fullmatch(item) or FILE_NAME.fullmatch(item) or os.path.exists(item)  # noqa: PTH110
        for item in items
    )


def _iterable_blocks(source: Any, settings: ReadingSettings, cut_long_lines: bool) -> Iterator[Block]:
    items = iter(source)
    head = list(itertools.islice(items, 1))
    items = itertools.chain(head, items)
    if head and isinstance(head[0], os.PathLike):
        return source_blocks(Files(sorted(items, key=str)), settings, cut_long_lines=cut_long_lines)
    if head and isinstance(head[0], Mapping):
        return record_blocks(enumerate(items, 1), "the corpus", "item", settings.column)
    if settings.column is not None:
        raise WordvaneError(
            f"column is {settings.column!r}, but a {type(source).__name__} has no columns; "
            "give the table or its file's name, or leave column out"
        )
    return item_blocks(items)


def _expanded(location: str) -> Path:
    return Path(os.path.expanduser(location))  # noqa: PTH111 (pathlib's raises on "~text")


def _files_at(location: str) -> list[str]:
    if location == STANDARD_INPUT or URL.fullmatch(location):
        return [location]
    pattern = str(_expanded(location))
    exists = location and os.path.exists(pattern)  # noqa: PTH110
    if not location or not (matches := [pattern] if exists else _matches(pattern)):
        hint = "; to give text itself, put it in a list" if " " in location else ""
        raise WordvaneError(f"{location:.200}: no such file or folder{hint}")
    files: list[str] = []
    for match in map(Path, matches):
        inside = _matches(f"{glob.escape(str(match))}/**") if match.is_dir() else [str(match)]
        files += (file for file in inside if not Path(file).is_dir())
    if not files:
        raise WordvaneError(f"{location}: the folder holds no files")
    return list(dict.fromkeys(files))


def _matches(pattern: str) -> list[str]:
    """Hidden files are left out, as a shell leaves them."""
    return sorted(glob.glob(pattern, recursive=True)) if "\0" not in pattern else []  # noqa: PTH207


@contextlib.contextmanager
def _opened(location: str) -> Iterator[tuple[str, IO[bytes]]]:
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


def _stream_blocks(
    name: str, stream: IO[bytes], settings: ReadingSettings, cut_long_lines: bool
) -> Iterator[Block]:
    suffix, packing = format_suffix(name), Path(name).suffix.lower()
    # The gzip, bz2 and lzma modules give streams that keep the name and are already unpacked.
    if packing in COMPRESSED_SUFFIXES and type(stream).__module__ not in ("gzip", "bz2", "lzma"):
        from smart_open.compression import compression_wrapper

        stream = compression_wrapper(stream, "rb", packing)
    if suffix == ".zip":
        for member, content in _zip_members(name, stream):
            yield from _stream_blocks(member, content, settings, cut_long_lines)
        return
    if suffix in (".parquet", ".pq"):
        yield from parquet_blocks(_seekable(name, stream), name, settings.column)
        return
    if suffix == ".wv":
        raise WordvaneError(f"{name}: a saved corpus must be a local file, and the only source")
    chunks = utf8_chunks(stream, name, settings.encoding)
    head = next(chunks, b"")
    chunks = itertools.chain([head], chunks)
    if ARPA_HEADER.search(head, 0, HEAD_BYTES):
        raise WordvaneError(
            f"{name}: this is an ARPA language model, not text; "
            "to combine or shrink models, use `wordvane lm mix` or `wordvane lm prune`"
        )
    if suffix in (".json", ".jsonl", ".ndjson") or starts_with_record(head):
        yield from json_blocks(chunks, name, settings.column, may_be_array=suffix == ".json")
    elif suffix in (".csv", ".tsv") or settings.column is not None:
        yield from delimited_blocks(chunks, name, settings.column, tabs=suffix == ".tsv")
    else:
        for data in whole_lines(chunks, cut_long_lines=cut_long_lines):
            yield Block(data, is_text=True)


def _zip_members(name: str, stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    try:
        with zipfile.ZipFile(_seekable(name, stream)) as archive:
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                parts = PurePosixPath(member.filename).parts
                if not member.is_dir() and not any(p.startswith((".", "__MACOSX")) for p in parts):
                    with archive.open(member) as content:
                        yield f"{name}/{member.filename}", content
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise WordvaneError(
            f"{name}: the archive is cut off, damaged or locked: {error}"
        ) from error


def _seekable(name: str, stream: IO[bytes]) -> IO[bytes]:
    """Zip and Parquet keep their index at the end, so a download is copied to disk first."""
    if isinstance(stream, io.BufferedReader | io.BytesIO) and stream.seekable():
        return stream
    import shutil
    import tempfile

    with reading(name):
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
    return copy
