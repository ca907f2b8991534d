"""File names: URLs, suffixes, and expanding a folder or a glob into its files."""

import glob
import logging
import os
import re
from pathlib import Path
from typing import IO, Any

from wordvane.errors import WordvaneError, without_credentials

Location = str | os.PathLike[str]
"""A path or a URL; `-` is standard input or output."""
FileSource = Location | IO[Any]
"""A location, or a file object that is open for reading."""

STANDARD_STREAM = "-"
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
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
    """Whether an output of this name is compressed. Inputs are recognised by their content."""
    return Path(location).suffix.lower() in COMPRESSED_SUFFIXES


def files_at(location: Location) -> list[str]:
    """Expands a name, a folder or a glob into sorted file names. Finding none is an error."""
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
    # Skip models, so that a run that saved one in the corpus folder can be repeated.
    texts = [file for file in files if not exists or format_suffix(file) != ".wv"] or files
    if len(texts) < len(files):
        logging.getLogger(__name__).info(f"{location}: leaving out the .wv files in the folder.")
    return list(dict.fromkeys(str(Path(file)) for file in texts))


def glob_matches(pattern: str) -> list[str]:
    """Hidden files are left out, as a shell leaves them."""
    return sorted(glob.glob(pattern, recursive=True)) if "\0" not in pattern else []  # noqa: PTH207
