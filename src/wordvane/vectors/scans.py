"""The kernels of search."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from wordvane.jit.compile import inline, kernel
from wordvane.jit.lanes import FLOAT_BYTES, REGISTER_BYTES, SLOTS, fma, load, store, totals, zeros
from wordvane.jit.memory import peek, poke, prefetch
from wordvane.vectors.sieve import BAR, BIAS, PANEL, STEP, STRETCH, TILE, sieve_one, sieve_tile

LARGEST_CODE = 127
CODE_BIAS = 128
SIGN_BITS = np.uint32(0x80808080).view(np.int32)
FIXED_POINT = 1 << 20
# Covers float32's rounding in the bounds themselves.
SLACK = 1e-4
LINE_FLOATS = 16


@kernel
def narrow(flat: Any, stride: int, dim: int, first: int, end: int, narrowed: Any, row: Any) -> None:
    """Fills the panels and bounds of some rows. `row` is scratch, as bytes and as int32."""
    panels, bounds = narrowed
    for at in range(first, end):
        square = 0.0
        for column in range(dim):
            square += np.float64(peek(flat, at * stride + column)) ** 2
        if square > 0:
            panel, place = at // PANEL, at % PANEL
            step, error, _ = _encode(flat, at * stride, dim, 1 / np.sqrt(square), row[0], 0)
            bounds[panel, 0, place], bounds[panel, 1, place] = step, error
            for quad in range(len(row[1])):
                panels[panel, quad, place] = peek(row[1], quad) ^ SIGN_BITS


@inline
def _encode(values: Any, start: int, dim: int, scale: float, codes: Any, at: int) -> Any:
    """Writes a unit vector as `step * codes`. Returns the step, the error and the codes' sum."""
    largest = 0
    for column in range(dim):  # as integers, because their maximum vectorises
        largest = max(largest, int(abs(peek(values, start + column) * scale) * FIXED_POINT))
    step, missed, total = (largest + 1) / FIXED_POINT / LARGEST_CODE, 0.0, 0.0
    for column in range(dim):
        value = peek(values, start + column) * scale / step
        code = np.rint(value)
        poke(codes, at + column, np.int8(code))
        missed, total = missed + (value - code) ** 2, total + code
    return step, step * np.sqrt(missed), total


@kernel
def best(
    flat: Any, stride: int, narrowed: Any, first: int, end: int, queries: Any, work: Any, out: Any
) -> int:
    """The best cosines and their rows, in order, for each unit query. Returns the rows scored.

    With errors e and f, a row's cosine is at most that of the codes, plus e + f + ef.
    """
    (panels, bounds), (codes, quads, facts, masks), (cosines, rows) = narrowed, work, out
    count, dim = queries.shape
    scored = 0
    for query in range(len(facts)):
        facts[query, BAR] = -2.0 if query < count else np.nan
    for query in range(count):
        step, error, total = _encode(queries, query * dim, dim, 1.0, codes, query * codes.shape[1])
        facts[query, STEP], facts[query, STRETCH] = step, 1 + error
        facts[query, BIAS] = CODE_BIAS * total
        for place in range(rows.shape[1]):
            cosines[query, place], rows[query, place] = -2.0, -1
    for start in range(first, end, PANEL):
        panel, wanted = start // PANEL, (1 << min(PANEL, end - start)) - 1
        for tile in range(0, count, TILE):
            if count == 1:
                sieve_one(panels[panel], bounds[panel], quads, facts, masks)
            else:
                sieve_tile(panels[panel], bounds[panel], quads[tile], facts[tile], masks)
            for query in range(tile, min(tile + TILE, count)):
                mask = np.int64(peek(masks, query - tile)) & wanted
                while mask:
                    row = start + trailing_zeros(mask)
                    mask &= mask - 1
                    scored += 1
                    cosine = _cosine(flat, row * stride, queries, query * dim, dim)
                    floor = _insert(cosines[query], rows[query], cosine, row)
                    facts[query, BAR] = floor - (facts[query, STRETCH] - 1) - SLACK
    return scored


@inline
def _cosine(flat: Any, start: int, queries: Any, at: int, dim: int) -> Any:
    product = square = 0.0
    for column in range(dim):
        value = np.float64(peek(flat, start + column))
        product, square = product + value * peek(queries, at + column), square + value * value
    return np.float32(product / np.sqrt(square))


@inline
def _insert(cosines: Any, rows: Any, cosine: float, row: int) -> Any:
    """Keeps the list in falling order, with earlier rows first among equals. Returns its last."""
    place = last = len(rows) - 1
    if cosine > peek(cosines, last):
        while place and peek(cosines, place - 1) < cosine:
            poke(cosines, place, peek(cosines, place - 1))
            poke(rows, place, peek(rows, place - 1))
            place -= 1
        poke(cosines, place, cosine)
        poke(rows, place, row)
    return peek(cosines, last)


@kernel
def fresh_cosines(
    matrix: Any, query: Any, tail: Any, safe: Any, cosines: Any, squares: Any
) -> None:
    """Cosines and lengths in one pass. NaN where the length is outside `safe`.

    The last register of a row overlaps the one before; `tail` is 1 for its new lanes, else 0.
    """
    size, origin, asked = FLOAT_BYTES * matrix.shape[1], np.intp(matrix.ctypes.data), query.ctypes
    last, fresh = size - REGISTER_BYTES, load(tail.ctypes.data, 0)
    for first in range(0, len(matrix), SLOTS):
        row = min(first, len(matrix) - SLOTS)
        offsets = (0, size, 2 * size, 3 * size, 4 * size, 5 * size, 6 * size, 7 * size)
        values = load(origin + row * size + last, offsets) * fresh
        product = fma(values, load(asked.data, last), zeros(offsets))
        square = values * values
        for column in range(0, last, REGISTER_BYTES):
            ahead = ((row + 2 * SLOTS) * size + SLOTS * column) // FLOAT_BYTES
            for line in range(0, SLOTS * REGISTER_BYTES // FLOAT_BYTES, LINE_FLOATS):
                prefetch(matrix, ahead + line)
            values = load(origin + row * size + column, offsets)
            product = fma(values, load(asked.data, column), product)
            square = fma(values, values, square)
        store(cosines.ctypes.data, FLOAT_BYTES * row, totals((product,)))
        store(squares.ctypes.data, FLOAT_BYTES * row, totals((square,)))
    for row in range(len(matrix)):
        length = np.sqrt(peek(squares, row))
        cosine = peek(cosines, row) / length
        poke(
            cosines, row, cosine if (length > safe[0]) & (length < safe[1]) else np.float32(np.nan)
        )
