"""Telling what a source is (files, a table, an iterable) and what format it holds."""

import io
import itertools
import logging
import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import IO, Any, Literal

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.storage.files import format_suffix, is_compressed
from wordvane.text.sources.arrow import frame_blocks, parquet_blocks
from wordvane.text.sources.blocks import Block, item_blocks
from wordvane.text.sources.csv import delimited_blocks
from wordvane.text.sources.files import (
    FILE_NAME,
    URL,
    Files,
    files_at,
    locations_of,
    opened,
    seekable,
    unpacked,
    zip_members,
)
from wordvane.text.sources.jsonl import json_blocks, record_blocks, starts_with_record
from wordvane.text.sources.lines import utf8_chunks, whole_lines

__all__ = ["Files", "file_blocks", "holds_lines", "plain_blocks", "source_blocks"]

ARPA_HEADER = re.compile(rb"(?m)^\\data\\\s+ngram\s+1\s*=")
VECTOR_FILE = re.compile(rb"(?:\d+ \d+ ?\r?\n)?(?:\S+(?: -?\d+\.\d+(?:e-?\d+)?){2,} ?\r?\n){2}")
PARQUET = (".parquet", ".pq")
HEAD_BYTES = 1 << 16
UNREADABLE = {
    (".xlsx", ".xls", ".ods"): "a spreadsheet; save it as CSV in UTF-8",
    (".docx", ".pdf", ".epub", ".rtf", ".odt"): "a document; save it as plain text",
    (".tar", ".tgz", ".7z", ".rar"): "an archive that cannot be read as it is; unpack it first",
}

log = logging.getLogger(__name__)


def source_blocks(
    source: Any, settings: ReadingSettings, *, cut_long_lines: bool
) -> Generator[Block, None, None]:
    """Reads any source, once."""
    if (locations := locations_of(source)) is not None:
        plain = isinstance(source, Files) and source.plain
        # Listed first, so that a misspelt last name does not wait for the others to be read.
        files = [file for location in locations for file in files_at(location)]
        if len(files) > len(locations):
            log.info(f"Reading {len(files):,} files.")
        for file in files:
            yield from file_blocks(file, settings, cut_long_lines, plain=plain)
    elif isinstance(source, io.IOBase):
        name = str(getattr(source, "name", "the stream"))
        readable: Any = source
        if isinstance(source, io.TextIOBase):  # already decoded, but it may still be a table
            readable = SimpleNamespace(read=lambda size: source.read(size).encode())
            settings = replace(settings, encoding="utf-8")
        yield from _stream_blocks(name, readable, settings, cut_long_lines)
    elif (blocks := frame_blocks(source, settings.column)) is not None:
        yield from blocks
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        yield from _iterable_blocks(source, settings, cut_long_lines)
    else:
        raise WordvaneError(
            f"cannot read text from {type(source).__name__} {source!r:.40}; "
            "give files, a table, or an iterable of texts or of token lists"
        )


def file_blocks(
    file: str, settings: ReadingSettings, cut_long_lines: bool, *, plain: bool
) -> Generator[Block, None, None]:
    with opened(file) as (name, stream):
        read = plain_blocks if plain else _stream_blocks
        yield from read(name, unpacked(name, stream), settings, cut_long_lines)


def holds_lines(file: str, settings: ReadingSettings, *, plain: bool) -> bool:
    """Whether a file is UTF-8 with a sentence a line, so that reading can begin at any line."""
    if URL.fullmatch(file) or is_compressed(file) or settings.encoding != "utf-8":
        return False
    if plain or format_suffix(file) in (".zip", *PARQUET):
        return plain
    with opened(file) as (name, stream):
        return _kind_of_text(name, stream, settings)[0] == "lines"


def _iterable_blocks(
    source: Any, settings: ReadingSettings, cut_long_lines: bool
) -> Iterator[Block]:
    # A set's own order changes from run to run.
    items = iter(sorted(source, key=str) if isinstance(source, set | frozenset) else source)
    head = list(itertools.islice(items, 1))
    items = itertools.chain(head, items)
    first = head[0] if head else None
    names_a_file = isinstance(first, str) and FILE_NAME.fullmatch(first) and os.path.isfile(first)  # noqa: PTH113
    if isinstance(first, os.PathLike) or names_a_file:  # as from a search of a folder, in no order
        return source_blocks(Files(sorted(items, key=str)), settings, cut_long_lines=cut_long_lines)
    if isinstance(first, Mapping):
        return record_blocks(enumerate(items, 1), "the corpus", "item", settings.column)
    if settings.column is not None:
        raise WordvaneError(
            f"column is {settings.column!r}, but a {type(source).__name__} has no columns; "
            "give the table or its file's name, or leave column out"
        )
    return item_blocks(source if isinstance(source, np.ndarray | list | tuple) else items)


def plain_blocks(
    name: str, stream: IO[bytes], settings: ReadingSettings, cut_long_lines: bool
) -> Iterator[Block]:
    return _line_blocks(utf8_chunks(stream, name, settings.encoding), cut_long_lines)


def _line_blocks(chunks: Iterable[bytes], cut_long_lines: bool) -> Iterator[Block]:
    for data in whole_lines(chunks, cut_long_lines=cut_long_lines):
        yield Block(data, is_text=True)


def _stream_blocks(
    name: str, stream: IO[bytes], settings: ReadingSettings, cut_long_lines: bool
) -> Iterator[Block]:
    suffix = format_suffix(name)
    if suffix == ".zip":
        for member, content in zip_members(name, stream):
            yield from _stream_blocks(member, unpacked(member, content), settings, cut_long_lines)
        return
    if suffix in PARQUET:
        with seekable(name, stream) as file:
            yield from parquet_blocks(file, name, settings.column)
        return
    kind, chunks = _kind_of_text(name, stream, settings)
    if kind == "records":
        yield from json_blocks(chunks, name, settings.column, may_be_array=suffix == ".json")
    elif kind == "table":
        yield from delimited_blocks(chunks, name, settings.column, tabs=suffix == ".tsv")
    else:
        yield from _line_blocks(chunks, cut_long_lines)


def _kind_of_text(
    name: str, stream: IO[bytes], settings: ReadingSettings
) -> tuple[Literal["records", "table", "lines"], Iterator[bytes]]:
    """What a stream holds, and all of it as UTF-8; an error if it is not text to learn from."""
    suffix = format_suffix(name)
    if suffix == ".wv":
        raise WordvaneError(f"{name}: a saved corpus must be a local file, and the only source")
    for suffixes, what in UNREADABLE.items():
        if suffix in suffixes:
            raise WordvaneError(f"{name}: this is {what}")
    chunks = utf8_chunks(stream, name, settings.encoding)
    head = next(chunks, b"")
    chunks = itertools.chain([head], chunks)
    if ARPA_HEADER.search(head, 0, HEAD_BYTES):
        raise WordvaneError(
            f"{name}: this is an ARPA language model, not text; "
            "to combine or shrink models, use `wordvane lm mix` or `wordvane lm prune`"
        )
    if VECTOR_FILE.match(head) and settings.tokenizer == "auto":
        raise WordvaneError(
            f"{name}: this holds vectors, not text; leave it out, or name a tokenizer to read it"
        )
    if suffix in (".json", ".jsonl", ".ndjson") or starts_with_record(head):
        return "records", chunks
    return "table" if suffix in (".csv", ".tsv") or settings.column is not None else "lines", chunks
