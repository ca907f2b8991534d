"""One step of logistic regression between some hidden rows and some output rows.

Negative sampling and hierarchical softmax are both a list of yes-or-no decisions. A decision is
`row + 1` for yes, `-(row + 1)` for no, and 0 for none. With s its sign and x = h·u,

    g = rate · (label − σ(x)) = rate · (s − tanh(x / 2)) / 2,    e = Σ g u,    u += Σ g h.

Every gradient comes from the values before the step, and changes to a repeated row add up.
Decisions are scored in tiles of six, which keeps twelve sums in registers.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import in_python, inline
from wordvane.jit.constant import Constant, value_of
from wordvane.jit.lanes import (
    FLOAT_BYTES,
    REGISTER_BYTES,
    SLOTS,
    clip,
    fma,
    load,
    load_signs,
    store,
    totals,
    zeros,
)
from wordvane.jit.memory import address_of, peek, pick, poke
from wordvane.network.products import Side, Strips, add_products
from wordvane.network.rows import Rows, padded_zeros, row_address
from wordvane.settings.training import MAX_NEGATIVES

OUTPUTS = 6
MAX_HIDDEN = 16  # more rows than this would overshoot on the outputs that they share
MAX_DECISIONS = 1 + MAX_NEGATIVES


class Workspace(NamedTuple):
    """One thread's scratch. An architecture fills `hidden` and `sinks`; a loss uses them."""

    row_bytes: Constant
    strips: Strips
    hidden: np.ndarray
    sinks: np.ndarray
    """For each hidden row, the address that its gradient is added to."""
    sources: np.ndarray
    """The address of each hidden row."""
    outputs: np.ndarray
    """The address of each decision's row."""
    scores: np.ndarray
    """By tile, hidden row and slot; so are the gains."""
    gains: np.ndarray
    hidden_places: np.ndarray
    output_places: np.ndarray
    blank: np.ndarray
    """A row of zeros that stands in where there is no decision."""
    discarded: np.ndarray
    """The sink of frozen rows."""
    tally: np.ndarray
    """The loss measured so far, and the number of predictions behind it."""

    @classmethod
    def create(cls, dim: int) -> "Workspace":
        hidden, blank, discarded = (padded_zeros(rows, dim) for rows in (MAX_HIDDEN, 1, 1))
        slots, row_bytes = in_python(decision_slots)(MAX_DECISIONS), hidden.strides[0]
        scores, gains = padded_zeros(2, slots * MAX_HIDDEN)
        tiles, within = np.divmod(np.arange(MAX_DECISIONS), OUTPUTS)
        # The small arrays are longer than they need be, to keep threads off each other's lines.
        return cls(
            Constant(row_bytes),
            Strips.of(row_bytes),
            hidden,
            np.zeros(2 * MAX_HIDDEN, np.intp),
            hidden.ctypes.data + row_bytes * np.arange(2 * MAX_HIDDEN),
            np.zeros(slots, np.intp),
            scores,
            gains,
            np.arange(MAX_HIDDEN) * SLOTS,
            tiles * MAX_HIDDEN * SLOTS + within,
            blank,
            discarded,
            np.zeros(16),
        )


class Step(NamedTuple):
    """One prediction to learn from."""

    number: int
    target: int
    rate: float
    measured: bool


@inline
def decision_slots(decisions: Any) -> Any:
    """The int32 slots that a list of decisions takes: whole tiles, each padded to `SLOTS`."""
    return -(-decisions // OUTPUTS) * SLOTS


@inline
def slot_of(decision: int) -> int:
    """Where the n-th decision of a list is kept."""
    return decision + decision // OUTPUTS * (SLOTS - OUTPUTS)


@inline
def hidden_address(work: Workspace, row: int) -> int:
    return address_of(work.hidden) + row * value_of(work.row_bytes)  # type: ignore[no-any-return]


@inline
def decide(
    outputs: Rows,
    decisions: np.ndarray,
    start: int,
    size: int,
    work: Workspace,
    count: int,
    step: Step,
) -> None:
    """Learns `size` decisions, kept from slot `start` on, from `count` hidden rows."""
    tile = 0
    while tile * OUTPUTS < size:
        first = start + tile * SLOTS
        for slot in range(OUTPUTS):
            decision = peek(decisions, first + slot)
            address = pick(
                decision != 0, row_address(outputs, abs(decision) - 1), address_of(work.blank)
            )
            poke(work.outputs, tile * OUTPUTS + slot, address)
        signs = load_signs(address_of(decisions), first * FLOAT_BYTES)
        _score(tile, signs, work, count, step.rate)
        if step.measured:
            work.tally[0] += _loss(decisions, first, work.scores, tile, count)
        tile += 1
    decided = Side(work.outputs, size, work.output_places)
    add_products(Side(work.sinks, count, work.hidden_places), decided, work.gains, work.strips)
    add_products(decided, Side(work.sources, count, work.hidden_places), work.gains, work.strips)


@inline
def _score(tile: int, signs: Any, work: Workspace, count: int, rate: float) -> None:
    """Fills one tile's scores and gains."""
    listed, at = work.outputs, tile * OUTPUTS
    rows = (
        peek(listed, at),
        peek(listed, at + 1),
        peek(listed, at + 2),
        peek(listed, at + 3),
        peek(listed, at + 4),
        peek(listed, at + 5),
    )
    rates = signs * signs * (np.float32(0.5) * rate)
    # Two hidden rows at a time: they share the loads of the outputs, and one tanh.
    for row in range(0, count - 1, 2):
        first = second = zeros(rows)
        for offset in range(0, value_of(work.row_bytes), REGISTER_BYTES):
            output = load(rows, offset)
            first = fma(load(hidden_address(work, row), offset), output, first)
            second = fma(load(hidden_address(work, row + 1), offset), output, second)
        _keep(totals((first, second)), signs, rates, work, tile * MAX_HIDDEN + row)
    if count & 1:
        first = zeros(rows)
        for offset in range(0, value_of(work.row_bytes), REGISTER_BYTES):
            first = fma(load(hidden_address(work, count - 1), offset), load(rows, offset), first)
        _keep(totals((first,)), signs, rates, work, tile * MAX_HIDDEN + count - 1)


@inline
def _keep(scores: Any, signs: Any, rates: Any, work: Workspace, place: int) -> None:
    store(address_of(work.scores), place * SLOTS * FLOAT_BYTES, scores)
    gains = (signs - _tanh_of_half(scores)) * rates
    store(address_of(work.gains), place * SLOTS * FLOAT_BYTES, gains)


@inline
def _tanh_of_half(score: Any) -> Any:
    """Lambert's continued fraction, cut where it reaches 1; σ comes out within 5e-5."""
    x = clip(score, -9.94, 9.94)
    square = x * x
    above = fma(fma(square + 1512.0, square, 277200.0), square, 8648640.0)
    below = fma(fma(fma(square, 56.0, 25200.0), square, 1995840.0), square, 17297280.0)
    return x * above / below


@inline
def _loss(decisions: np.ndarray, first: int, scores: np.ndarray, tile: int, count: int) -> float:
    """Σ −log σ(s x) over one tile, with one logarithm in all and no overflow."""
    linear, product = 0.0, 1.0
    for slot in range(count * SLOTS):
        decision = peek(decisions, first + slot % SLOTS)
        if decision:
            score = peek(scores, tile * MAX_HIDDEN * SLOTS + slot)
            margin = score if decision > 0 else -score
            linear += max(-margin, 0.0)
            product *= 1.0 + math.exp(-abs(margin))
    return linear + math.log(product)
