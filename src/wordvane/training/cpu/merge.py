"""When replicas merge, and how their changes to one row become one change.

Changes that have nothing in common should add up, as they would have in turn. Changes that all
correct the same error should count once. So each change is weighted by the part of it that the
others have not already made:

    merged += clip(1 − change · (merged − base) / (|change|² + damping), 0, 1) · change

A short change comes from a few steps, which correct little of any error, so the damping lets it add
up. Hogwild has none.

Between replicas, one direction is set apart. A matrix's rows all lean toward a common axis, along
which the opposite matrix settles many times faster than along any other. Left in, it makes every
two changes look alike, which costs skip-gram four points on the analogies with eight replicas.
Along it, a replica's steps would have undone a part of what came before them:

    merged += change − (merged − base) · |change|² / (|change|² + axis_damping)

So a rare row takes the sum, and a frequent row one replica's change. No fixed share suits both.
"""

import math
import sys
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.lanes import FLOAT_BYTES, REGISTER_BYTES, fma, load, store, total, zeros
from wordvane.jit.memory import address_of
from wordvane.network.parameters import Parameters

Item = TypeVar("Item")

ZERO, ONE = np.float32(0), np.float32(1)
AXIS_ROWS = 512
TUNED_REPLICAS = 8
LONGEST_CYCLE = 32
# Times the learning rate: n steps make a squared change that grows as n · rate², and correct a
# share of an error that grows as n · rate. The two for the axis split the noise's bias between
# the matrices as one thread does. If output rows lag, input rows take it on and analogies suffer.
DAMPING, INPUT_AXIS_DAMPING, OUTPUT_AXIS_DAMPING = 6, 1, 60


class SyncSchedule(NamedTuple):
    """When replicas merge, and how many of their most used rows."""

    fewest_rounds: int
    """In a whole run of `TUNED_REPLICAS` or more."""
    leeway: int
    """Half as many replicas bear rounds that are longer by two to this power."""
    first_rows: int
    growth: float

    def round_ids(self, replicas: int, run_ids: int) -> int:
        """The length of a round, over all replicas."""
        tuned, replicas = run_ids // self.fewest_rounds, min(max(replicas, 2), TUNED_REPLICAS)
        return int(tuned * TUNED_REPLICAS**self.leeway // replicas**self.leeway)

    def for_replicas(self, replicas: int) -> "SyncSchedule":
        """Longer rounds take more rows, or those of middling frequency would drift apart.

        The rows that wait for half of the longest cycle or more stay the same.
        """
        longer = (TUNED_REPLICAS / min(max(replicas, 2), TUNED_REPLICAS)) ** self.leeway
        growth = self.growth / longer ** (1 / math.log2(LONGEST_CYCLE / 2))
        return self._replace(first_rows=round(self.first_rows * longer), growth=growth)

    def rows(self, round_number: int) -> int:
        """Every second round takes more rows, every fourth more again, and so on."""
        if round_number % LONGEST_CYCLE == 0:
            return sys.maxsize
        doublings = (round_number & -round_number).bit_length() - 1
        return int(self.first_rows * self.growth**doublings)

    def cycle(self, rows: int) -> int:
        """The rounds from one merge of so many rows to the next."""
        rounds = 1
        while self.rows(rounds) < rows:
            rounds *= 2
        return rounds


# Threads merge cheaply, so their rounds cost next to no quality.
BETWEEN_THREADS = SyncSchedule(fewest_rounds=1024, leeway=1, first_rows=1024, growth=8)
# Every round between machines costs messages, so these give up a fraction of a point.
BETWEEN_MACHINES = SyncSchedule(fewest_rounds=1280, leeway=2, first_rows=128, growth=4)


class MergeRule(NamedTuple):
    """The terms of the rule, for one matrix in one round."""

    axis: np.ndarray
    axis_damping: np.float32
    damping: np.float32

    @classmethod
    def of(cls, axis: np.ndarray, rate: float, *, is_output: bool) -> Self:
        along = OUTPUT_AXIS_DAMPING if is_output else INPUT_AXIS_DAMPING
        return cls(axis, np.float32(along * rate), np.float32(DAMPING * rate))


@inline
def merge_row(
    merged: int, own: int, base: int, row_bytes: int, axis: int, axis_damping: Any, damping: Any
) -> None:
    """Adds the change from `base` to `own`. `axis` is a unit vector, or zeros."""
    overlaps = sizes = own_along = others_along = zeros(0)
    for offset in range(0, row_bytes, REGISTER_BYTES):
        start, direction = load(base, offset), load(axis, offset)
        change, others = load(own, offset) - start, load(merged, offset) - start
        overlaps, sizes = fma(change, others, overlaps), fma(change, change, sizes)
        own_along = fma(change, direction, own_along)
        others_along = fma(others, direction, others_along)
    along, earlier, whole_size = total(own_along), total(others_along), total(sizes)
    overlap, size = total(overlaps) - along * earlier, whole_size - along * along + damping
    weight = min(max(ONE - overlap / size, ZERO), ONE) if size > 0 else ONE
    correction = along * (ONE - weight) - earlier * whole_size / (whole_size + axis_damping)
    for offset in range(0, row_bytes, REGISTER_BYTES):
        change = load(own, offset) - load(base, offset)
        value = fma(load(axis, offset), correction, load(merged, offset))
        store(merged, offset, fma(change, weight, value))


@inline
def merge_row_by(rule: MergeRule, merged: int, own: int, base: int, row_bytes: int) -> None:
    axis, axis_damping, damping = rule
    merge_row(merged, own, base, row_bytes, address_of(axis), axis_damping, damping)


@kernel
def merge_replicas(
    shared: np.ndarray,
    replicas: np.ndarray,
    start: int,
    stop: int,
    rule: MergeRule,
    base: np.ndarray,
    changed: np.ndarray,
) -> None:
    """Merges some rows of the replicas at the addresses `replicas`, in that order, and hands the
    result back to each. `base` and `changed` are scratch."""
    row_bytes = shared.shape[1] * FLOAT_BYTES
    for at in range(start * row_bytes, stop * row_bytes, row_bytes):
        merged, count = address_of(shared) + at, 0
        for replica in replicas:
            changed[count] = replica + at
            count += differs(replica + at, merged, row_bytes)
        if count == 1:
            _copy(changed[0], merged, row_bytes)
        elif count:
            _copy(merged, address_of(base), row_bytes)
            for turn in range(count):
                merge_row_by(rule, merged, changed[turn], address_of(base), row_bytes)
        for turn in range(len(replicas) if count else 0):
            _copy(merged, replicas[turn] + at, row_bytes)


def merge_rules(parameters: Parameters, rate: float) -> dict[str, MergeRule]:
    """Each matrix's rule. Its axis is the one that the opposite matrix leans toward."""
    for_outputs = MergeRule.of(common_axis(parameters.input), rate, is_output=True)
    for_inputs = MergeRule.of(common_axis(parameters.output), rate, is_output=False)
    outputs = parameters.outputs
    return {name: for_outputs if name in outputs else for_inputs for name in parameters.matrices}


def in_turn(replicas: list[Item], round_number: int) -> list[Item]:
    """A change counts by its place in the order, so each replica has its turn at being first."""
    first = round_number % len(replicas)
    return replicas[first:] + replicas[:first]


def common_axis(matrix: np.ndarray) -> np.ndarray:
    """The unit vector that a matrix's most used rows lean toward, by power iteration."""
    rows = matrix[:AXIS_ROWS]
    axis: np.ndarray = rows.sum(axis=0)
    with np.errstate(all="ignore"):  # the loop reports a run that diverges
        for _ in range(2):  # not through BLAS, whose sums depend on its threads
            axis = np.einsum("r,rd->d", np.einsum("rd,d->r", rows, axis), rows)
            axis /= max(np.sqrt(np.square(axis).sum()), 1e-30)
    return axis


@inline
def _copy(source: int, destination: int, size: int) -> None:
    for offset in range(0, size, REGISTER_BYTES):
        store(destination, offset, load(source, offset))


@inline
def differs(first: int, second: int, size: int) -> bool:
    squares = zeros(0)
    for offset in range(0, size, REGISTER_BYTES):
        change = load(first, offset) - load(second, offset)
        squares = fma(change, change, squares)
    return total(squares) != 0  # type: ignore[no-any-return]
