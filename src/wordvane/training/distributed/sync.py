"""A worker's replica of the network, and the changes that workers exchange to merge theirs.

Only changes are rounded, never the rows, so the error is a thousandth of what a round learned.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.lanes import FLOAT_BYTES
from wordvane.jit.memory import address_of, peek, poke
from wordvane.network.kernels.rows import padded_copy, padded_zeros
from wordvane.network.network import Network
from wordvane.parallel import even_part, spans
from wordvane.storage.container import read_only
from wordvane.training.cpu.merge import MergeRule, differs, in_turn, merge_row_by, merge_rules
from wordvane.training.distributed.transport import Transport

# A bucket is the rows of a matrix that are exchanged at one time.
# Each message costs a millisecond, but very large ones touch new memory.
MIN_BUCKET_BYTES, MAX_BUCKET_BYTES, BYTES_PER_WORKER = 1 << 22, 1 << 25, 1 << 20
MIN_PART_BYTES = 1 << 18
COPIES = 3  # of the matrices, in a `Replica`


class Changes(NamedTuple):
    rows: np.ndarray
    """Ascending, as int32."""
    values: np.ndarray
    """A row of bfloat16 for each, without padding: machines may differ in that."""

    @classmethod
    def between(cls, base: np.ndarray, own: np.ndarray, rows: range, dim: int) -> Self:
        """What `own` has learned since `base`, for those of some rows that differ."""
        out = cls._empty(len(rows), dim)
        return out._first(_pack(base, own, rows.start, rows.stop, *out))

    @classmethod
    def merged(cls, replicas: Sequence[Self], rule: MergeRule) -> Self:
        """The changes of several replicas as one, taken in the given order."""
        rows, values = map(np.concatenate, zip(*replicas, strict=True))
        order, dim = np.argsort(rows, kind="stable"), values.shape[1]
        out = cls._empty(min(len(rows), int(np.ptp(rows)) + 1) if len(rows) else 0, dim)
        return out._first(_merge(rows, values, order, rule, padded_zeros(3, dim), *out))

    def within(self, rows: range) -> Self:
        start, stop = self.rows.searchsorted([rows.start, rows.stop])
        return type(self)(self.rows[start:stop], self.values[start:stop])

    def add_to(self, matrix: np.ndarray, sign: int = 1, mirror: np.ndarray | None = None) -> None:
        """The changed rows also replace those of any `mirror`."""
        mirror = matrix[:0] if mirror is None else mirror
        _add(read_only(self.rows), read_only(self.values), np.float32(sign), matrix, mirror)

    @property
    def size(self) -> int:
        return self.rows.nbytes + self.values.nbytes

    @classmethod
    def _empty(cls, rows: int, dim: int) -> Self:
        return cls(np.empty(rows, np.int32), np.empty((rows, dim), np.uint16))

    def _first(self, count: int) -> Self:
        return type(self)(self.rows[:count], self.values[:count])


class Replica:
    """Training changes `network`. `base` is what all workers have merged so far, and the snapshot
    is `base` before the current span. Both are the same everywhere, so a death loses no row."""

    def __init__(self, network: Network, pool: Executor, threads: int) -> None:
        self.network, self._matrices, self.sent_bytes = network, network.parameters.matrices, 0
        self._base = network.parameters.map(padded_copy).matrices
        self._snapshot = network.parameters.map(padded_copy).matrices
        self._span, self._threads = 0, threads
        self._map: Callable[..., Iterable[Any]] = pool.map if threads > 1 else map
        # Compiled now, so that the first round is not taken for a slow one.
        base, rule = self._base["input"], merge_rules(network.parameters, 1)["input"]
        nothing = Changes.merged([Changes.between(base, base, range(0), network.dim)], rule)
        nothing.add_to(base)

    def snapshot(self, span: int) -> Mapping[str, np.ndarray]:
        """The matrices before a span. Ask only once all workers have finished the one before."""
        if span > self._span:
            _overwrite(self._snapshot, self._base)
            self._span = span
        return self._snapshot

    def store(self, span: int, name: str, rows: slice, values: np.ndarray) -> None:
        """Takes some rows of the matrices as they were before a span."""
        self._span, self._snapshot[name][rows, : self.network.dim] = span, values

    def begin(self, span: int) -> None:
        """Undoes whatever an earlier attempt at the span has learned."""
        if span == self._span:
            _overwrite(self._base, self._snapshot)
            _overwrite(self._matrices, self._snapshot)
        self.snapshot(span)
        self.sent_bytes = 0

    def merge(
        self,
        rows: int,
        turn: int,
        rate: float,
        transport: Transport,
        overlap: Callable[[], None] | None = None,
    ) -> None:
        """Merges the first rows of every matrix, by a reduce-scatter and then an all-gather.

        `rate` is the learning rate of the last round. `overlap` trains while messages travel,
        and what it learns stays here until the next merge.
        """
        longest = max(map(len, self._base.values()))
        rules = cache(partial(merge_rules, self.network.parameters, rate))
        for bucket in buckets(min(rows, longest), self.network.dim, transport.workers):
            parts = self._parts(bucket, turn, transport.workers)
            packed = dict(zip(parts, self._map(self._pack, parts.values()), strict=True))
            mine = parts.get(transport.rank, {})
            received = transport.exchange(packed, transport.workers if mine else 0, overlap)
            merged = [
                (name, changes)
                for name, part in mine.items()
                for changes in self._merged(
                    [each[name] for each in in_turn(received, turn)], part, rules()[name]
                )
            ]
            broadcast = dict.fromkeys(range(transport.workers) if mine else (), merged)
            results = chain.from_iterable(transport.exchange(broadcast, len(parts), overlap))
            if overlap:
                list(self._map(self._subtract, packed.values()))
            list(self._map(self._add_to_both if overlap else self._add_and_reset, results))
            packed.pop(transport.rank, None)
            self.sent_bytes += sum(each.size for part in packed.values() for each in part.values())
            self.sent_bytes += sum(each.size for _, each in merged) * (transport.workers - 1)

    def _parts(self, bucket: slice, turn: int, workers: int) -> dict[int, dict[str, range]]:
        """Which worker merges which rows. A few rows take few workers, to save messages."""
        count = -(-(bucket.stop - bucket.start) * 4 * self.network.dim // MIN_PART_BYTES)
        owners = in_turn(list(range(workers)), turn)[:count]
        rows = {name: range(len(matrix))[bucket] for name, matrix in self._base.items()}
        return {
            owner: {name: even_part(some, number, len(owners)) for name, some in rows.items()}
            for number, owner in enumerate(owners)
        }

    def _pack(self, part: Mapping[str, range]) -> dict[str, Changes]:
        own, dim = self._matrices, self.network.dim
        return {name: Changes.between(self._base[name], own[name], part[name], dim) for name in own}

    def _merged(self, replicas: list[Changes], rows: range, rule: MergeRule) -> Iterable[Changes]:
        return self._map(
            lambda some: Changes.merged([each.within(some) for each in replicas], rule),
            [even_part(rows, thread, self._threads) for thread in range(self._threads)],
        )

    def _add_and_reset(self, result: tuple[str, Changes]) -> None:
        name, changes = result
        changes.add_to(self._base[name], mirror=self._matrices[name])

    def _subtract(self, sent: Mapping[str, Changes]) -> None:
        for name, changes in sent.items():
            changes.add_to(self._matrices[name], -1)

    def _add_to_both(self, result: tuple[str, Changes]) -> None:
        name, changes = result
        changes.add_to(self._base[name])
        changes.add_to(self._matrices[name])


def buckets(rows: int, dim: int, workers: int) -> Iterator[slice]:
    size = min(max(workers * BYTES_PER_WORKER, MIN_BUCKET_BYTES), MAX_BUCKET_BYTES)
    return spans(rows, max(size // (4 * dim), 1))


def _overwrite(matrices: Mapping[str, np.ndarray], source: Mapping[str, np.ndarray]) -> None:
    for name, matrix in matrices.items():
        matrix[:] = source[name]


@inline
def _to_bfloat16(value: Any) -> Any:
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


@inline
def _from_bfloat16(half: Any) -> Any:
    return np.uint32(np.uint32(half) << np.uint32(16)).view(np.float32)


@kernel
def _pack(
    base: np.ndarray, own: np.ndarray, start: int, stop: int, rows: np.ndarray, values: np.ndarray
) -> int:
    width, dim, count = base.shape[1], values.shape[1], 0
    for row in range(start, stop):
        at = row * width
        first, second = address_of(own) + at * FLOAT_BYTES, address_of(base) + at * FLOAT_BYTES
        if differs(first, second, width * FLOAT_BYTES):
            for column in range(dim):
                change = peek(own, at + column) - peek(base, at + column)
                poke(values, count * dim + column, _to_bfloat16(change))
            rows[count] = row
            count += 1
    return count


@kernel
def _merge(
    rows: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    rule: MergeRule,
    scratch: np.ndarray,
    merged_rows: np.ndarray,
    merged_values: np.ndarray,
) -> int:
    """`scratch` has three rows: the merged change, the next one, and zeros."""
    width, dim, start, count = scratch.shape[1], values.shape[1], 0, 0
    size, merged = width * FLOAT_BYTES, address_of(scratch)
    while start < len(order):
        row, stop = rows[order[start]], start + 1
        while stop < len(order) and rows[order[stop]] == row:
            stop += 1
        for column in range(dim):
            poke(scratch, column, np.float32(0))
        for turn in range(start, stop):
            at = order[turn] * dim
            for column in range(dim):
                poke(scratch, width + column, _from_bfloat16(peek(values, at + column)))
            merge_row_by(rule, merged, merged + size, merged + 2 * size, size)
        for column in range(dim):
            poke(merged_values, count * dim + column, _to_bfloat16(peek(scratch, column)))
        merged_rows[count] = row
        start, count = stop, count + 1
    return count


@kernel
def _add(
    rows: np.ndarray, values: np.ndarray, sign: np.float32, matrix: np.ndarray, mirror: np.ndarray
) -> None:
    width, dim = matrix.shape[1], values.shape[1]
    for index in range(len(rows)):
        at = rows[index] * width
        for column in range(dim):
            change = sign * _from_bfloat16(peek(values, index * dim + column))
            poke(matrix, at + column, peek(matrix, at + column) + change)
        for column in range(width if len(mirror) else 0):
            poke(mirror, at + column, peek(matrix, at + column))
