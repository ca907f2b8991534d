"""A list of keys (words or item ids) that can be searched in a mapped file without parsing it."""

import contextlib
import operator
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self, overload

import numpy as np

from wordvane.break_even import Budget
from wordvane.errors import WordvaneError
from wordvane.storage.container import Record

Key = str | int
KEY_TYPES = (str, int, np.integer)

# UTF-8 never uses these two bytes, so they cannot be part of a word.
TERMINATOR = b"\xfe"
INTEGER_MARK = b"\xff"
# A look-up in the stored index costs as much as adding about this many keys to a dictionary.
KEYS_PER_LOOKUP = 16
# Decoding one key alone costs as much as decoding about this many together.
KEYS_PER_DECODE = 8
TAKE_BLOCK = 1 << 16
DAMAGED = "the file's list of words is damaged; copy or download the file again"


def encode_key(key: Key) -> bytes:
    """A word as UTF-8; an integer as a mark and its digits, so that 7 and "7" stay apart."""
    if isinstance(key, str):
        return key.encode("utf-8", "surrogatepass")
    try:
        return INTEGER_MARK + b"%d" % operator.index(key)
    except TypeError:
        raise WordvaneError(f"{key!r} cannot be a key; keys are text or integers") from None


def decode_key(encoded: bytes) -> Key:
    try:
        if encoded[:1] == INTEGER_MARK:
            return int(encoded[1:])
        return encoded.decode("utf-8", "surrogatepass")
    except ValueError as error:
        raise WordvaneError(DAMAGED) from error


class KeyTable(Sequence[Key]):
    """Distinct keys in a fixed order. A key's position is its id.

    `data` holds each encoded key and a terminator; key i starts at `offsets[i]`. The first look-ups
    use the stored hash index, which touches only a few pages. After many, a dictionary is built.
    """

    is_spelt = True
    """False for the keys of a file that holds only their hashes, which cannot be listed."""

    def __init__(self, data: np.ndarray, offsets: np.ndarray | None = None) -> None:
        if offsets is None:
            offsets = np.concatenate([[0], np.flatnonzero(data == TERMINATOR[0]) + 1])
        self.data = data
        self.offsets = offsets
        self._lookup_budget, self._decode_budget = Budget(0), Budget(len(self))

    @classmethod
    def from_keys(cls, keys: Iterable[Key]) -> Self:
        listed: list[Any] = list(keys)
        with contextlib.suppress(TypeError):  # all at once, if they are all text
            if (text := "\0".join([*listed, ""])).count("\0") == len(listed):
                return cls(np.frombuffer(encode_key(text).replace(b"\0", TERMINATOR), np.uint8))
        return cls.from_encoded(map(encode_key, listed))

    @classmethod
    def from_encoded(cls, keys: Iterable[bytes]) -> Self:
        return cls(np.frombuffer(TERMINATOR.join([*keys, b""]), np.uint8))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        table = cls(record.arrays["data"], record.arrays["offsets"])
        table._hash_index = record.arrays["hashes"], record.arrays["rows"]
        table._lookup_budget = Budget(len(table) // KEYS_PER_LOOKUP)
        return table

    def to_record(self) -> Record:
        hashes, ids = self._hash_index
        arrays = {"data": self.data, "offsets": self.offsets, "hashes": hashes, "rows": ids}
        return Record("keys", arrays=arrays)

    @property
    def has_stored_index(self) -> bool:
        """Whether `find` can answer without first reading every key."""
        return self._lookup_budget.left > 0

    def stored_index_serves(self, lookups: int) -> bool:
        """Whether so many more calls of `find` cost less than building `key_to_id`."""
        return self._lookup_budget.left > lookups and "key_to_id" not in self.__dict__

    @property
    def has_integers(self) -> bool:
        return INTEGER_MARK in self.data.tobytes()

    def find(self, key: object) -> int:
        """The id of a key, or -1."""
        if not isinstance(key, KEY_TYPES):
            return -1
        if self._lookup_budget.left <= 0:
            return self.key_to_id.get(key, -1)  # type: ignore[arg-type]
        self._lookup_budget.spend(1)
        encoded = encode_key(key)  # type: ignore[arg-type]
        hashes, ids = self._hash_index
        wanted = np.uint32(zlib.crc32(encoded))
        for key_id in ids[hashes.searchsorted(wanted) : hashes.searchsorted(wanted, "right")]:
            if not 0 <= key_id < len(self):
                raise WordvaneError(DAMAGED)
            if self._encoded_at(key_id) == encoded:
                return int(key_id)
        return -1

    def keys_at(self, ids: Sequence[int]) -> Iterator[Key]:
        """Some keys, decoded one by one until decoding them all would have been cheaper."""
        one_by_one = "keys" not in self.__dict__ and self._decode_budget.spend(
            KEYS_PER_DECODE * len(ids)
        )
        return map((self if one_by_one else self.keys).__getitem__, ids)

    def starting_with(self, prefix: str) -> np.ndarray:
        """The ids of the words that start with a prefix, and of the integers whose digits do."""
        wanted = encode_key(prefix)
        ids = np.flatnonzero(self._first_bytes == wanted[0]) if wanted else np.arange(len(self))
        starts = self.offsets[ids]
        starts += self.data[starts] == INTEGER_MARK[0]
        for at, byte in enumerate(
            wanted[1:], 1
        ):  # a terminator ends the match, so this is in bounds
            matches = self.data[starts + at] == byte
            ids, starts = ids[matches], starts[matches]
        return ids

    def take(self, ids: np.ndarray) -> Self:
        """A table of the keys with these ids, in that order."""
        if len(ids) > TAKE_BLOCK:  # the indices below take 24 times the memory of the keys
            blocks = np.array_split(ids, len(ids) // TAKE_BLOCK + 1)
            return type(self)(np.concatenate([self.take(block).data for block in blocks]))
        starts = self.offsets[ids]
        lengths = self.offsets[ids + 1] - starts
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        sources = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return type(self)(self.data[sources], offsets)

    def joined(self, other: "KeyTable") -> Self:
        """These keys, then those of a table that shares none of them."""
        return type(self)(np.concatenate([self.data, other.data]))

    def encoded(self) -> list[bytes]:
        keys = self.data.tobytes().split(TERMINATOR)[:-1]
        if len(keys) != len(self):
            raise WordvaneError(DAMAGED)
        return keys

    @cached_property
    def keys(self) -> list[Key]:
        """Every key, decoded once."""
        data = self.data.tobytes()
        if INTEGER_MARK not in data and b"\0" not in data:  # all at once, ten times as fast
            keys: list[Any] = str(decode_key(data.replace(TERMINATOR, b"\0"))).split("\0")[:-1]
            if len(keys) == len(self):
                return keys
        return list(map(decode_key, self.encoded()))

    @cached_property
    def key_to_id(self) -> dict[Key, int]:
        """The id of every key."""
        return dict(zip(self.keys, range(len(self)), strict=True))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Key]:
        return iter(self.keys)

    def __contains__(self, key: object) -> bool:
        return self.find(key) >= 0

    @overload
    def __getitem__(self, key_id: int) -> Key: ...
    @overload
    def __getitem__(self, key_id: slice) -> list[Key]: ...
    def __getitem__(self, key_id: Any) -> Any:
        if "keys" in self.__dict__:
            return self.keys[key_id]
        if isinstance(key_id, slice):
            return [self[each] for each in range(len(self))[key_id]]
        return decode_key(self._encoded_at(range(len(self))[key_id]))

    def __repr__(self) -> str:
        return f"KeyTable({len(self):,} keys, from {self[:5]})"

    def _encoded_at(self, key_id: int) -> bytes:
        return self.data[self.offsets[key_id] : self.offsets[key_id + 1] - 1].tobytes()

    @cached_property
    def _first_bytes(self) -> np.ndarray:
        starts = self.offsets[:-1]
        return self.data[starts + (self.data[starts] == INTEGER_MARK[0])]  # type: ignore[no-any-return]

    @cached_property
    def _hash_index(self) -> tuple[np.ndarray, np.ndarray]:
        """The keys' CRC-32s in rising order, and the id of each."""
        hashes = np.fromiter(map(zlib.crc32, self.encoded()), np.uint64, len(self))
        pairs = np.sort(hashes << 32 | np.arange(len(self), dtype=np.uint64))
        return (pairs >> 32).astype(np.uint32), pairs.astype(np.int32)
