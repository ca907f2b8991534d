"""One worker's copy of the network, and its part in merging all the copies."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from wordvane.network.network import Network
from wordvane.network.rows import padded_copy
from wordvane.text.parallel import even_part, spans
from wordvane.training.cluster.changes import Changes
from wordvane.training.cluster.post import Post
from wordvane.training.merge import Axis, axes_of, in_turn

# Of one matrix at a time. Each message costs a millisecond, but very large ones touch new memory.
LEAST_SLAB_BYTES, SLAB_BYTES, BYTES_PER_WORKER = 1 << 22, 1 << 25, 1 << 20
LEAST_PART_BYTES = 1 << 18
COPIES = 3


class Replica:
    """Training changes `network`. `base` is what all workers have merged so far, and `settled` is
    what that was before the current span. Both are the same everywhere, so a death loses no row."""

    def __init__(self, network: Network, pool: Executor, threads: int) -> None:
        self.network, self.sent_bytes = network, 0
        self._base = {name: padded_copy(matrix) for name, matrix in network.matrices.items()}
        self._settled = {name: padded_copy(matrix) for name, matrix in network.matrices.items()}
        self._span, self._threads = 0, threads
        self._map: Callable[..., Iterable[Any]] = pool.map if threads > 1 else map
        # Compiled now, so that the first round is not taken for a slow one.
        base, axis = self._base["input"], axes_of(network, self._base, 1)["input"]
        nothing = Changes.merged([Changes.between(base, base, range(0), network.dim)], axis)
        nothing.add_to(base)

    def settled(self, span: int) -> Mapping[str, np.ndarray]:
        """The matrices before a span, which is named only once all have finished the last."""
        if span > self._span:
            _overwrite(self._settled, self._base)
            self._span = span
        return self._settled

    def store(self, span: int, name: str, rows: slice, values: np.ndarray) -> None:
        """Takes some rows of the matrices as they were before a span."""
        self._span, self._settled[name][rows, : self.network.dim] = span, values

    def begin(self, span: int) -> None:
        """Undoes whatever an earlier attempt at the span has learned."""
        if span == self._span:
            _overwrite(self._base, self._settled)
            _overwrite(self.network.matrices, self._settled)
        self.settled(span)
        self.sent_bytes = 0

    def merge(
        self, rows: int, turn: int, post: Post, meanwhile: Callable[[], None] | None = None
    ) -> None:
        """Merges the first rows of every matrix. The workers take a part of them each.

        `meanwhile` trains while messages travel. What it learns stays here until the next merge.
        """
        longest = max(map(len, self._base.values()))
        axes = cache(partial(axes_of, self.network, self.network.matrices, post.workers))
        for slab in slabs(min(rows, longest), self.network.dim, post.workers):
            wait, parts = meanwhile or (lambda: None), self._parts(slab, turn, post.workers)
            packed = dict(zip(parts, self._map(self._pack, parts.values()), strict=True))
            mine = parts.get(post.place, {})
            received = post.swap(packed, post.workers if mine else 0, wait)
            merged = [
                (name, changes)
                for name, part in mine.items()
                for changes in self._merged(
                    [each[name] for each in in_turn(received, turn)], part, axes()[name]
                )
            ]
            announced = dict.fromkeys(range(post.workers) if mine else (), merged)
            results = chain.from_iterable(post.swap(announced, len(parts), wait))
            if meanwhile:
                list(self._map(self._withdraw, packed.values()))
            list(self._map(self._add if meanwhile else self._apply, results))
            packed.pop(post.place, None)
            self.sent_bytes += sum(each.size for part in packed.values() for each in part.values())
            self.sent_bytes += sum(each.size for _, each in merged) * (post.workers - 1)

    def _parts(self, slab: slice, turn: int, workers: int) -> dict[int, dict[str, range]]:
        """Which worker merges which rows. A few rows take few workers, to save messages."""
        count = -(-(slab.stop - slab.start) * 4 * self.network.dim // LEAST_PART_BYTES)
        owners = in_turn(list(range(workers)), turn)[:count]
        rows = {name: range(len(matrix))[slab] for name, matrix in self._base.items()}
        return {
            owner: {name: even_part(some, number, len(owners)) for name, some in rows.items()}
            for number, owner in enumerate(owners)
        }

    def _pack(self, part: Mapping[str, range]) -> dict[str, Changes]:
        own, dim = self.network.matrices, self.network.dim
        return {name: Changes.between(self._base[name], own[name], part[name], dim) for name in own}

    def _merged(self, replicas: list[Changes], rows: range, axis: Axis) -> Iterable[Changes]:
        return self._map(
            lambda some: Changes.merged([each.within(some) for each in replicas], axis),
            [even_part(rows, thread, self._threads) for thread in range(self._threads)],
        )

    def _apply(self, result: tuple[str, Changes]) -> None:
        name, changes = result
        changes.add_to(self._base[name], mirror=self.network.matrices[name])

    def _withdraw(self, sent: Mapping[str, Changes]) -> None:
        for name, changes in sent.items():
            changes.add_to(self.network.matrices[name], -1)

    def _add(self, result: tuple[str, Changes]) -> None:
        name, changes = result
        changes.add_to(self._base[name])
        changes.add_to(self.network.matrices[name])


def slabs(rows: int, dim: int, workers: int) -> Iterator[slice]:
    size = min(max(workers * BYTES_PER_WORKER, LEAST_SLAB_BYTES), SLAB_BYTES)
    return spans(rows, max(size // (4 * dim), 1))


def _overwrite(matrices: Mapping[str, np.ndarray], source: Mapping[str, np.ndarray]) -> None:
    for name, matrix in matrices.items():
        matrix[:] = source[name]
