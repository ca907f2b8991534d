"""Recognising a model file by its content. A new format is one more entry in FORMATS."""

import io
import os
import pkgutil
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from wordvane.errors import WordvaneError
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import is_container
from wordvane.storage.files import FileSource, files_at, format_suffix, local_path
from wordvane.storage.reader import Input, open_input

VECTORS, LANGUAGE_MODEL = "word vectors", "a language model"
WORD_MODEL, CORPUS = "a word model", "a prepared corpus"
DECIMAL = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Format(NamedTuple):
    holds: str | None
    """VECTORS or LANGUAGE_MODEL; None if only the reader can tell."""
    matches: Callable[[bytes], object]
    """Whether a file that starts with these bytes (64 KiB, decompressed) is of this format."""
    reader: str
    """The import path of a function of `Input` and `LoadSettings`, which is imported on use."""


def _is_word2vec(head: bytes) -> bool:
    """word2vec's text or binary format, or GloVe's, which has no header."""
    header = re.match(rb"(?:\xef\xbb\xbf)?(\d{1,12})[ \t]+(\d{1,9})[ \t\r]*\n", head)
    body = head[header.end() :] if header else head
    if header and re.search("[\0-\x08\ufffd]|^$", body[:4096].decode(errors="replace")[:-3]):
        return True  # binary
    rows = [line.split()[1:] for line in body.splitlines()[:-1][:5] or body.splitlines()]
    dim = int(header[2]) if header else min(map(len, rows), default=0)
    numbers = [field for row in rows for field in row[-dim:]]
    has_fractions = any(b"." in field for field in numbers)
    is_regular = bool(header) and all(len(row) == dim for row in rows)
    return bool(dim and (has_fractions or is_regular) and all(map(DECIMAL.fullmatch, numbers)))


WORDVANE = Format(None, is_container, "wordvane.storage.container:read_record")
PARQUET = Format(VECTORS, re.compile(rb"PAR1\x15").match, "wordvane.vectors.loading:read_parquet")
ARPA = Format(
    LANGUAGE_MODEL,  # comments may precede the header, and the tokenizer's can be over 64 KiB
    re.compile(
        rb"(?im)\A# wordvane tokenizer: |^(?:\xef\xbb\xbf)?[ \t]*\\data\\\s+ngram\s+\d+\s*="
    ).search,
    "wordvane.lm.arpa.read:read_arpa",
)
FASTTEXT_SIGNATURE = b"\xba\x16\x4f\x2f"
# Old files start with the options, of which the loss, the model and the n-gram lengths are small.
OLD_FASTTEXT = rb"(?s:..\0\0.{20}([\1-\3]\0\0\0){2}....(.\0\0\0){2})"
FASTTEXT = Format(
    VECTORS,
    re.compile(FASTTEXT_SIGNATURE + b"|" + OLD_FASTTEXT).match,
    "wordvane.vectors.formats.fasttext:read_fasttext",
)
KENLM = Format(
    LANGUAGE_MODEL, re.compile(rb"mmap lm http://khea").match, "wordvane.lm.kenlm.model:read_kenlm"
)
GENSIM = Format(  # any pickle; the reader refuses those that are not gensim's
    None, re.compile(rb"\x80[\2-\5]").match, "wordvane.compat.gensim.pickles.models:read_record"
)
WORD2VEC = Format(VECTORS, _is_word2vec, "wordvane.vectors.loading:read_word2vec")
# The first match wins, so formats with a signature come first.
FORMATS = [WORDVANE, PARQUET, KENLM, FASTTEXT, GENSIM, ARPA, WORD2VEC]


def format_of(file: Input) -> Format | None:
    return next((each for each in FORMATS if each.matches(file.head)), None)


def read_model(source: FileSource, settings: LoadSettings, wanted: str | None) -> tuple[str, Any]:
    """The file's name and its content, which for a `.wv` file is a `Record`."""

    def is_candidate(file: Input) -> bool:
        found = format_of(file)
        return found is not None and (wanted is None or found.holds in (wanted, None))

    with open_input(_joined_parquet(source) or source, is_candidate) as file:
        # The text formats have no signature, and their readers can say best what is wrong.
        found = format_of(file) or (ARPA if wanted == LANGUAGE_MODEL else WORD2VEC)
        if wanted and found.holds not in (wanted, None):
            raise WordvaneError(f"{file.name} holds {found.holds}, not {wanted}")
        return file.name, pkgutil.resolve_name(found.reader)(file, settings)


def _joined_parquet(source: FileSource) -> io.BytesIO | None:
    """One file for a folder of Parquet parts, as Spark and Dask write; None for anything else."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(local_path(source)):  # noqa: PTH112
        return None
    parts = files_at(source)
    if len(parts) < 2 or {*map(format_suffix, parts)} != {".parquet"}:
        return None
    import pyarrow.parquet

    joined = io.BytesIO()
    try:
        tables = [
            pyarrow.parquet.ParquetFile(part, page_checksum_verification=True).read()
            for part in parts
        ]
        pyarrow.parquet.write_table(pyarrow.concat_tables(tables), joined, compression="none")
    except (pyarrow.ArrowException, OSError) as error:
        reason = str(error).splitlines()[0]
        raise WordvaneError(f"{source}: its files are not parts of one table: {reason}") from error
    joined.name = os.fspath(source)
    joined.seek(0)
    return joined


def content_of(file: Input) -> str | None:
    """What a file holds, without loading it; None unless it is a model or a prepared corpus."""
    found = format_of(file)
    if found is WORDVANE:
        kind = re.search(rb'\\"kind\\": ?\\"([\w-]+)', file.head)
        name = kind[1].decode() if kind else "damaged model"
        if name.endswith("language-model"):
            return LANGUAGE_MODEL
        return {"vectors": VECTORS, "corpus": CORPUS}.get(name, f"a {name.replace('-', ' ')}")
    if found is PARQUET:
        return VECTORS if set(parquet_columns(file)) - {"count"} == {"word", "vector"} else None
    return found.holds if found else None


def parquet_columns(file: Input) -> list[str]:
    """The names of a Parquet file's columns; none if the file is not Parquet."""
    import pyarrow.parquet

    try:
        with file.random_access() as whole:
            return list(pyarrow.parquet.read_schema(whole).names)
    except (pyarrow.ArrowException, OSError):
        return []
