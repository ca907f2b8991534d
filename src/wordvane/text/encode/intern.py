"""String interning: a hash table with linear probing, which compiled code fills."""

from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import (
    eight_bytes,
    peek,
    pick,
    poke,
    prefetch_byte,
    stack_array,
    without_gathers,
)
from wordvane.storage.container import read_only
from wordvane.storage.keys import TERMINATOR, KeyTable

ABSENT = -1
END_OF_KEY = TERMINATOR[0]
MAX_KEYS = 1 << 30
LOW_32_BITS = (1 << 32) - 1
MULTIPLIER = 0x2545F4914F6CDD1D
SHORT = 11
NO_TAG = 1  # a tag's low 32 bits are 0
BATCH = 256  # look-ups that wait for memory together
FEWEST_TO_TRY = 32  # for a sentence, setting up vector loops costs more than they save

_batch = stack_array(np.int64, BATCH)


class Interner:
    """Gives each distinct byte string an id in a `KeyTable`, in order of first appearance.

    A slot is two int64: a fingerprint, then a tag beside the id plus one. The two hold a string
    of up to SHORT bytes whole, so most look-ups touch one cache line.
    """

    def __init__(self, expected: int = 0) -> None:
        self._slots = np.zeros(2 << max(8, (2 * expected).bit_length()), np.int64)
        self._data = np.empty(16 * self._capacity, np.uint8)
        self._offsets = np.zeros(self._capacity + 1, np.int64)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def keys(self) -> KeyTable:
        offsets = self._offsets[: self._size + 1]
        return KeyTable(self._data[: offsets[-1]], offsets)

    def ids_of_spans(
        self, data: np.ndarray, starts: np.ndarray, ends: np.ndarray, *, add: bool = True
    ) -> np.ndarray:
        """The id of each span of `data`; ABSENT if it is empty, or new and not to be added."""
        ids, done = np.empty(len(starts), np.int32), 0
        spans = read_only(data), read_only(starts), read_only(ends)
        while True:
            done, self._size = look_up(*spans, ids, done, *self.table, self._size, add)
            if done == len(ids):
                return ids
            self._grow(int(ends[done] - starts[done]))

    def ids_of_keys(self, keys: KeyTable, *, add: bool = True) -> np.ndarray:
        return self.ids_of_spans(keys.data, keys.offsets[:-1], keys.offsets[1:] - 1, add=add)

    @property
    def table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slots, the stored strings and their offsets, as `look_up` takes them."""
        return self._slots, self._data, self._offsets

    @property
    def _capacity(self) -> int:
        return len(self._slots) // 2 * 5 // 8

    def _grow(self, length: int) -> None:
        used = int(self._offsets[self._size])
        if used + length >= len(self._data):
            self._data = enlarged(self._data[:used], 2 * (used + length + 1))
        if self._size == self._capacity:
            if self._size >= MAX_KEYS:
                raise WordvaneError(f"the text has over {MAX_KEYS:,} distinct tokens; split it")
            old, self._slots = self._slots, np.zeros(2 * len(self._slots), np.int64)
            _rehash(old, self._slots)
            del old
            self._offsets = enlarged(self._offsets, self._capacity + 1)


def enlarged(array: np.ndarray, size: int) -> np.ndarray:
    """A copy followed by zeros, which take no memory until they are written."""
    larger = np.zeros(size, array.dtype)
    larger[: len(array)] = array
    return larger


@inline
def _mix(bits: int) -> int:
    bits = (bits ^ ((bits >> 32) & LOW_32_BITS)) * MULTIPLIER
    return bits ^ ((bits >> 29) & LOW_32_BITS)


@inline
def _next_bytes(data: np.ndarray, start: int) -> int:
    """Eight bytes as an integer, or as many as are left."""
    if start + 8 <= len(data):
        return eight_bytes(data, start)  # type: ignore[no-any-return]
    bits, at = 0, len(data)
    while at > start:
        at -= 1
        bits = bits << 8 | peek(data, at)
    return bits


@inline
def _first_bytes(bits: int, count: int) -> int:
    return bits & ~(-1 << 4 * count << 4 * count)  # one shift could not move all 64 bits


@inline
def _packed(head: int, rest: int, length: int) -> tuple[int, int]:
    """The fingerprint and the tag of a short string, from the 16 bytes that start with it."""
    rest = _first_bytes(rest, max(length - 8, 0))
    return _first_bytes(head, min(length, 8)), (length << 24 | rest) << 32


@inline
def _fingerprint_and_tag(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """A short string's bytes and length; or a hash and the length."""
    bits, length = 0, end - start
    if length <= SHORT:
        return _packed(_next_bytes(data, start), _next_bytes(data, start + 8), length)
    while start < end - 8:
        bits = _mix(bits + eight_bytes(data, start))
        start += 8
    return _mix(bits + eight_bytes(data, end - 8)), -length << 32


@inline
def _first_slot(fingerprint: int, tag: int, slots: np.ndarray) -> int:
    return ((_mix(fingerprint) + (tag >> 32)) * MULTIPLIER >> 30) & (len(slots) - 2)


@inline
def _equal(data: np.ndarray, start: int, stored: np.ndarray, offset: int, length: int) -> bool:
    """Compares two strings of more than 8 bytes."""
    at = length - 8
    while at > 0:
        if eight_bytes(data, start + at) != eight_bytes(stored, offset + at):
            return False
        at -= 8
    return eight_bytes(data, start) == eight_bytes(stored, offset)  # type: ignore[no-any-return]


@inline
def _try_first_slots(
    data: Any, starts: Any, ends: Any, ids: Any, first: int, count: int, slots: np.ndarray
) -> None:
    """Finds most tokens without a branch: the short ones that are in their first slot."""
    fingerprints, tags, first_slots, last_start = _batch(), _batch(), _batch(), len(data) - 16
    if last_start < 0 or count < FEWEST_TO_TRY:
        for each in range(count):
            poke(ids, first + each, ABSENT)
        return
    for each in range(count):
        start = peek(starts, first + each)
        length, at = peek(ends, first + each) - start, min(start, last_start)
        head, rest = eight_bytes(data, at), eight_bytes(data, at + 8)
        fingerprint, tag = _packed(head, rest, min(length, SHORT))
        poke(fingerprints, each, fingerprint)
        poke(tags, each, pick((length <= SHORT) & (at == start), tag, NO_TAG))
        poke(first_slots, each, _first_slot(fingerprint, tag, slots))
    for each in range(count):
        prefetch_byte(slots, 8 * peek(first_slots, each))
    for each in range(count):
        slot = peek(first_slots, each)
        entry, fingerprint = peek(slots, slot + 1), peek(fingerprints, each)
        hit = (peek(slots, slot) == fingerprint) & (entry & ~LOW_32_BITS == peek(tags, each))
        poke(ids, first + each, pick(hit, (entry & LOW_32_BITS) - 1, ABSENT))


@kernel
def look_up(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    ids: np.ndarray,
    first: int,
    slots: np.ndarray,
    stored: np.ndarray,
    offsets: np.ndarray,
    size: int,
    add: bool,
) -> tuple[int, int]:
    """Fills `ids` from `first` until the table is full; returns how far it got, and the size."""
    without_gathers()
    missed, fingerprints, tags, first_slots = _batch(), _batch(), _batch(), _batch()
    for batch in range(first, len(ids), BATCH):
        count, misses = min(BATCH, len(ids) - batch), 0
        _try_first_slots(data, starts, ends, ids, batch, count, slots)
        for span in range(batch, batch + count):
            poke(missed, misses, span)
            misses += peek(ids, span) == ABSENT
        for place in range(misses):
            span = peek(missed, place)
            fingerprint, tag = _fingerprint_and_tag(data, peek(starts, span), peek(ends, span))
            slot = _first_slot(fingerprint, tag, slots)
            prefetch_byte(slots, 8 * slot)
            fingerprints[place], tags[place], first_slots[place] = fingerprint, tag, slot
        for place in range(misses):
            span = peek(missed, place)
            fingerprint, tag = peek(fingerprints, place), peek(tags, place)
            start, slot, key_id = peek(starts, span), peek(first_slots, place), ABSENT
            length = peek(ends, span) - start
            while peek(slots, slot + 1):
                entry = peek(slots, slot + 1)
                if peek(slots, slot) == fingerprint and entry & ~LOW_32_BITS == tag:
                    found = (entry & LOW_32_BITS) - 1
                    if length <= SHORT or _equal(data, start, stored, peek(offsets, found), length):
                        key_id = found
                        break
                slot = (slot + 2) & (len(slots) - 1)
            if key_id == ABSENT and add and length:
                offset = peek(offsets, size)
                if size + 1 == len(offsets) or offset + length >= len(stored):
                    return span, size
                for at in range(length):
                    poke(stored, offset + at, peek(data, start + at))
                poke(stored, offset + length, END_OF_KEY)
                key_id, size = size, size + 1
                poke(offsets, size, offset + length + 1)
                poke(slots, slot, fingerprint)
                poke(slots, slot + 1, tag | size)
            poke(ids, span, key_id)
    return len(ids), size


@kernel
def _rehash(old: np.ndarray, slots: np.ndarray) -> None:
    for source in range(0, len(old), 2):
        if peek(old, source + 1):
            slot = _first_slot(peek(old, source), peek(old, source + 1), slots)
            while peek(slots, slot + 1):
                slot = (slot + 2) & (len(slots) - 1)
            poke(slots, slot, peek(old, source))
            poke(slots, slot + 1, peek(old, source + 1))
