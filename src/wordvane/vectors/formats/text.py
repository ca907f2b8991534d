"""The text format of word2vec, fastText and GloVe: each line is a key and its numbers."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from wordvane.break_even import worth_loading
from wordvane.errors import WordvaneError
from wordvane.parallel import in_order
from wordvane.settings.vectors import LoadSettings
from wordvane.vectors.formats.layout import NUMBER, RowLayout, is_decimal
from wordvane.vectors.formats.rows import ParsedRows

BLOCK_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 25
KERNELS = "wordvane.storage.decimals"
# Twice Python's speed: a file's size is known, so the kernel's whole cost must be repaid.
BYTES_PER_SECOND = 1.6e8
# Ends the last line, and lets the kernel read whole words of memory near the end.
PADDING = b"\n" + bytes(32)
MAX_NUMBER_BYTES = 18


class _Parsed(NamedTuple):
    rows: ParsedRows
    lines: int
    problem: str | None
    """What is wrong with the line after those."""


def read_text(
    head: bytes,
    stream: BinaryIO,
    name: str,
    layout: RowLayout,
    settings: LoadSettings,
    size: int,
    dtype: Any = np.float32,
) -> Generator[ParsedRows]:
    """`head` ends with a whole line; `size` is a guess at how many bytes will be read."""
    parse = partial(_parse_block, dim=layout.dim, trust_dim=settings.dim is not None, dtype=dtype)
    line = 1 + head.count(b"\n", 0, layout.start)

    def blocks() -> Iterator[tuple[bytes, bool]]:
        block, done = head[layout.start :] + PADDING, 0
        while block != PADDING:
            done += len(block)
            yield (
                block,
                dtype == np.float32 and worth_loading(KERNELS, max(size, done) / BYTES_PER_SECOND),
            )
            block = b"".join([stream.read(BLOCK_BYTES), read_rest_of_line(stream, name), PADDING])

    for rows, lines, problem in in_order(parse, blocks(), settings.threads, most=settings.threads):
        yield rows
        line += lines
        if problem:
            raise WordvaneError(f"{name}, line {line:,}: {problem}")


def read_rest_of_line(stream: BinaryIO, name: str) -> bytes:
    rest = stream.readline(MAX_LINE_BYTES)
    if len(rest) == MAX_LINE_BYTES:
        raise WordvaneError(f"{name}: not a vector file: a line has over {len(rest):,} bytes")
    return rest


def text_rows(keys: list[bytes] | None, matrix: np.ndarray, separator: bytes = b" ") -> memoryview:
    """Lines with the fewest digits that give the same float32s back."""
    from wordvane.storage.decimals import print_rows

    prefixes = [b""] * len(matrix) if keys is None else [key + separator for key in keys]
    ends = np.cumsum(list(map(len, prefixes)))
    text = np.empty(ends[-1] + MAX_NUMBER_BYTES * (matrix.size + 1), np.uint8)
    bits = np.array(matrix, np.float32, order="C").view(np.uint32)
    starts = np.frombuffer(b"".join(prefixes), np.uint8)
    return text[: print_rows(starts, ends, bits, separator[0], text)].data


def parse_line(
    line: bytes, dim: int, trust_dim: bool, dtype: Any = np.float32
) -> tuple[bytes, np.ndarray]:
    """The rules for a row; the kernel takes only the lines on which they are plain."""
    fields = line.rsplit(None, dim)
    start = len(line) - len(line[len(fields[0]) * (len(fields) > dim) :].lstrip())
    # Only spaces and tabs pad a key: text from PDFs has form feeds. A key can even be a space.
    key, numbers = line[:start].strip(b" \t") or line[:start][:-1], fields[-dim:]
    if len(fields) < dim or not (key or line.startswith(b" ")):
        raise ValueError(f"{_shown(line)} has {len(fields) - 1} of {dim} numbers after its key")
    try:
        if line.find(b"_", start) > 0:
            raise ValueError  # Python alone reads 1_0 as a number
        with np.errstate(over="ignore"):
            vector = np.array(list(map(float, numbers)), dtype)
    except ValueError:
        wrong = next(field for field in numbers if not NUMBER.fullmatch(field))
        raise ValueError(f"expected {dim} numbers after the key, found {_shown(wrong)}") from None
    if not (finite := np.isfinite(vector)).all():
        raise ValueError(f"{_shown(numbers[finite.argmin()])} is not a finite {vector.dtype}")
    if not trust_dim and any(map(is_decimal, key.split()[1:])):
        raise ValueError(
            f"the row has more than {dim} numbers; if {_shown(key)} is its key, pass dim={dim}"
        )
    return key, vector


def _parse_block(job: tuple[bytes, bool], dim: int, trust_dim: bool, dtype: Any) -> _Parsed:
    block, compiled = job
    end = len(block) - len(PADDING)
    text = np.frombuffer(block, np.uint8)
    capacity = min(int(np.count_nonzero(text == ord("\n"))), len(block) // (2 * dim) + 1)
    matrix, spans = np.empty((capacity, dim), dtype), np.empty((capacity, 2), np.intp)
    scan = _kernel() if compiled else None
    keys: list[bytes] = []
    at = lines = 0
    while at < end:
        if scan:
            at, found = scan(text, at, end, matrix[len(keys) :], spans)
            keys += [block[start:stop] for start, stop in spans[:found].tolist()]
            lines += found
            if at >= end:
                break
        stop = block.index(b"\n", at)
        if (line := block[at:stop]).strip():
            try:
                key, matrix[len(keys)] = parse_line(line, dim, trust_dim, dtype)
            except ValueError as error:
                return _Parsed(ParsedRows(keys, matrix[: len(keys)]), lines, str(error))
            keys.append(key)
        at, lines = stop + 1, lines + 1
    return _Parsed(ParsedRows(keys, matrix[: len(keys)]), lines, None)


def _kernel() -> Callable[..., tuple[int, int]]:
    from wordvane.storage.decimals import parse_rows

    return parse_rows


def _shown(text: bytes) -> str:
    return repr(text[:40].strip().decode(errors="replace") + "..." * (len(text) > 40))
