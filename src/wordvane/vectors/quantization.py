"""Rounding each row to 16, 8 or 4 bits a number: for small files, and for the search's copy."""

from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import aligned_zeros, peek, poke
from wordvane.parallel import in_order, spans
from wordvane.settings.base import ALL_CORES
from wordvane.storage.container import read_only
from wordvane.storage.quantized import (
    CODE_BIAS,
    LEVELS,
    PANEL,
    RESIDUAL_STEPS,
    Matrix,
    QuantizedMatrix,
    panel_layout,
)

BLOCK_NUMBERS = 1 << 20
FLOAT_BITS, INFINITY_BITS = 0x7FFFFFFF, 0x7F800000
# A scale has 8 significant bits, so that float32 holds its product with any code exactly.
SCALE_DROPS = 0xFFFF
# Above this, rounding a number up could make it infinite.
LARGEST_NUMBER = np.float32(2.5e38)
LARGEST_CODE = np.float32(127)
# At 4 bits, a row's largest number is tried as each of these codes.
PEAKS = tuple(np.float32(sign * peak) for peak in range(95, 156, 5) for sign in (1, -1))
# The level nearest to x is number `NEAREST[floor(2x) + 256]`.
NEAREST = np.searchsorted(LEVELS[1:] + LEVELS[:-1], np.arange(-256, 256), "right").astype(np.uint8)
NEAREST_LEVEL = LEVELS[NEAREST].astype(np.float32)


def quantize(
    matrix: Matrix, bits: int, threads: int = ALL_CORES, *, as_index: bool = False
) -> QuantizedMatrix:
    """A row that holds NaN or an infinity becomes zeros.

    With `as_index`, the steps and errors refer to the rows of `matrix`, not to the rounded ones.
    """
    count, dim = matrix.shape
    panels = aligned_zeros(*panel_layout(count, dim, bits))
    scales, steps, errors = np.empty((3, count), np.float32)
    residuals = np.zeros((count * (bits == 16), dim), np.int8)

    def fill(span: slice) -> None:
        block = read_only(np.require(matrix[span], np.float32, ["C", "ALIGNED"]))
        out = panels[span.start // PANEL :], scales[span], steps[span], errors[span]
        quads = np.zeros(panels.shape[1], np.int32)
        scratch = quads, quads.view(np.uint8), np.empty(dim, np.float32)
        _quantize_rows(block, bits, as_index, out, residuals[span], scratch)

    blocks = spans(count, (BLOCK_NUMBERS // dim // PANEL + 1) * PANEL)
    list(in_order(fill, blocks, threads, most=max(threads, 16)))
    errors = errors if as_index or bits == 16 else errors[:0]
    return QuantizedMatrix(bits, dim, panels, scales, steps, errors, residuals)


@kernel
def _quantize_rows(
    block: Any, bits: int, as_index: bool, out: Any, residuals: Any, scratch: Any
) -> None:
    (panels, scales, steps, errors), (quads, codes, numbers) = out, scratch
    dim = block.shape[1]
    for at in range(len(block)):
        largest = _copy_row(block, at, numbers)
        if bits == 4:
            scale = _best_scale(numbers, largest)
            square, missed = _round_to_levels(numbers, scale, codes), 0.0
        else:
            scale = _scale(largest, LARGEST_CODE)
            square = missed = 0.0
            for column in range(dim):
                exact = np.float64(peek(numbers, column)) / scale
                code = np.rint(exact)
                kept = np.float64(peek(block, at * dim + column)) / scale if as_index else code
                if bits == 16:
                    residual = min(np.rint((exact - code) * RESIDUAL_STEPS), LARGEST_CODE)
                    poke(residuals, at * dim + column, np.int8(residual))
                    kept = code + residual / RESIDUAL_STEPS
                poke(codes, column, np.uint8(np.int32(code) + CODE_BIAS))
                square, missed = square + kept * kept, missed + (kept - code) ** 2
        step = 1 / np.sqrt(square) if 0 < square < np.inf else 0.0
        scales[at], steps[at], errors[at] = scale, step * np.sign(scale), step * np.sqrt(missed)
        for quad in range(len(quads)):
            four = quads[quad]
            if bits == 4:
                four = (four | four >> 4) & 0xFF | (four >> 8 | four >> 12) & 0xFF00
            panels[at // PANEL, quad, at % PANEL] = four


@inline
def _copy_row(block: Any, at: int, numbers: Any) -> Any:
    """Returns the largest magnitude."""
    dim, largest = len(numbers), np.int32(0)
    for column in range(dim):  # as integers, because their maximum vectorises
        number = peek(block, at * dim + column)
        poke(numbers, column, min(max(number, -LARGEST_NUMBER), LARGEST_NUMBER))
        largest = max(largest, np.int32(np.float32(number).view(np.int32) & FLOAT_BITS))
    if largest >= INFINITY_BITS:
        numbers.fill(0)
        return np.float32(0)
    return min(np.int32(largest).view(np.float32), LARGEST_NUMBER)


@inline
def _scale(largest: Any, code: Any) -> Any:
    """The scale that gives a number about this code, and no larger one. It is never 0."""
    exact = np.float32(largest / abs(code)).view(np.int32)
    return np.int32((exact | SCALE_DROPS) + 1).view(np.float32) * np.float32(np.sign(code))


@inline
def _position(exact: Any) -> Any:
    """In `NEAREST`."""
    return min(max(np.int32(np.floor(exact + exact)) + 256, 0), 511)


@inline
def _best_scale(numbers: Any, largest: Any) -> Any:
    """The one whose levels make the least angle with the row."""
    best, best_fit = _scale(largest, LARGEST_CODE), 0.0
    for peak in PEAKS:
        scale, product, square = _scale(largest, peak), 0.0, 0.0
        for column in range(len(numbers)):
            exact = peek(numbers, column) / np.float64(scale)
            level = peek(NEAREST_LEVEL, _position(exact))
            product, square = product + exact * level, square + level * level
        fit = abs(scale) * product / np.sqrt(square)
        if fit > best_fit:
            best, best_fit = scale, fit
    return best


@inline
def _round_to_levels(numbers: Any, scale: Any, nibbles: Any) -> float:
    """Returns the sum of the levels' squares."""
    square = 0.0
    for column in range(len(numbers)):
        position = _position(peek(numbers, column) / np.float64(scale))
        poke(nibbles, column, peek(NEAREST, position))
        square += peek(NEAREST_LEVEL, position) ** 2
    return square
