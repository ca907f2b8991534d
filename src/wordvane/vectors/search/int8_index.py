"""Compiled search: integer codes rule out most rows, and the rest are scored exactly.

The codes are a quantised matrix's own, or an 8-bit copy of a float32 one. Each kernel fills
`scores` and `rows` with the best, in order; a row of -1 fills up.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import implements, inline, kernel
from wordvane.jit.int8_filter import (
    BIAS,
    ERROR_SCALE,
    HAS_BYTE_PRODUCTS,
    LARGEST_QUERY_CODE,
    PACKED_ROWS,
    PANEL,
    PREFETCH_BYTES,
    QUERY_FIELDS,
    STEP,
    THRESHOLD,
    TILE,
    estimate_one,
    estimate_tile,
    mask_at_least,
    unpack_nibbles,
)
from wordvane.jit.lanes import (
    FLOAT_BYTES,
    REGISTER_BYTES,
    SLOTS,
    WIDTH,
    clip,
    fma,
    load,
    load_codes,
    store,
    totals,
    zeros,
)
from wordvane.jit.memory import (
    CACHE_LINE,
    address_of,
    aligned_zeros,
    peek,
    poke,
    prefetch_address,
    trailing_zeros,
)
from wordvane.storage.container import read_only
from wordvane.storage.quantized import CODE_BIAS, LEVELS, RESIDUAL_STEPS, Matrix, QuantizedMatrix
from wordvane.vectors.cosine import cosmul, cosmul_factor
from wordvane.vectors.quantization import quantize
from wordvane.vectors.search.brute_force import (
    BELOW_ANY_SCORE,
    MAX_NORM,
    MIN_NORM,
    Matches,
    rounding_margin,
)
from wordvane.vectors.search.threads import on_threads

FIXED_POINT = 1 << 20
# Covers float32's rounding in the bounds themselves.
SLACK = 1e-4
PANEL_BYTES = PANEL * FLOAT_BYTES
QUERY_BYTES = 1 << 19
LEVEL_BYTES = (LEVELS + CODE_BIAS).astype(np.uint8)

_cosmul, _cosmul_factor = inline(cosmul), inline(cosmul_factor)


class Float32Rows(NamedTuple):
    """Row r starts at `flat[r * stride]`, so that one kernel serves any layout."""

    flat: np.ndarray
    stride: int

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Float32Rows":
        return cls(read_only(matrix[0]), matrix.strides[0] // matrix.itemsize)


class ByteRows(NamedTuple):
    """Rows at 8 bits, or with residuals at 16."""

    residuals: np.ndarray


class NibbleRows(NamedTuple):
    """Rows at 4 bits, which have no residuals."""

    residuals: np.ndarray


def _coded_rows(matrix: QuantizedMatrix) -> ByteRows | NibbleRows:
    residuals = read_only(matrix.residuals)
    return NibbleRows(residuals) if matrix.bits == 4 else ByteRows(residuals)


class CompiledMatrix(QuantizedMatrix):
    """The same arrays, which a kernel multiplies by a single vector."""

    def _code_products(self, query: np.ndarray) -> np.ndarray:
        panels, products = read_only(self.panels), np.empty(len(self.panels) * PANEL, np.float32)
        unpacked = aligned_zeros(panels.shape[1:], np.int32)
        _multiply(_coded_rows(self), panels, query, products, unpacked)
        return products


class Float32Scan:
    """Reads the matrix itself, once a query, so it may change between queries."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._source, self._dim = Float32Rows.of(matrix), matrix.shape[1]

    def suits(self, queries: int, end: int) -> bool:
        """Whether this beats NumPy on the first `end` rows."""
        return queries == 1 and end >= PANEL and self._dim >= WIDTH

    def nearest(self, queries: np.ndarray, k: int, end: int) -> list[Matches]:
        def work() -> Any:
            return _float_scratch(threading.get_ident(), self._dim)

        return _run(_scan_float32, self._source, work, queries, 1, k, end, 4 * self._dim)


class Int8Index:
    """Each unit row as integer codes, with how far they are from it.

    They only rule rows out; those that are left are scored from the matrix.
    """

    _source: Float32Rows | ByteRows | NibbleRows

    def __init__(self, matrix: Matrix) -> None:
        if isinstance(matrix, np.ndarray):
            coded, self._source = quantize(matrix, 8, as_index=True), Float32Rows.of(matrix)
        else:
            coded, self._source = matrix, _coded_rows(matrix)
        bounds = np.zeros((2, len(coded.panels) * PANEL), np.float32)
        bounds[0, : len(coded)], bounds[1, : len(coded.errors)] = coded.steps, coded.errors
        bounds[1, bounds[0] == 0] = -np.inf  # which rules out a row of zeros
        by_panel = bounds.reshape(2, -1, PANEL).swapaxes(0, 1).copy()
        self._coded, self._dim = (read_only(coded.panels), by_panel), coded.dim
        self._is_selective = self._rules_out_most(matrix)

    def suits(self, queries: int, end: int) -> bool:
        return self._is_selective and (HAS_BYTE_PRODUCTS or queries < 8)

    def nearest(self, queries: np.ndarray, k: int, end: int) -> list[Matches]:
        count, step = len(queries), QUERY_BYTES // self._dim + TILE
        if count > step:
            parts = (self.nearest(queries[at : at + step], k, end) for at in range(0, count, step))
            return [matches for part in parts for matches in part]
        work, row_bytes = functools.partial(self._work, count), self._dim * (1 + count // 4)
        return _run(_scan_int8, self._source, work, queries, count, k, end, row_bytes)

    def cosmul(self, terms: np.ndarray, positives: int, k: int, end: int) -> Matches:
        """3CosMul. The negative terms come last, negated."""

        def work() -> Any:
            return *self._work(len(terms)), positives

        return _run(_scan_cosmul, self._source, work, terms, 1, k, end, 2 * self._dim)[0]

    def _work(self, queries: int) -> Any:
        return self._coded + _int8_scratch(threading.get_ident(), self._dim, queries)

    def _rules_out_most(self, matrix: Matrix) -> bool:
        """int8 cannot tell apart rows that all point nearly the same way."""
        sample = matrix[:: len(matrix) // 8 + 1].astype(np.float64, order="C")
        lengths = np.linalg.norm(sample, axis=1)
        sample = sample[usable := (lengths > 0) & (lengths < np.inf)] / lengths[usable, None]
        out = np.empty((len(sample), 10), np.float32), np.empty((len(sample), 10), np.intp)
        work = self._work(len(sample))
        scored = _scan_int8(self._source, 0, len(matrix), sample, *out, work)
        return scored <= len(sample) * (len(matrix) // 16 + 400)


def _run(
    scan: Callable[..., Any],
    source: Any,
    work: Callable[[], Any],
    queries: np.ndarray,
    lists: int,
    k: int,
    end: int,
    row_bytes: int,
) -> list[Matches]:
    def run(first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        scores, rows = np.empty((lists, k), np.float32), np.empty((lists, k), np.intp)
        scan(source, first, end, queries, scores, rows, work())
        return scores, rows

    found = on_threads(run, end, row_bytes)
    scores, rows = found[0]
    if len(found) > 1:
        scores, rows = (np.concatenate(each, axis=1) for each in zip(*found, strict=True))
        order = np.arange(lists)[:, None], (-scores).argsort(kind="stable")[:, :k]
        scores, rows = scores[order], rows[order]
    if rows.item(-1) < 0:  # as many rows are missing for every query
        filled = np.count_nonzero(rows[0] >= 0)
        scores, rows = scores[:, :filled], rows[:, :filled]
    return list(zip(rows.tolist(), scores.tolist(), strict=True))


@kernel
def _scan_int8(
    source: Any, first: int, end: int, queries: Any, scores: Any, rows: Any, work: Any
) -> int:
    """By cosine, for each unit query, through the int8 index. Returns how many rows it scored.

    With errors e and f, a row's cosine is at most that of the codes, plus e + f + ef.
    """
    panels, bounds, codes, quads, fields, uppers, unpacked, gathered = work
    count, k, scored = len(queries), rows.shape[1], 0
    _quantize_queries(queries, codes, fields, scores, rows)
    for start in range(first, end, PANEL):
        wanted = (1 << min(PANEL, end - start)) - 1
        stored, bound = panels[start // PANEL], bounds[start // PANEL]
        if count == 1:  # most panels are ruled out whole, and need not be unpacked into memory
            estimate_one(stored, bound, quads, fields, uppers, LEVEL_BYTES)
            if not mask_at_least(uppers, 0, fields[0, THRESHOLD]):
                continue
        panel = _as_bytes(source, stored, unpacked)
        for tile in range(0, count, TILE):
            if count > 1:
                estimate_tile(panel, bound, quads[tile], fields[tile], uppers, LEVEL_BYTES)
            for query in range(tile, min(tile + TILE, count)):
                mask = (
                    mask_at_least(uppers, (query - tile) * PANEL, fields[query, THRESHOLD]) & wanted
                )
                while mask:
                    row, mask, scored = start + trailing_zeros(mask), mask & mask - 1, scored + 1
                    cosine = _row_cosine(source, row, queries, query, (panel, bound, gathered))
                    kth_best = _insert(scores, rows, query * k, np.float32(cosine), row)
                    fields[query, THRESHOLD] = kth_best - (fields[query, ERROR_SCALE] - 1) - SLACK
    return scored


@kernel
def _scan_cosmul(
    source: Any, first: int, end: int, terms: Any, scores: Any, rows: Any, work: Any
) -> None:
    """By 3CosMul, through the int8 index. `work` ends with how many terms are positive.

    The other terms come negated, so that an upper bound on their cosine bounds the score too.
    """
    panels, bounds, codes, quads, fields, uppers, unpacked, gathered, positives = work
    count, kth_best, origin = len(terms), np.float32(BELOW_ANY_SCORE), address_of(uppers)
    _quantize_queries(terms, codes, fields, scores, rows)
    for start in range(first, end, PANEL):
        wanted = (1 << min(PANEL, end - start)) - 1
        panel, bound = _as_bytes(source, panels[start // PANEL], unpacked), bounds[start // PANEL]
        for term in range(count):
            estimate_one(panel, bound, quads[term], fields[term], uppers[term], LEVEL_BYTES)
        for at in range(0, PANEL_BYTES, REGISTER_BYTES):
            most = least = zeros(0) + 1
            for term in range(count):
                upper = load(origin, term * PANEL_BYTES + at) + (fields[term, ERROR_SCALE] + SLACK)
                factor = clip(upper * 0.5, 0, 1)
                if term < positives:
                    most = most * factor
                else:
                    least = least * (1 - factor)
            store(origin, at, _cosmul(most * (1 + SLACK), least))
        mask = mask_at_least(uppers, 0, kth_best) & wanted
        while mask:
            row, mask, above, below = start + trailing_zeros(mask), mask & mask - 1, 1.0, 1.0
            for term in range(count):
                cosine = _row_cosine(source, row, terms, term, (panel, bound, gathered))
                if term < positives:
                    above *= _cosmul_factor(cosine)
                else:
                    below *= _cosmul_factor(-cosine)
            kth_best = _insert(scores, rows, 0, np.float32(_cosmul(above, below)), row)


@kernel
def _scan_float32(
    source: Any, first: int, end: int, query: Any, scores: Any, rows: Any, work: Any
) -> None:
    """By cosine, for one unit query, from the matrix alone. It needs a whole panel.

    The last register of a row overlaps the one before; `tail` is 1 for its new lanes, else 0.
    """
    (flat, stride), (rounded, tail, sums, margin) = source, work
    dim, size, kth_best = len(rounded), FLOAT_BYTES * stride, BELOW_ANY_SCORE
    last, query_at = FLOAT_BYTES * dim - REGISTER_BYTES, address_of(rounded)
    offsets = (0, size, 2 * size, 3 * size, 4 * size, 5 * size, 6 * size, 7 * size)
    _clear(scores, rows)
    for column in range(dim):
        poke(rounded, column, peek(query, column))
    for due in range(first, end, PANEL):
        start = min(due, end - PANEL)
        for place in range(0, PANEL, SLOTS):
            origin = address_of(flat) + (start + place) * size
            ahead = origin + 2 * SLOTS * size
            values = load(origin + last, offsets) * load(address_of(tail), 0)
            product, square = values * load(query_at, last), values * values
            for column in range(0, last, REGISTER_BYTES):
                for line in range(0, SLOTS * REGISTER_BYTES, CACHE_LINE):
                    prefetch_address(ahead + SLOTS * column + line)
                values = load(origin + column, offsets)
                product = fma(values, load(query_at, column), product)
                square = fma(values, values, square)
            store(address_of(sums), FLOAT_BYTES * place, totals((product,)))
            store(address_of(sums), FLOAT_BYTES * place + PANEL_BYTES, totals((square,)))
        for place in range(PANEL):
            length = np.sqrt(peek(sums, PANEL + place))
            is_safe = (length > MIN_NORM) & (length < MAX_NORM)
            estimate = peek(sums, place) / length
            poke(sums, place, estimate if is_safe else np.float32(np.inf))
        mask = mask_at_least(sums, 0, kth_best - margin) >> due - start
        while mask:
            row, mask = due + trailing_zeros(mask), mask & mask - 1
            cosine = _row_cosine(source, row, query, 0, None)
            kth_best = _insert(scores, rows, 0, np.float32(cosine), row)


@kernel
def _multiply(source: Any, panels: Any, query: Any, products: Any, unpacked: Any) -> None:
    """The product of each row's codes with a query that is padded to whole quads."""
    residuals, origin = source.residuals, address_of(products)
    dim, parts = residuals.shape[1], (0, REGISTER_BYTES)
    for start in range(0, len(products), PANEL):
        panel = _as_bytes(source, panels[start // PANEL], unpacked)
        for at in range(0, PANEL_BYTES, 2 * REGISTER_BYTES):
            even = odd = zeros(parts)
            for quad in range(len(panel)):
                place = address_of(panel) + quad * PANEL_BYTES + at
                even = fma(load_codes(place, parts, 0), peek(query, 4 * quad), even)
                odd = fma(load_codes(place, parts, 1), peek(query, 4 * quad + 1), odd)
                even = fma(load_codes(place, parts, 2), peek(query, 4 * quad + 2), even)
                odd = fma(load_codes(place, parts, 3), peek(query, 4 * quad + 3), odd)
            store(origin + FLOAT_BYTES * start + at, parts, even + odd)
        for row in range(start, min(start + PANEL, len(residuals))):
            fine = np.float32(0)
            for column in range(dim):
                fine += np.float32(peek(residuals, row * dim + column)) * peek(query, column)
            poke(products, row, peek(products, row) + fine / np.float32(RESIDUAL_STEPS))


@inline
def _quantize_queries(queries: Any, codes: Any, fields: Any, scores: Any, rows: Any) -> None:
    """Writes each unit query as `step * codes`, with its error."""
    dim, width = queries.shape[1], codes.shape[1]
    _clear(scores, rows)
    for at in range(len(queries)):
        largest = 0
        for column in range(dim):  # as integers, because their maximum vectorises
            largest = max(largest, int(abs(peek(queries, at * dim + column)) * FIXED_POINT))
        step, missed, total = (largest + 1) / FIXED_POINT / LARGEST_QUERY_CODE, 0.0, 0.0
        for column in range(dim):
            value = peek(queries, at * dim + column) / step
            code = np.rint(value)
            poke(codes, at * width + column, np.int8(code))
            missed, total = missed + (value - code) ** 2, total + code
        fields[at, STEP], fields[at, ERROR_SCALE] = step, 1 + step * np.sqrt(missed)
        fields[at, BIAS], fields[at, THRESHOLD] = CODE_BIAS * total, BELOW_ANY_SCORE


def _as_bytes(source: Any, panel: Any, unpacked: Any) -> Any:
    """The panel with a byte for each code."""
    raise NotImplementedError("only kernels call this")


@implements(_as_bytes, Float32Rows)
@implements(_as_bytes, ByteRows)
def _as_stored(source: Any, panel: Any, unpacked: Any) -> Any:
    return panel


@implements(_as_bytes, NibbleRows)
def _unpacked(source: NibbleRows, panel: Any, unpacked: Any) -> Any:
    for at in range(0, panel.size, PACKED_ROWS):
        prefetch_address(address_of(panel) + 2 * at + PREFETCH_BYTES)
        unpack_nibbles(panel, LEVEL_BYTES, unpacked, at)
    return unpacked


def _row_cosine(source: Any, row: int, queries: Any, query: int, coded: Any) -> Any:
    """In float64. NaN, which is never among the best, for a row of zeros.

    `coded` is the row's panel, that panel's bounds, and scratch for one row.
    """
    raise NotImplementedError("only kernels call this")


@implements(_row_cosine, Float32Rows)
def _float32_cosine(source: Float32Rows, row: int, queries: Any, query: int, coded: Any) -> Any:
    dim, product, square = queries.shape[1], 0.0, 0.0
    for column in range(dim):
        value = np.float64(peek(source.flat, row * source.stride + column))
        product += value * peek(queries, query * dim + column)
        square += value * value
    return product / np.sqrt(square)


@implements(_row_cosine, ByteRows)
@implements(_row_cosine, NibbleRows)
def _code_cosine(source: Any, row: int, queries: Any, query: int, coded: Any) -> Any:
    panel, bound, (quads, codes) = coded
    dim, product, square = queries.shape[1], 0.0, 0.0
    for quad in range(len(quads)):
        poke(quads, quad, peek(panel, quad * PANEL + (row & PANEL - 1)))
    if len(source.residuals):
        for column in range(dim):
            coarse = np.int32(peek(codes, column) - CODE_BIAS) * RESIDUAL_STEPS
            code = np.float64(np.int32(coarse + peek(source.residuals, row * dim + column)))
            product += code * peek(queries, query * dim + column)
            square += code * code
    else:
        for column in range(dim):
            code = np.float64(np.int32(peek(codes, column) - CODE_BIAS))
            product += code * peek(queries, query * dim + column)
            square += code * code
    return product / np.sqrt(square) * np.sign(peek(bound, row & PANEL - 1))


@inline
def _clear(scores: Any, rows: Any) -> None:
    for at in range(rows.size):
        poke(scores, at, BELOW_ANY_SCORE)
        poke(rows, at, -1)


@inline
def _insert(scores: Any, rows: Any, head: int, score: Any, row: int) -> Any:
    """Keeps a list in descending order, with earlier rows first among equals. Returns its last."""
    place = last = head + rows.shape[1] - 1
    if score > peek(scores, last):
        while place > head and peek(scores, place - 1) < score:
            poke(scores, place, peek(scores, place - 1))
            poke(rows, place, peek(rows, place - 1))
            place -= 1
        poke(scores, place, score)
        poke(rows, place, row)
    return peek(scores, last)


# Scratch is kept for each thread: making it takes as long as searching a small table.
@functools.lru_cache(64)
def _float_scratch(thread: int, dim: int) -> Any:
    tail = (np.arange(WIDTH) >= -dim % WIDTH).astype(np.float32)
    return np.empty(dim, np.float32), tail, np.empty(2 * PANEL, np.float32), rounding_margin(dim)


@functools.lru_cache(16)
def _int8_scratch(thread: int, dim: int, queries: int) -> Any:
    """The queries' codes, fields and upper bounds; then room for a panel, and for a row."""
    quads = np.zeros((queries + TILE, width := -(-dim // 4)), np.int32)
    fields, uppers = (np.zeros((len(quads), size), np.float32) for size in (QUERY_FIELDS, PANEL))
    panel, row = aligned_zeros((width, PANEL), np.int32), aligned_zeros((width,), np.int32)
    return quads.view(np.int8), quads, fields, uppers, panel, (row, row.view(np.uint8))
