"""Detecting the layout of a word2vec, fastText or GloVe file from its first bytes."""

import codecs
import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from wordvane.errors import WordvaneError

NUMBER = re.compile(rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.I)
# Deeplearning4j adds a third number, its count of documents.
HEADER = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,18})([ \t]+\d+)?[ \t\r]*(?:\n|\Z)")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
BLANK_LINES = re.compile(rb"\A\s*\n")
INVISIBLE_KEY = re.compile(rb"\A[\f\v\r]+ ")
SAMPLE_LINES = 12
MAX_DIM = 1_000_000

PICKLE = (
    "a pickle, such as gensim's .model or .kv, which can run code and is never loaded. If you "
    "trust it, convert it with two lines of Python: `import gensim; m = gensim.utils.SaveLoad.load"
    "({path!r})` and `getattr(m, 'wv', m).save_word2vec_format('vectors.bin', binary=True)`"
)
FOREIGN = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): PICKLE,
    (b"PK\x03\x04",): "a spreadsheet, a document or a NumPy archive, not a vector file",
    (b"\x93NUMPY",): "a NumPy array, which has no keys; use Vectors(words, numpy.load(...))",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16 text; save it as UTF-8",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "a web page; give the address of the file itself",
    (b"\\data\\", b"\n\\data\\"): "an ARPA language model, which holds no vectors",
}


class RowLayout(NamedTuple):
    binary: bool
    dim: int
    rows: int | None
    """The count in the header, if there is a header."""
    start: int
    """The offset of the first row."""

    @property
    def least_row_bytes(self) -> int:
        return 4 * self.dim + 1 if self.binary else 2 * self.dim


def is_decimal(field: bytes) -> bool:
    """Whether a field is a number that is not a plain integer, and so hardly part of a word."""
    return bool(NUMBER.fullmatch(field)) and not field.isdigit() and not field.isalpha()


def detect_layout(head: bytes, name: str, dim: int | None) -> RowLayout:
    for signatures, what in FOREIGN.items():
        if head.startswith(signatures):
            raise WordvaneError(f"{name} is {what.format(path=name)}")
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if columns := _numbered_columns(head[start:]):
        return RowLayout(False, dim or columns, None, head.index(b"\n") + 1)
    header = HEADER.match(head, start)
    if header is not None:
        lines = _sample(head[header.end() :])
        rows, stated = int(header[1]), int(header[2])
        is_first_row = header[3] and stated != 2 and {len(line) for line in lines} == {3}
        if not is_first_row and dim in (None, stated):
            if not 1 <= stated <= MAX_DIM:
                raise WordvaneError(f"{name}, line 1: the header says {stated:,} dimensions")
            binary = not _is_text(head[header.end() :], lines)
            if not binary and dim is None:
                _check_stated_dim(name, stated, lines)
            return RowLayout(binary, stated, rows, header.end())
        if dim is not None and dim != len(header[0].split()) - 1:
            raise WordvaneError(f"{name}, line 1: the header says {stated} dimensions, not {dim}")
    return RowLayout(False, dim or _usual_dim(head[start:], name), None, start)


def has_more_dimensions(head: bytes, name: str, dim: int) -> bool:
    """Whether the numbers before the last `dim` are the vector's, and not the ends of the keys."""
    try:
        layout = detect_layout(head, name, None)
    except WordvaneError:
        return False
    extras = (fields[-dim - 1] for fields in _sample(head) if len(fields) > dim + 1)
    return layout.dim > dim and (layout.rows is not None or any(map(is_decimal, extras)))


def _numbered_columns(text: bytes) -> int:
    """How many columns pandas numbered from 0 in a first line above decimals; else 0."""
    first, _, rest = text.partition(b"\n")
    names, row = first.split(), rest.partition(b"\n")[0].split()
    count = len(row) - 1
    if count < 2 or len(names) > len(row) or not all(map(is_decimal, row[1:])):
        return 0
    return count if names[-count:] == [b"%d" % column for column in range(count)] else 0


def _sample(text: bytes) -> list[list[bytes]]:
    lines = BLANK_LINES.sub(b"", text).split(b"\n", 2 * SAMPLE_LINES)[: 2 * SAMPLE_LINES]
    keyed = (INVISIBLE_KEY.sub(b"? ", line) for line in lines if line.strip())
    return list(map(bytes.split, keyed))[:SAMPLE_LINES]


def _trailing_numbers(fields: list[bytes]) -> int:
    return sum(1 for _ in takewhile(NUMBER.fullmatch, reversed(fields[1:])))


def _is_text(body: bytes, lines: list[list[bytes]]) -> bool:
    endings = [fields[-1].replace(b",", b".") for fields in lines if len(fields) > 1]
    numeric = sum(bool(NUMBER.fullmatch(ending)) for ending in endings)
    if 2 * numeric > len(lines):
        return True
    # Damaged text is still text: raw floats are hardly ever printable ASCII for long.
    values = b"".join(field for fields in lines for field in fields[1:])
    return values.isascii() and not CONTROL.search(body[:4096]) and bool(numeric or values[32:])


def _check_stated_dim(name: str, stated: int, lines: list[list[bytes]]) -> None:
    if len(lines) > 2 and all(len(fields) > stated + 1 for fields in lines):
        found = min(map(_trailing_numbers, lines))
        if found > stated:
            raise WordvaneError(
                f"{name}, line 2: the header says {stated} dimensions and the rows have {found} "
                f"numbers; correct the header, or pass dim={stated} if the rest belong to the keys"
            )


def _usual_dim(text: bytes, name: str) -> int:
    lines = _sample(text)
    if not lines:
        raise WordvaneError(f"{name} is empty")
    if len(lines) == 1 and b"\r" in text.strip():
        raise WordvaneError(f"{name}: lines end in a bare CR; save the file with LF or CRLF")
    if len(lines) > 1 and all(is_decimal(fields[0]) for fields in lines):
        raise WordvaneError(
            f"{name}, line 1: the rows have numbers and no keys; put each key first"
        )
    counts = Counter(filter(None, map(_trailing_numbers, lines)))
    if 2 * counts.total() < len(lines):
        raise WordvaneError(
            f"{name}, line 1: not a vector file, whose rows are a key and numbers with spaces or "
            f"tabs between them; it starts {text[:40].decode(errors='replace')!r}"
        )
    return min(counts, key=lambda dim: (-counts[dim], dim))
