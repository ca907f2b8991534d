"""Decoding a stream to UTF-8, in chunks that end where a line or a token does."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

from wordvane.errors import WordvaneError
from wordvane.storage.reader import Input
from wordvane.text.sources.blocks import (
    BLOCK_BYTES,
    CHINESE_STOPS,
    MAX_LINE_BYTES,
    MAX_TOKEN_BYTES,
    count_byte,
    too_long,
)

FILE_BLOCKS = 8  # threads need long batches, and a file has no sender to wait for
CHECKED_BYTES = 1 << 14  # one wide character slows the decoding of all that follows it


def utf8_chunks(
    stream: IO[bytes],
    name: str,
    encoding: str,
    undecodable: str = "strict",
    *,
    streaming: bool = False,
) -> Iterator[bytes]:
    """The stream as UTF-8 without a byte order mark."""
    decoder = codecs.getincrementaldecoder(encoding)(undecodable)
    read = getattr(stream, "read1" if streaming else "read")
    line, started = 1, False
    while True:
        raw = read(BLOCK_BYTES)
        if not started and raw.startswith(codecs.BOM_UTF8) and not encoding.startswith("utf-8"):
            raise WordvaneError(f"{name}: is marked as UTF-8, not {encoding}; leave encoding out")
        try:
            if encoding == "utf-8":
                chunk = _checked_utf8(decoder, raw)
            else:
                chunk = decoder.decode(raw, final=not raw).encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
            raise WordvaneError(
                f"{name}, line {line:,}: not {encoding.upper()} text; if it is text, pass "
                "--encoding (encoding= in Python); Windows often saves gb18030, cp1252 or utf-16. "
                "For a few bad bytes, pass --undecodable replace"
            ) from None
        if b"\0" in chunk:
            line += chunk.count(b"\n", 0, chunk.index(b"\0"))
            raise WordvaneError(
                f"{name}, line {line:,}: holds a NUL byte, so it is a binary file; "
                "if it is UTF-16 text, pass --encoding utf-16"
            )
        if not raw and not chunk:
            return
        yield chunk if started else chunk.removeprefix(codecs.BOM_UTF8)
        line, started = line + count_byte(chunk, b"\n"), True


def _checked_utf8(decoder: codecs.IncrementalDecoder, raw: bytes) -> bytes:
    """Valid bytes pass as they are, since encoding them again costs more than the check."""
    data, end = decoder.getstate()[0] + raw, 0
    try:
        while valid := codecs.utf_8_decode(data[end : end + CHECKED_BYTES], "strict", not raw)[1]:
            end += valid
    except UnicodeDecodeError:
        return decoder.decode(raw, final=not raw).encode()
    decoder.setstate((data[end:], 0))
    return data[:end]


def whole_lines(
    chunks: Iterable[bytes], name: str, *, split_if_long: bool = False
) -> Iterator[bytes]:
    """The same bytes, split after line ends, or if need be between tokens. The last line ends."""
    held: list[bytes | memoryview] = []
    size, line_is_open = 0, False
    for chunk in filter(None, chunks):
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        for ends in ((b" ", b"\t"), CHINESE_STOPS) if split_if_long else ():
            end = end or max(chunk.rfind(each) + len(each) if each in chunk else 0 for each in ends)
        if end:
            yield b"".join([*held, memoryview(chunk)[:end]])
            held, size = [], 0
        held.append(chunk[end:])
        size, line_is_open = size + len(chunk) - end, not chunk.endswith(b"\n")
        if size > (MAX_TOKEN_BYTES if split_if_long else MAX_LINE_BYTES):
            raise too_long(name, "token" if split_if_long else "line")
    if line_is_open:
        yield b"".join([*held, b"\n"])


def with_line_feeds(block: bytes) -> bytes:
    """Whole lines, each ending in LF alone."""
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def lines_of(block: bytes) -> list[str]:
    """The lines of a block. `str.splitlines` would also break at form feeds and the like."""
    return list(map(bytes.decode, block.splitlines()))


def streaming_lines(file: Input, chunks: Iterator[bytes]) -> Iterator[list[str]]:
    """Every line of a file or of standard input, empty ones too, in batches as they arrive."""
    blocks = whole_lines(without_returns(chunks), file.name)
    while some := list(islice(blocks, 1 if file.path is None else FILE_BLOCKS)):
        yield [line for block in some for line in lines_of(block)]


def in_large_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Joins chunks, since each block of records costs a millisecond of Python under the GIL."""
    held, size = [], 0
    for chunk in chunks:
        held.append(chunk)
        if (size := size + len(chunk)) > 2 * BLOCK_BYTES:
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)


def without_returns(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Once a line feed has been seen, only line feeds end lines, as for `wc -l` and `paste`."""
    has_line_feeds = False
    for chunk in chunks:
        has_line_feeds = has_line_feeds or b"\n" in chunk
        yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b" ") if has_line_feeds else chunk
