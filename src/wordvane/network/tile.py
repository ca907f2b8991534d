"""The tile: one step of logistic regression between some hidden rows and six output rows.

Negative sampling and hierarchical softmax are both a list of yes-or-no decisions. A decision is
`row + 1` for yes, `-(row + 1)` for no, and 0 for none. With s its sign and x = h·u,

    g = rate · (label − σ(x)) = rate · (s − tanh(x / 2)) / 2,    u += g h,    e = Σ g u.

Every gradient comes from the values before the step, and changes to a repeated row add up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.constant import Constant, value_of
from wordvane.jit.lanes import (
    FLOAT_BYTES,
    REGISTER_BYTES,
    SLOTS,
    add_to,
    clip,
    fma,
    load,
    load_each,
    load_signs,
    store,
    totals,
    weighted_sum,
    zeros,
)
from wordvane.jit.memory import address_of, peek
from wordvane.network.rows import Rows, padded_zeros, row_address

OUTPUTS = 6  # six rows and their six changes stay in registers
MAX_HIDDEN = 16  # more rows than this would overshoot on the outputs that they share
SLOT_BYTES = SLOTS * FLOAT_BYTES


class Workspace(NamedTuple):
    """One thread's scratch. An architecture fills `hidden` and `sinks`; a loss uses them."""

    row_bytes: Constant
    hidden: np.ndarray
    sinks: np.ndarray
    """For each hidden row, the address that its gradient is added to."""
    scores: np.ndarray
    gains: np.ndarray
    blank: np.ndarray
    """A row of zeros that stands in where a tile has no decision."""
    discarded: np.ndarray
    """The sink of frozen rows."""
    tally: np.ndarray
    """The loss measured so far, and the number of predictions behind it."""

    @classmethod
    def create(cls, dim: int) -> "Workspace":
        hidden, blank, discarded = (padded_zeros(rows, dim) for rows in (MAX_HIDDEN, 1, 1))
        scores, gains = (padded_zeros(1, MAX_HIDDEN * SLOTS)[0] for _ in range(2))
        return cls(
            Constant(hidden.strides[0]),
            hidden,
            np.zeros(2 * MAX_HIDDEN, np.intp),
            scores,
            gains,
            blank,
            discarded,
            np.zeros(16),
        )


class Step(NamedTuple):
    """One prediction to learn from."""

    index: int
    target: int
    rate: float
    measured: bool


@inline
def decision_slots(decisions: Any) -> Any:
    """The int32 slots that a list of decisions takes: whole tiles, each padded to `SLOTS`."""
    return -(-decisions // OUTPUTS) * SLOTS


@inline
def hidden_address(work: Workspace, row: int) -> int:
    return address_of(work.hidden) + row * value_of(work.row_bytes)  # type: ignore[no-any-return]


@inline
def slot_of(decision: int) -> int:
    """Where the n-th decision of a list is kept."""
    return decision + decision // OUTPUTS * (SLOTS - OUTPUTS)


@inline
def decide(
    outputs: Rows,
    decisions: np.ndarray,
    start: int,
    stop: int,
    work: Workspace,
    count: int,
    step: Step,
) -> None:
    """Learns the decisions in slots `start` to `stop` from `count` hidden rows."""
    blank = address_of(work.blank)
    while start < stop:
        rows = (
            _output(outputs, peek(decisions, start), blank),
            _output(outputs, peek(decisions, start + 1), blank),
            _output(outputs, peek(decisions, start + 2), blank),
            _output(outputs, peek(decisions, start + 3), blank),
            _output(outputs, peek(decisions, start + 4), blank),
            _output(outputs, peek(decisions, start + 5), blank),
        )
        signs = load_signs(address_of(decisions), start * FLOAT_BYTES)
        _tile(rows, signs, work, count, step.rate)
        if step.measured:
            work.tally[0] += _loss(decisions, start, work.scores, count)
        start += SLOTS


@inline
def _output(outputs: Rows, decision: int, blank: int) -> int:
    address = row_address(outputs, abs(decision) - 1)
    return address if decision else blank


@inline
def _tile(rows: Any, signs: Any, work: Workspace, count: int, rate: float) -> None:
    row_bytes = value_of(work.row_bytes)
    hidden, scores, gains = address_of(work.hidden), address_of(work.scores), address_of(work.gains)
    rates = signs * signs * (np.float32(0.5) * rate)
    # Two hidden rows at a time: they share the loads of the outputs, and one tanh.
    for at in range(0, count - 1, 2):
        first = second = zeros(rows)
        for offset in range(0, row_bytes, REGISTER_BYTES):
            output = load(rows, offset)
            first = fma(load(hidden + at * row_bytes, offset), output, first)
            second = fma(load(hidden + (at + 1) * row_bytes, offset), output, second)
        pair = totals((first, second))
        store(scores, at * SLOT_BYTES, pair)
        store(gains, at * SLOT_BYTES, (signs - _tanh_of_half(pair)) * rates)
    if count & 1:
        at, first = count - 1, zeros(rows)
        for offset in range(0, row_bytes, REGISTER_BYTES):
            first = fma(load(hidden + at * row_bytes, offset), load(rows, offset), first)
        single = totals((first,))
        store(scores, at * SLOT_BYTES, single)
        store(gains, at * SLOT_BYTES, (signs - _tanh_of_half(single)) * rates)
    for offset in range(0, row_bytes, REGISTER_BYTES):
        output, change = load(rows, offset), zeros(rows)
        for at in range(count):
            gain = load_each(gains, at * SLOT_BYTES, rows)
            change = fma(gain, load(hidden + at * row_bytes, offset), change)
            add_to(peek(work.sinks, at), offset, weighted_sum(gain, output))
        add_to(rows, offset, change)


@inline
def _tanh_of_half(score: Any) -> Any:
    """Lambert's continued fraction, cut where it reaches 1; σ comes out within 5e-5."""
    x = clip(score, -9.94, 9.94)
    square = x * x
    above = fma(fma(square + 1512.0, square, 277200.0), square, 8648640.0)
    below = fma(fma(fma(square, 56.0, 25200.0), square, 1995840.0), square, 17297280.0)
    return x * above / below


@inline
def _loss(decisions: np.ndarray, start: int, scores: np.ndarray, count: int) -> float:
    """Σ −log σ(s x), with one logarithm in all and no overflow."""
    linear, product = 0.0, 1.0
    for slot in range(count * SLOTS):
        decision = peek(decisions, start + slot % SLOTS)
        if decision:
            margin = peek(scores, slot) if decision > 0 else -peek(scores, slot)
            linear += max(-margin, 0.0)
            product *= 1.0 + math.exp(-abs(margin))
    return linear + math.log(product)
