"""Deciding whether a source names files or holds the text itself."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wordvane.settings.base import Validated
from wordvane.settings.text import DECODING, WORD_LISTS, ReadingSettings
from wordvane.storage.container import is_container_file
from wordvane.storage.files import (
    Location,
    files_at,
    format_suffix,
    glob_matches,
    is_file_object,
    is_url,
)
from wordvane.text.corpus import Corpus

URL = re.compile(r"[a-z][a-z0-9+]+://\S+", re.IGNORECASE)
FILE_NAME = re.compile(
    r".+\.(txt|csv|tsv|jsonl?|ndjson|parquet|zip|tar|tgz|gz|bz2|xz|zst|wv)", re.I
)
PARQUET_SUFFIXES = {".parquet", ".pq"}
WINDOWS_PATH = re.compile(r"[a-z]:[\\/].*", re.IGNORECASE)


@dataclass(frozen=True)
class Files:
    """Files, folders, globs and URLs, which must not be taken for texts even if none exists."""

    locations: Iterable[Location]
    plain: bool = False
    """Whether they hold a sentence a line even if they are named like tables, or start like one."""


def locations_of(source: Any) -> list[str] | None:
    """The paths or URLs that a source names; None if it holds the text itself."""
    if isinstance(source, str | os.PathLike):
        return [os.fspath(source)]
    if isinstance(source, Files):
        return [os.fspath(location) for location in source.locations]
    if isinstance(source, list | tuple) and source and _are_locations(source):
        return list(map(os.fspath, source))
    return None


def saved_corpus(source: Any) -> Any:
    """The source's one file, if that is a prepared corpus; otherwise None."""
    if is_file_object(source):
        return source if format_suffix(source) == ".wv" else None
    locations = locations_of(source) or []
    if len(locations) != 1:
        return None
    name = locations[0]
    return (
        name if (is_url(name) and format_suffix(name) == ".wv") or is_container_file(name) else None
    )


def refuse_unused_reading(settings: Validated, *sources: Any, also: Iterable[str] = ()) -> None:
    """Fails on an option for reading files or tables, if none of the sources is one.

    `also` names more options that a prepared corpus has no use for.
    """
    given = [source for source in sources if source is not None]
    has_list_file = any(isinstance(getattr(settings, name, None), str) for name in WORD_LISTS)
    decoding = () if has_list_file else DECODING
    is_prepared = [isinstance(each, Corpus) or bool(saved_corpus(each)) for each in given]
    if all(is_prepared):
        settings.refuse_given(
            [name for name in (*decoding, "column", "group_by", *also) if hasattr(settings, name)],
            "is for reading text, and a prepared corpus has been read",
        )
    if all(map(_is_in_memory, given)):
        settings.refuse_given(decoding, "is for reading files, and this text is in memory")
    # Listing folders may be slow, so it is done only if such an option is given.
    is_given = any(getattr(settings, name) != getattr(ReadingSettings, name) for name in decoding)
    if is_given and all(map(_is_all_parquet, given)):
        settings.refuse_given(decoding, "is for text files; Parquet is always UTF-8")


def _is_all_parquet(source: Any) -> bool:
    files = (file for location in locations_of(source) or () for file in files_at(location))
    suffixes = set(map(format_suffix, [source] if is_file_object(source) else files))
    return bool(suffixes) and suffixes <= PARQUET_SUFFIXES


def _is_in_memory(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return locations_of(source) is None and not any(map(is_file_object, source[:1]))
    return isinstance(source, Mapping) or hasattr(source, "columns")


def _are_locations(items: list[Any] | tuple[Any, ...]) -> bool:
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    first = items[:100]
    if any(isinstance(item, os.PathLike) for item in first):
        return True
    # One misspelt name among real files must give "not found", and not train on the names.
    return 2 * sum(map(os.path.isfile, first)) >= len(first) or all(
        map(_looks_like_location, items)
    )


def _looks_like_location(text: str) -> bool:
    if any(pattern.fullmatch(text) for pattern in (URL, FILE_NAME, WINDOWS_PATH)):
        return True
    is_pattern = text.endswith("*") and ("/" in text or os.sep in text)
    return os.path.exists(text) or (is_pattern and bool(glob_matches(text)))  # noqa: PTH110
