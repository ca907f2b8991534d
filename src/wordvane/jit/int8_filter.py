"""The int8 products of a panel of rows with a few queries, by which a search rules out rows.

A panel holds PANEL rows. Each int32 of it is four consecutive codes of one row, each plus 128,
and the same four columns of every row lie side by side, so that no lanes need to be summed.
A panel at 4 bits has a uint16 in place of each int32, and is unpacked as it is read.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wordvane.jit.lanes import FEATURES, WIDTH
from wordvane.jit.memory import (
    BYTE_POINTER,
    CACHE_LINE,
    INT32,
    _prefetch,
    address,
    call_llvm,
    splat,
)

HAS_VNNI, HAS_AVX2 = "+avx512vnni" in FEATURES, "+avx2" in FEATURES
HAS_BYTE_PRODUCTS = HAS_VNNI or HAS_AVX2
LANES = WIDTH if HAS_VNNI else 8
PANEL = 32
# As many queries as have their sums in registers at once, for two registers of rows.
TILE = 8 if HAS_VNNI else 4
# AVX2 adds each two products in 16 bits.
LARGEST_QUERY_CODE = 64 if HAS_AVX2 and not HAS_VNNI else 127
# The float32 fields of each query, by position.
STEP, ERROR_SCALE, BIAS, THRESHOLD, QUERY_FIELDS = range(5)
PACKED_ROWS = 2 * LANES  # of 4 bits fill a register, and are unpacked at once
# Bytes are interleaved within each 128 bits of a register, which gives the rows in this order.
INTERLEAVED = sorted(range(PACKED_ROWS), key=lambda row: row & 4)
# The processor's own prefetching stops at the end of each page, and a mapped file's are small.
PREFETCH_BYTES = 4096
INTEGERS, FLOATS = ir.VectorType(INT32, LANES), ir.VectorType(ir.FloatType(), LANES)


def _add_products(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """Adds to each lane the four products of its bytes."""
    if HAS_VNNI:
        operands = [total, unsigned, splat(builder, signed, LANES)]
        return call_llvm(builder, "llvm.x86.avx512.vpdpbusd.512", INTEGERS, operands)
    if HAS_AVX2:
        octets, words = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
        sides = [
            builder.bitcast(side, octets) for side in (unsigned, splat(builder, signed, LANES))
        ]
        pairs = call_llvm(builder, "llvm.x86.avx2.pmadd.ub.sw", words, sides)
        fours = call_llvm(builder, "llvm.x86.avx2.pmadd.wd", INTEGERS, [pairs, words(1)])
        return builder.add(total, fours)
    for shift in range(0, 32, 8):
        codes = builder.and_(builder.lshr(unsigned, INTEGERS(shift)), INTEGERS(0xFF))
        code = builder.ashr(builder.shl(signed, INT32(24 - shift)), INT32(24))
        total = builder.add(total, builder.mul(codes, splat(builder, code, LANES)))
    return total


def _estimator(count: int, rows_at_once: int) -> Any:
    def estimate(
        _: Any, panel: Any, bounds: Any, queries: Any, fields: Any, uppers: Any, levels: Any
    ) -> Any:
        """Sets `uppers[q, r]` to `(product - BIAS) * STEP * steps[r] + ERROR_SCALE * errors[r]`.

        `bounds` is the steps and then the errors. `levels` is the byte of each nibble.
        """
        is_packed = panel.dtype == types.uint16

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            def item(which: int, at: Any, kind: Any = None) -> Any:
                array = types.void(signature.args[which])
                at = size(at) if isinstance(at, int) else at
                pointer = address(context, builder, array, [arguments[which], at])
                return pointer if kind is None else builder.bitcast(pointer, kind.as_pointer())

            quads = context.make_array(panel)(context, builder, arguments[0]).shape
            quads = builder.extract_value(quads, 0)
            size = quads.type
            for first in range(0, PANEL, rows_at_once):
                parts = range(first, first + rows_at_once, LANES)
                totals = [
                    [cgutils.alloca_once_value(builder, INTEGERS(None)) for _ in parts]
                    for _ in range(count)
                ]
                with cgutils.for_range(builder, quads) as loop:
                    start = builder.mul(loop.index, size(PANEL))
                    rows = []
                    for part in parts[:: 2 if is_packed else 1]:
                        codes = item(0, builder.add(start, size(part)), INTEGERS)
                        if count == 1 and part * panel.dtype.bitwidth // 8 % CACHE_LINE == 0:
                            line = builder.bitcast(codes, BYTE_POINTER)
                            _prefetch(builder, builder.gep(line, [size(PREFETCH_BYTES)]), False)
                        if is_packed:
                            rows += _split(
                                builder, _unpack(builder, codes, item(5, 0), INTERLEAVED)
                            )
                        else:
                            rows.append(builder.load(codes, align=4))
                    for query in range(count):
                        at = builder.add(builder.mul(quads, size(query)), loop.index)
                        signed = builder.load(item(2, at))
                        for total, unsigned in zip(totals[query], rows, strict=True):
                            added = _add_products(builder, builder.load(total), unsigned, signed)
                            builder.store(added, total)
                for query in range(count):
                    step, error_scale, bias = (
                        splat(builder, builder.load(item(3, QUERY_FIELDS * query + field)), LANES)
                        for field in (STEP, ERROR_SCALE, BIAS)
                    )
                    sums = [builder.load(total) for total in totals[query]]
                    for total, part in zip(
                        _in_order(builder, sums) if is_packed else sums, parts, strict=True
                    ):
                        steps, errors = (
                            builder.load(item(1, at + part, FLOATS), align=4) for at in (0, PANEL)
                        )
                        product = builder.fsub(builder.sitofp(total, FLOATS), bias)
                        cosine = builder.fmul(builder.fmul(product, step), steps)
                        operands = [error_scale, errors, cosine]
                        upper = call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, operands)
                        builder.store(upper, item(4, PANEL * query + part, FLOATS), align=4)

        return types.void(panel, bounds, queries, fields, uppers, levels), emit

    return intrinsic(estimate)


estimate_one, estimate_tile = _estimator(1, PANEL), _estimator(TILE, 2 * LANES)


def _look_up(builder: Any, levels: Any, nibbles: Any) -> Any:
    """`levels[nibbles]`, for 16 levels and a register of nibbles that have a byte each."""
    octets = nibbles.type
    if HAS_BYTE_PRODUCTS:
        name = "llvm.x86.avx512.pshuf.b.512" if HAS_VNNI else "llvm.x86.avx2.pshuf.b"
        table = _shuffle(builder, levels, order=[at % 16 for at in range(octets.count)])
        return call_llvm(builder, name, octets, [table, nibbles])
    found = nibbles
    for nibble in range(16):
        level = splat(builder, builder.extract_element(levels, INT32(nibble)), octets.count)
        is_it = builder.icmp_unsigned("==", nibbles, octets(nibble))
        found = builder.select(is_it, level, found)
    return found


def _unpack(builder: Any, packed: Any, levels: Any, rows: Sequence[int]) -> Any:
    """The int32 items of the `PACKED_ROWS` uint16 at a pointer, in the order of `rows`."""
    octets = ir.VectorType(ir.IntType(8), 2 * PACKED_ROWS)
    pairs = builder.load(builder.bitcast(packed, octets.as_pointer()), align=1)
    table = builder.load(
        builder.bitcast(levels, ir.VectorType(octets.element, 16).as_pointer()), align=1
    )
    halves = builder.and_(pairs, octets(15)), builder.lshr(pairs, octets(4))
    order = [2 * row + at for row in rows for at in (0, octets.count, 1, octets.count + 1)]
    codes = _shuffle(builder, *(_look_up(builder, table, half) for half in halves), order=order)
    return builder.bitcast(codes, ir.VectorType(INT32, PACKED_ROWS))


def _shuffle(builder: Any, *sides: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(sides[0], sides[-1], ir.VectorType(INT32, len(order))([*order]))


def _split(builder: Any, *sides: Any, order: Sequence[int] = range(PACKED_ROWS)) -> list[Any]:
    """The registers that hold `PACKED_ROWS` rows."""
    starts = range(0, PACKED_ROWS, LANES)
    return [_shuffle(builder, *sides, order=order[at : at + LANES]) for at in starts]


def _in_order(builder: Any, sums: list[Any]) -> list[Any]:
    """Undoes `INTERLEAVED`."""
    order = [INTERLEAVED.index(row) for row in range(PACKED_ROWS)]
    pairs = zip(sums[::2], sums[1::2], strict=True)
    return [part for pair in pairs for part in _split(builder, *pair, order=order)]


@intrinsic
def unpack_nibbles(_: Any, packed: Any, levels: Any, panel: Any, at: Any) -> Any:
    """Fills `PACKED_ROWS` items of a panel from `at` on, with the levels of `packed`'s nibbles."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, table, target = (
            address(context, builder, types.void(signature.args[which]), [arguments[which], item])
            for which, item in enumerate([arguments[3], INT32(0), arguments[3]])
        )
        items = _unpack(builder, source, table, range(PACKED_ROWS))
        builder.store(items, builder.bitcast(target, items.type.as_pointer()), 1)

    return types.void(packed, levels, panel, types.intp), emit


@intrinsic
def mask_at_least(_: Any, uppers: Any, at: Any, threshold: Any) -> Any:
    """Bit r is set unless `uppers[at + r]` is below the threshold, for the rows of a panel."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = address(context, builder, signature, arguments)
        panel = ir.VectorType(ir.FloatType(), PANEL)
        values = builder.load(builder.bitcast(pointer, panel.as_pointer()), align=4)
        bits = builder.fcmp_unordered(">=", values, splat(builder, arguments[2], PANEL))
        return builder.zext(builder.bitcast(bits, ir.IntType(PANEL)), ir.IntType(64))

    return types.int64(uppers, types.intp, types.float32), emit
