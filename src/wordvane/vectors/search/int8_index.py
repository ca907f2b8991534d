"""Compiled search: an int8 copy rules out most rows, and the rest are scored exactly.

Row r of the matrix starts at `flat[r * stride]`. Each kernel fills `scores` and `rows` with the
best, in order; a row of -1 fills up.
"""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.int8_filter import (
    BIAS,
    ERROR_SCALE,
    HAS_BYTE_PRODUCTS,
    LARGEST_CODE,
    LARGEST_QUERY_CODE,
    PANEL,
    QUERY_FIELDS,
    STEP,
    THRESHOLD,
    TILE,
    estimate_one,
    estimate_tile,
    mask_at_least,
)
from wordvane.jit.lanes import (
    FLOAT_BYTES,
    REGISTER_BYTES,
    SLOTS,
    WIDTH,
    clip,
    fma,
    load,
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
from wordvane.machine import usable_cores
from wordvane.parallel import Result, in_parallel
from wordvane.storage.container import read_only
from wordvane.vectors.cosine import cosmul, cosmul_factor
from wordvane.vectors.search.brute_force import (
    BELOW_ANY_SCORE,
    MAX_NORM,
    MIN_NORM,
    Matches,
    rounding_margin,
)

CODE_BIAS = 128
SIGN_BITS = np.uint32(0x80808080).view(np.int32)
FIXED_POINT = 1 << 20
# Covers float32's rounding in the bounds themselves.
SLACK = 1e-4
PANEL_BYTES = PANEL * FLOAT_BYTES
# A thread takes about as long to wake as this many bytes take to scan.
THREAD_BYTES = 6_000_000
QUERY_BYTES = 1 << 19

_cosmul, _cosmul_factor = inline(cosmul), inline(cosmul_factor)
_cores = functools.cache(usable_cores)


class Float32Scan:
    """Reads the matrix itself, once a query, so it may change between queries."""

    def __init__(self, matrix: np.ndarray) -> None:
        # The kernels reach every row from the first, so that one variant serves any layout.
        self._flat, self._stride = read_only(matrix[0]), matrix.strides[0] // matrix.itemsize
        self._dim = matrix.shape[1]

    def suits(self, queries: int, end: int) -> bool:
        """Whether this beats NumPy on the first `end` rows."""
        return queries == 1 and end >= PANEL and self._dim >= WIDTH

    def nearest(self, queries: np.ndarray, k: int, end: int) -> list[Matches]:
        def work() -> Any:
            return _float_scratch(threading.get_ident(), self._dim)

        return self._run(_scan_float32, work, queries, 1, k, end, 4 * self._dim)

    def _run(
        self,
        scan: Callable[..., Any],
        work: Callable[[], Any],
        queries: np.ndarray,
        lists: int,
        k: int,
        end: int,
        row_bytes: int,
    ) -> list[Matches]:
        def run(first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
            scores, rows = np.empty((lists, k), np.float32), np.empty((lists, k), np.intp)
            scan(self._flat, self._stride, first, end, queries, scores, rows, work())
            return scores, rows

        found = _on_threads(run, end, row_bytes)
        scores, rows = found[0]
        if len(found) > 1:
            scores, rows = (np.concatenate(each, axis=1) for each in zip(*found, strict=True))
            order = np.arange(lists)[:, None], (-scores).argsort(kind="stable")[:, :k]
            scores, rows = scores[order], rows[order]
        if rows.item(-1) < 0:  # as many rows are missing for every query
            filled = np.count_nonzero(rows[0] >= 0)
            scores, rows = scores[:, :filled], rows[:, :filled]
        return list(zip(rows.tolist(), scores.tolist(), strict=True))


class Int8Index(Float32Scan):
    """The unit rows quantised to int8, with the quantisation error of each.

    It only rules rows out; those that are left are scored from the matrix.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        super().__init__(matrix)
        panels, quads = -(-len(matrix) // PANEL), -(-self._dim // 4)
        bounds = np.zeros((panels, 2, PANEL), np.float32)
        bounds[:, 1] = -np.inf  # which rules out a row of zeros
        self._quantized = aligned_zeros((panels, quads, PANEL), np.int32), bounds

        def fill(first: int, end: int) -> None:
            row = (scratch := np.zeros(quads, np.int32)).view(np.int8), scratch
            _quantize_rows(self._flat, self._stride, self._dim, first, end, self._quantized, row)

        _on_threads(fill, len(matrix), 16 * self._dim)
        self._is_selective = self._rules_out_most(matrix)

    def suits(self, queries: int, end: int) -> bool:
        return self._is_selective and (HAS_BYTE_PRODUCTS or queries < 8)

    def nearest(self, queries: np.ndarray, k: int, end: int) -> list[Matches]:
        count, step = len(queries), QUERY_BYTES // self._dim + TILE
        if count > step:
            parts = (self.nearest(queries[at : at + step], k, end) for at in range(0, count, step))
            return [matches for part in parts for matches in part]
        work, row_bytes = functools.partial(self._work, count), self._dim * (1 + count // 4)
        return self._run(_scan_int8, work, queries, count, k, end, row_bytes)

    def cosmul(self, terms: np.ndarray, positives: int, k: int, end: int) -> Matches:
        """3CosMul. The negative terms come last, negated."""

        def work() -> Any:
            return *self._work(len(terms)), positives

        return self._run(_scan_cosmul, work, terms, 1, k, end, 2 * self._dim)[0]

    def _work(self, queries: int) -> Any:
        return self._quantized + _int8_scratch(threading.get_ident(), self._dim, queries)

    def _rules_out_most(self, matrix: np.ndarray) -> bool:
        """int8 cannot tell apart rows that all point nearly the same way."""
        sample = matrix[:: len(matrix) // 8 + 1].astype(np.float64, order="C")
        lengths = np.linalg.norm(sample, axis=1)
        sample = sample[usable := (lengths > 0) & (lengths < np.inf)] / lengths[usable, None]
        out = np.empty((len(sample), 10), np.float32), np.empty((len(sample), 10), np.intp)
        work = self._work(len(sample))
        scored = _scan_int8(self._flat, self._stride, 0, len(matrix), sample, *out, work)
        return scored <= len(sample) * (len(matrix) // 16 + 400)


@kernel
def _quantize_rows(
    flat: Any, stride: int, dim: int, first: int, end: int, quantized: Any, row: Any
) -> None:
    """Fills the panels and bounds of some rows. `row` is scratch, as bytes and as int32."""
    panels, bounds = quantized
    for at in range(first, end):
        square = 0.0
        for column in range(dim):
            square += np.float64(peek(flat, at * stride + column)) ** 2
        if 0 < square < np.inf:
            panel, place, scale = at // PANEL, at % PANEL, 1 / np.sqrt(square)
            step, error, _ = _quantize(flat, at * stride, dim, scale, LARGEST_CODE, row[0], 0)
            bounds[panel, 0, place], bounds[panel, 1, place] = step, error
            for quad in range(len(row[1])):
                panels[panel, quad, place] = peek(row[1], quad) ^ SIGN_BITS


@kernel
def _scan_int8(
    flat: Any, stride: int, first: int, end: int, queries: Any, scores: Any, rows: Any, work: Any
) -> int:
    """By cosine, for each unit query, through the int8 index. Returns how many rows it scored.

    With errors e and f, a row's cosine is at most that of the codes, plus e + f + ef.
    """
    panels, bounds, codes, quads, fields, uppers = work
    (count, dim), k, scored = queries.shape, rows.shape[1], 0
    _quantize_queries(queries, codes, fields, scores, rows)
    for start in range(first, end, PANEL):
        panel, wanted = start // PANEL, (1 << min(PANEL, end - start)) - 1
        for tile in range(0, count, TILE):
            if count == 1:
                estimate_one(panels[panel], bounds[panel], quads, fields, uppers)
            else:
                estimate_tile(panels[panel], bounds[panel], quads[tile], fields[tile], uppers)
            for query in range(tile, min(tile + TILE, count)):
                mask = (
                    mask_at_least(uppers, (query - tile) * PANEL, fields[query, THRESHOLD]) & wanted
                )
                while mask:
                    row, mask, scored = start + trailing_zeros(mask), mask & mask - 1, scored + 1
                    cosine = _cosine(flat, row * stride, queries, query * dim, dim)
                    kth_best = _insert(scores, rows, query * k, np.float32(cosine), row)
                    fields[query, THRESHOLD] = kth_best - (fields[query, ERROR_SCALE] - 1) - SLACK
    return scored


@kernel
def _scan_cosmul(
    flat: Any, stride: int, first: int, end: int, terms: Any, scores: Any, rows: Any, work: Any
) -> None:
    """By 3CosMul, through the int8 index. `work` ends with how many terms are positive.

    The other terms come negated, so that an upper bound on their cosine bounds the score too.
    """
    panels, bounds, codes, quads, fields, uppers, positives = work
    (count, dim), kth_best, origin = terms.shape, np.float32(BELOW_ANY_SCORE), address_of(uppers)
    _quantize_queries(terms, codes, fields, scores, rows)
    for start in range(first, end, PANEL):
        panel, wanted = start // PANEL, (1 << min(PANEL, end - start)) - 1
        for term in range(count):
            estimate_one(panels[panel], bounds[panel], quads[term], fields[term], uppers[term])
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
                cosine = _cosine(flat, row * stride, terms, term * dim, dim)
                if term < positives:
                    above *= _cosmul_factor(cosine)
                else:
                    below *= _cosmul_factor(-cosine)
            kth_best = _insert(scores, rows, 0, np.float32(_cosmul(above, below)), row)


@kernel
def _scan_float32(
    flat: Any, stride: int, first: int, end: int, query: Any, scores: Any, rows: Any, work: Any
) -> None:
    """By cosine, for one unit query, from the matrix alone. It needs a whole panel.

    The last register of a row overlaps the one before; `tail` is 1 for its new lanes, else 0.
    """
    rounded, tail, sums, margin = work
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
            cosine = _cosine(flat, row * stride, query, 0, dim)
            kth_best = _insert(scores, rows, 0, np.float32(cosine), row)


@inline
def _quantize_queries(queries: Any, codes: Any, fields: Any, scores: Any, rows: Any) -> None:
    dim, width = queries.shape[1], codes.shape[1]
    _clear(scores, rows)
    for at in range(len(queries)):
        coded = _quantize(queries, at * dim, dim, 1.0, LARGEST_QUERY_CODE, codes, at * width)
        fields[at, STEP], fields[at, ERROR_SCALE] = coded[0], 1 + coded[1]
        fields[at, BIAS], fields[at, THRESHOLD] = CODE_BIAS * coded[2], BELOW_ANY_SCORE


@inline
def _quantize(
    values: Any, start: int, dim: int, scale: float, top: int, codes: Any, at: int
) -> Any:
    """Writes a unit vector as `step * codes`. Returns the step, the error and the codes' sum."""
    largest = 0
    for column in range(dim):  # as integers, because their maximum vectorises
        largest = max(largest, int(abs(peek(values, start + column) * scale) * FIXED_POINT))
    step, missed, total = (largest + 1) / FIXED_POINT / top, 0.0, 0.0
    for column in range(dim):
        value = peek(values, start + column) * scale / step
        code = np.rint(value)
        poke(codes, at + column, np.int8(code))
        missed, total = missed + (value - code) ** 2, total + code
    return step, step * np.sqrt(missed), total


@inline
def _cosine(flat: Any, start: int, queries: Any, at: int, dim: int) -> Any:
    """NaN, which is never among the best, for a row of zeros."""
    product = square = 0.0
    for column in range(dim):
        value = np.float64(peek(flat, start + column))
        product, square = product + value * peek(queries, at + column), square + value * value
    return product / np.sqrt(square)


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
    quads = np.zeros((queries + TILE, -(-dim // 4)), np.int32)
    fields, uppers = (np.zeros((len(quads), width), np.float32) for width in (QUERY_FIELDS, PANEL))
    return quads.view(np.int8), quads, fields, uppers


def _on_threads(job: Callable[[int, int], Result], rows: int, row_bytes: int) -> list[Result]:
    """Gives each thread a range of one or more whole panels; the last takes the odd rows."""
    threads = min(rows * row_bytes // THREAD_BYTES, rows // PANEL, _cores())
    if threads < 2 or not threading.main_thread().is_alive():  # then pools take no more work
        return [job(0, rows)]
    edges = [*(rows * at // threads // PANEL * PANEL for at in range(threads)), rows]
    return in_parallel(_pool(os.getpid()), lambda at: job(edges[at], edges[at + 1]), threads)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(_cores())
