"""Where everything lies in a KenLM binary file.

After the header come the hashes of the words, any quantisation tables, a table for each order, and
perhaps the spellings. The file stores no offsets: they all follow from the counts of n-grams.
"""

import math
import struct
from typing import NamedTuple

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.settings.language_model import MAX_ORDER
from wordvane.storage.foreign import Cursor

SIGNATURE = b"mmap lm http://kheafield.com/code "
VERSION = b"format version 5\n"
# Known values, which show the byte order and the sizes of the machine that wrote them.
PREAMBLE = struct.pack("<56s3f3IQ", SIGNATURE + VERSION, 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
PROBING, REST_PROBING, TRIE, QUANTIZED_TRIE, ARRAY_TRIE, QUANTIZED_ARRAY_TRIE = range(6)
MAX_QUANTIZED_BITS = 25
MAX_WORDS = 1 << 30
# A probability is stored without its sign.
PROBABILITY_BITS, BACKOFF_BITS = 31, 32
WORD_BUCKET = np.dtype([("hash", "<u8"), ("id", "<u4")])

# The columns of `Layout.levels`, which has a row for each order. Entries are STRIDE bits apart.
# Each of their four fields has three columns: its first bit in the file, its width, and the byte at
# which its table lies, or 0. A weight's table holds its quantised values. A pointer's table has
# HIGH_VALUES items: for each value of the bits left out, the first entry that reaches it.
COUNT, ENTRIES, STRIDE, HIGH_VALUES = range(4)
KEY, PROBABILITY, BACKOFF, POINTER, COLUMNS = range(4, 17, 3)
WIDTH, TABLE = 1, 2
HASH_BITS = 64


class Layout(NamedTuple):
    structure: str
    """`probing` or `trie`."""
    levels: np.ndarray
    hashes: np.ndarray
    """The hash of each word after `<unk>`, by the file's ids."""
    spellings: np.ndarray | None


class _Bits(NamedTuple):
    offset: int = 0
    width: int = 0
    table: int = 0


def read_layout(data: np.ndarray, name: str) -> Layout:
    """Raises ValueError unless every table lies inside the file."""
    cursor = Cursor(data)
    _check_version(data[: len(PREAMBLE)].tobytes(), name)
    cursor.skip(len(PREAMBLE))
    order, multiplier, kind, has_spellings, version = cursor.read("<B3xfI?3xI")
    if not 2 <= order <= MAX_ORDER:
        raise ValueError(f"its order is {order}, and 2 to {MAX_ORDER} are read")
    counts = cursor.read(f"<{order}Q4x")
    is_trie = kind >= TRIE
    if kind > QUANTIZED_ARRAY_TRIE or version != is_trie:
        raise ValueError(f"KenLM has no data structure {kind} of version {version}")
    if not 0 < counts[0] < MAX_WORDS or max(counts) > 8 * len(data):
        raise ValueError(f"it declares {sum(counts):,} n-grams in {len(data):,} bytes")
    if is_trie:
        hashes, levels = _trie_hashes(cursor, counts[0]), _trie_levels(cursor, counts, kind)
    else:
        buckets = [_buckets(count, multiplier) for count in counts]
        hashes = _probing_hashes(cursor, counts[0], buckets[0])
        levels = _probing_levels(cursor, counts, buckets, kind)
    spellings = data[cursor.at :] if has_spellings else None
    return Layout("trie" if is_trie else "probing", np.array(levels, np.int64), hashes, spellings)


def _check_version(start: bytes, name: str) -> None:
    stated = start[len(SIGNATURE) :]
    if PREAMBLE.startswith(start):
        return
    if stated.startswith(b"incomplete"):
        problem = "build_binary did not finish writing it"
    elif stated.startswith(VERSION):
        problem = "its header is damaged, or it was built on a big-endian or an old 32-bit machine"
    else:
        problem = "it is damaged, or not of KenLM's format version 5, the one in use since 2011"
    raise WordvaneError(f"{name}: {problem}; build it again, or use its ARPA file")


def _level(
    cursor: Cursor, count: int, entries: int, stride: int, *fields: _Bits, high_values: int = 0
) -> list[int]:
    """A row of `Layout.levels`, for entries that start at the cursor."""
    row = [count, entries, stride, high_values]
    for offset, width, table in fields:
        row += 8 * cursor.at + offset, width, table
    return row + [0] * (COLUMNS - len(row))


def _buckets(count: int, multiplier: float) -> int:
    if not 1 <= multiplier < 1e9:
        raise ValueError(f"its hash tables have {multiplier:g} buckets for each entry")
    return max(count + 1, math.floor(np.float32(multiplier) * np.float32(count)))


def _probing_hashes(cursor: Cursor, count: int, buckets: int) -> np.ndarray:
    version, words = cursor.read("<II")
    table = cursor.array(WORD_BUCKET, buckets)
    used = table[table["hash"] != 0]
    if version or len(used) != words - 1 or words > count + 1 or (used["id"] >= words).any():
        raise ValueError("its table of words does not match its header")
    hashes = np.zeros(words, np.uint64)
    hashes[used["id"]] = used["hash"]
    return hashes[1:]


def _probing_levels(
    cursor: Cursor, counts: tuple[int, ...], buckets: list[int], kind: int
) -> list[list[int]]:
    """An entry is a hash, a probability, a back-off, and perhaps a rest cost, which is unused."""
    levels = []
    for order, count in enumerate(counts, 1):
        is_top = order == len(counts)
        key, entries = (0, count + 1) if order == 1 else (HASH_BITS, buckets[order - 1])
        stride = key + (32 if is_top else 96 if kind == REST_PROBING else 64)
        fields = [_Bits(0, key), _Bits(key, PROBABILITY_BITS)]
        fields += [] if is_top else [_Bits(key + 32, BACKOFF_BITS)]
        levels.append(_level(cursor, count, entries, stride, *fields))
        cursor.skip(entries * stride // 8)
    return levels


def _trie_hashes(cursor: Cursor, count: int) -> np.ndarray:
    (words,) = cursor.read("<Q")
    hashes = cursor.array("<u8", count)[:words]
    if words >= count or (hashes[1:] < hashes[:-1]).any():
        raise ValueError("its table of words is out of order")
    return hashes


def _trie_levels(cursor: Cursor, counts: tuple[int, ...], kind: int) -> list[list[int]]:
    """An entry is an n-gram's first word, its weights, and a pointer to those that end with it."""
    word = _Bits(0, counts[0].bit_length())
    weights = _weight_fields(cursor, len(counts), word.width, kind)
    unigram = (_Bits(), _Bits(0, PROBABILITY_BITS), _Bits(32, BACKOFF_BITS), _Bits(64, 56))
    levels = [_level(cursor, counts[0], counts[0], 128, *unigram)]
    cursor.skip(16 * (counts[0] + 2))
    for count, longer, fields in zip(counts[1:], [*counts[2:], None], weights, strict=True):
        stride, high_values = word.width + sum(each.width for each in fields), 0
        if longer is not None:
            pointer = _Bits(stride, longer.bit_length())
            if kind >= ARRAY_TRIE:
                pointer, high_values = _compressed(cursor, pointer, count + 1, longer)
            fields.append(pointer)
            stride += pointer.width
        levels.append(_level(cursor, count, count, stride, word, *fields, high_values=high_values))
        cursor.skip(((count + 1) * stride + 7) // 8 + 8)
    return levels


def _weight_fields(cursor: Cursor, order: int, offset: int, kind: int) -> list[list[_Bits]]:
    """From the bigrams up: the probability, and below the top order the back-off."""
    if kind not in (QUANTIZED_TRIE, QUANTIZED_ARRAY_TRIE):
        both = (_Bits(offset, PROBABILITY_BITS), _Bits(offset + PROBABILITY_BITS, BACKOFF_BITS))
        return [*(list(both) for _ in range(order - 2)), [both[0]]]
    version, probability, backoff = cursor.read("<3B5x")
    if version != 2 or not all(0 < bits <= MAX_QUANTIZED_BITS for bits in (probability, backoff)):
        raise ValueError(f"KenLM has no quantisation {version} of {probability} and {backoff} bits")

    def quantized(at: int, bits: int) -> _Bits:
        return _Bits(at, bits, cursor.skip(4 << bits))

    middle = [
        [quantized(offset + backoff, probability), quantized(offset, backoff)]
        for _ in range(order - 2)
    ]
    return [*middle, [quantized(offset, probability)]]


def _compressed(cursor: Cursor, plain: _Bits, pointers: int, largest: int) -> tuple[_Bits, int]:
    """Pointers rise, so their high bits go in a table (Raj and Whittaker, 2003).

    The file says how many bits may go. As many went as made it smallest.
    """
    table = -(-cursor.at // 8) * 8 + 8
    version, most = cursor.read("<2B")
    if version:
        raise ValueError(f"KenLM has no pointer compression of version {version}")
    widths = range(plain.width, max(0, plain.width - most) - 1, -1)
    width = min(widths, key=lambda each: 64 * (largest >> each) + pointers * each)
    high_values = (largest >> width) + 1
    cursor.skip(8 * high_values + 13)  # the rest of 8 bytes of header, and 7 for alignment
    return _Bits(plain.offset, width, table), high_values
