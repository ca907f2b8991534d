"""Scoring: two hidden rows h each meet a tile of six output rows u.

With s a decision's sign and x = h·u, its gain is

    g = rate · (label − σ(x)) = rate · (s − tanh(x / 2)) / 2.
"""

import math
from typing import Any

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.constant import value_of
from wordvane.jit.lanes import (
    FLOAT_BYTES,
    REGISTER_BYTES,
    SLOTS,
    clip,
    fma,
    load,
    load_slots,
    store,
    totals,
    zeros,
)
from wordvane.jit.memory import address_of, peek
from wordvane.network.workspace import OUTPUTS, Workspace

SLOTS_BYTES = SLOTS * FLOAT_BYTES


@inline
def score_pair(
    work: Workspace, origin: int, tiles: tuple[int, int], unit: int, rate: float, copy: int
) -> None:
    """Scores the rows at `work.origins[origin]` and the next, each against its tile.

    Scores and gains are left in two units of `SLOTS`. Unless `copy` is 0, the rows are also
    copied to that address, which costs least while they are in registers.
    """
    first_row, second_row = peek(work.origins, origin), peek(work.origins, origin + 1)
    first_tile, second_tile = _addresses(work, tiles[0]), _addresses(work, tiles[1])
    first_sums = second_sums = zeros(first_tile)
    for offset in range(0, value_of(work.row_bytes), REGISTER_BYTES):
        first, second = load(first_row, offset), load(second_row, offset)
        first_sums = fma(first, load(first_tile, offset), first_sums)
        second_sums = fma(second, load(second_tile, offset), second_sums)
        if copy:
            store(copy, offset, first)
            store(copy + value_of(work.row_bytes), offset, second)
    scores = totals((first_sums, second_sums))
    signs = load_slots(address_of(work.signs), (tiles[0] * SLOTS_BYTES, tiles[1] * SLOTS_BYTES))
    gains = (signs - _tanh_of_half(scores)) * (signs * signs * (np.float32(0.5) * rate))
    store(address_of(work.scores), unit * SLOTS_BYTES, scores)
    store(address_of(work.gains), unit * SLOTS_BYTES, gains)


@inline
def measure(work: Workspace, tile: int, unit: int) -> None:
    """Tallies Σ −log σ(s x) for one row and its tile, with one logarithm and no overflow."""
    linear, product = 0.0, 1.0
    for slot in range(OUTPUTS):
        sign = peek(work.signs, tile * SLOTS + slot)
        if sign:
            margin = sign * peek(work.scores, unit * SLOTS + slot)
            linear += max(-margin, 0.0)
            product *= 1.0 + math.exp(-abs(margin))
    work.tally[0] += linear + math.log(product)


@inline
def _addresses(work: Workspace, tile: int) -> Any:
    listed, at = work.outputs, tile * OUTPUTS
    return (
        peek(listed, at),
        peek(listed, at + 1),
        peek(listed, at + 2),
        peek(listed, at + 3),
        peek(listed, at + 4),
        peek(listed, at + 5),
    )


@inline
def _tanh_of_half(score: Any) -> Any:
    """Lambert's continued fraction, cut where it reaches 1; σ comes out within 5e-5."""
    x = clip(score, -9.94, 9.94)
    square = x * x
    above = fma(fma(square + 1512.0, square, 277200.0), square, 8648640.0)
    below = fma(fma(fma(square, 56.0, 25200.0), square, 1995840.0), square, 17297280.0)
    return x * above / below
