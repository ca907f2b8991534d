"""Every source is converted to blocks of bytes, which never end within a token."""

import contextlib
import itertools
import sys
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.storage.keys import encode_key

BLOCK_BYTES = 1 << 20
MAX_LEADING_NUMBERS = 1000
END_OF_TOKEN = b"\0"
END_OF_SENTENCE = b"\xfd"  # UTF-8 never uses it
BLOCK_INTEGERS = 1 << 17
BLOCK_ITEMS = 1 << 15
MAX_TOKEN_BYTES = 1 << 24
MAX_LINE_BYTES = 1 << 27  # text8 is one line of 100 MB
# Unsegmented Chinese has no spaces, but no word spans these.
CHINESE_STOPS = ("。".encode(), "，".encode(), "\u3000".encode())


class Block(NamedTuple):
    data: bytes
    is_text: bool
    """UTF-8 lines that are still to be tokenised; otherwise tokens, to be kept as they are."""


def too_long(name: str, what: str) -> WordvaneError:
    limit = MAX_TOKEN_BYTES if what == "token" else MAX_LINE_BYTES
    return WordvaneError(
        f"{name}: a {what} is longer than the limit of {limit >> 20} MiB; split it or remove it"
    )


def within_limits(blocks: Iterable[Block], name: str) -> Iterator[Block]:
    """Passes the blocks on, and fails at a token or a line that is too long."""
    line_ends = (b"\n", b"\r", END_OF_SENTENCE)
    token_ends = (*line_ends, b" ", b"\t", END_OF_TOKEN, *CHINESE_STOPS)
    limits = ("token", token_ends, MAX_TOKEN_BYTES), ("line or cell", line_ends, MAX_LINE_BYTES)
    for block in blocks:
        for what, ends, limit in limits if block.is_text else limits[:1]:
            at = 0
            while len(block.data) - at > limit:
                if not (at := max(block.data.rfind(end, at, at + limit + 1) for end in ends) + 1):
                    raise too_long(name, what)
        yield block


def count_byte(data: bytes | bytearray, byte: bytes) -> int:
    """Ten times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte[0]))


def item_blocks(items: Iterable[Any], where: str = "the corpus") -> Iterator[Block]:
    """Blocks of texts or of token lists. Each item is one sentence; a missing one is empty."""
    if isinstance(items, np.ndarray) and items.ndim == 2 and np.can_cast(items.dtype, np.int64):
        yield from _matrix_blocks(items)
        return
    rest, head, numbers = iter(items), [], 0
    for item in rest:  # up to the first item that shows whether they are texts or token lists
        head.append(item)
        if not is_missing(item):
            numbers += 1
            if not isinstance(item, int | float) or numbers > MAX_LEADING_NUMBERS:
                break
    pack = text_blocks if not numbers or isinstance(head[-1], str) else _integer_blocks
    if not isinstance(items, list | tuple):  # an iterator may reuse one list for every item
        yield from pack(enumerate(itertools.chain(head, rest), 1), where)
        return
    fast_path = _texts_at_once if pack is text_blocks else _tokens_at_once
    for start in range(0, len(items), BLOCK_ITEMS):
        batch = items[start : start + BLOCK_ITEMS]
        block = fast_path(batch)
        yield from [block] if block else pack(enumerate(batch, start + 1), where)


def _texts_at_once(texts: Sequence[Any]) -> Block | None:
    """A fast path for short texts without line breaks. None if it does not apply."""
    with contextlib.suppress(TypeError, UnicodeEncodeError):
        if sum(map(len, texts)) <= 2 * BLOCK_BYTES:
            data = "\n".join([*texts, ""]).encode()
            if count_byte(data, b"\n") == len(texts) and b"\r" not in data:
                return Block(data, is_text=True)
    return None


def _tokens_at_once(sentences: Sequence[Any]) -> Block | None:
    """The same for short lists of words."""
    with contextlib.suppress(TypeError, UnicodeEncodeError):
        if set(map(type, sentences)) <= {list, tuple}:
            lengths = list(map(len, sentences))
            if sum(lengths) <= BLOCK_BYTES // 2:
                data = END_OF_SENTENCE.join([*map(str.encode, map("\0".join, sentences)), b""])
                if count_byte(data, END_OF_TOKEN) == sum(lengths) - len(lengths) + lengths.count(0):
                    return Block(data, is_text=False)
    return None


def is_missing(item: Any) -> bool:
    """Whether this is an empty cell of a table."""
    pandas = sys.modules.get("pandas")
    if item is getattr(pandas, "NA", None) or item is getattr(pandas, "NaT", None):
        return True
    return item is None or (isinstance(item, float | np.floating) and bool(item != item))


def _matrix_blocks(ids: np.ndarray) -> Iterator[Block]:
    step = max(1, BLOCK_INTEGERS // max(1, ids.shape[1]))
    for start in range(0, len(ids), step):
        rows = ids[start : start + step]
        yield _integers_as_tokens(rows.ravel(), np.arange(1, len(rows) + 1) * ids.shape[1])


def _integer_blocks(items: Iterator[tuple[int, Any]], where: str) -> Iterator[Block]:
    """Token lists, by a fast path for as long as they hold only 64-bit integers."""
    values, ends = array("q"), array("q")
    for number, item in items:
        tokens = item if type(item) is list else _as_list(item, where, number)
        try:
            values.fromlist(tokens)
        except (TypeError, OverflowError):
            items = itertools.chain([(number, tokens)], items)
            break
        ends.append(len(values))
        if len(values) + len(ends) >= BLOCK_INTEGERS:
            yield _integers_as_tokens(values, ends)
            values, ends = array("q"), array("q")
    if ends:
        yield _integers_as_tokens(values, ends)
    yield from _token_blocks(items, where)


def _integers_as_tokens(values: Any, ends: Any) -> Block:
    from wordvane.text.encode.scan import spell_integers

    arrays = np.array(values, np.int64), np.array(ends, np.int64)
    return Block(spell_integers(*arrays, END_OF_TOKEN[0], END_OF_SENTENCE[0]), is_text=False)


def text_blocks(items: Iterable[tuple[int, Any]], where: str) -> Iterator[Block]:
    lines: list[str] = []
    size = 0
    for number, item in items:
        if isinstance(item, str):
            lines.append(item.replace("\n", " ").replace("\r", " "))
        elif is_missing(item):
            lines.append("")
        elif isinstance(item, int | float):  # a spreadsheet's cell that happens to be a number
            lines.append(str(item))
        else:
            raise _item_error(where, number, item, "earlier ones are texts")
        size += len(lines[-1]) + 1
        if size >= BLOCK_BYTES:
            yield _joined_lines(lines, where, number)
            lines, size = [], 0
    if lines:
        yield _joined_lines(lines, where, number)


def _joined_lines(lines: list[str], where: str, last_number: int) -> Block:
    text = "\n".join([*lines, ""])
    try:
        return Block(text.encode(), is_text=True)
    except UnicodeEncodeError as error:
        number = last_number + 1 - text.count("\n", error.start)
        raise WordvaneError(
            f"{where}, item {number:,}: holds {text[error.start]!r}, which is half of a character; "
            "the text was cut or decoded wrongly"
        ) from None


def _token_blocks(items: Iterable[tuple[int, Any]], where: str) -> Iterator[Block]:
    sentences: list[bytes] = []
    size = separators = 0
    for number, item in items:
        tokens = item if type(item) in (list, tuple) else _as_list(item, where, number)
        try:
            sentence = "\0".join(tokens).encode("utf-8", "surrogatepass")
        except TypeError:
            sentence = _encoded_tokens(tokens, where, number)
        sentences.append(sentence)
        size += len(sentence) + 1
        separators += (len(tokens) or 1) - 1
        if size >= BLOCK_BYTES:
            yield _joined_sentences(sentences, separators, where)
            sentences, size, separators = [], 0, 0
    if sentences:
        yield _joined_sentences(sentences, separators, where)


def _joined_sentences(sentences: list[bytes], separators: int, where: str) -> Block:
    data = END_OF_SENTENCE.join([*sentences, b""])
    if count_byte(data, END_OF_TOKEN) != separators:
        raise WordvaneError(f"{where}: a token holds a NUL character; is this binary data?")
    return Block(data, is_text=False)


def _as_list(item: Any, where: str, number: int) -> list[Any]:
    if isinstance(item, np.ndarray) and item.ndim:
        return item.tolist()  # type: ignore[no-any-return]
    if is_missing(item):
        return []
    if isinstance(item, str):
        raise _item_error(where, number, item, "token lists were expected")
    if isinstance(item, bytes | bytearray):
        raise _item_error(where, number, item, "decode it first")
    if isinstance(item, Mapping) or not isinstance(item, Iterable):
        raise _item_error(where, number, item, "give texts, or lists such as [[1, 2], [2, 3]]")
    if isinstance(item, set | frozenset):  # a set's own order changes from run to run
        return sorted(item, key=str)
    return list(item)


def _encoded_tokens(tokens: list[Any], where: str, number: int) -> bytes:
    try:
        return END_OF_TOKEN.join(map(_encoded_token, tokens))
    except WordvaneError as error:
        raise WordvaneError(f"{where}, item {number:,}: {error}") from None


def _encoded_token(token: Any) -> bytes:
    # One empty cell makes pandas turn a column of ids into floats, exactly up to 2**53.
    if isinstance(token, float) and token.is_integer() and abs(token) < 2**53:
        return encode_key(int(token))
    return b"" if is_missing(token) else encode_key(token)


def _item_error(where: str, number: int, item: Any, advice: str) -> WordvaneError:
    return WordvaneError(
        f"{where}, item {number:,}: found {type(item).__name__} {item!r:.40}; {advice}"
    )
