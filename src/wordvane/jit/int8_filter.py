"""The int8 products of a panel of rows with a few queries, by which a search rules out rows.

A panel holds PANEL rows. Each int32 of it is four consecutive codes of one row, each plus 128,
and the same four columns of every row lie side by side, so that no lanes need to be summed.
A panel at 4 bits has a uint16 in place of each int32, and is unpacked just before it is read.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wordvane.jit.lanes import FEATURES, WIDTH
from wordvane.jit.memory import INT32, address, call_llvm, splat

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
    def estimate(_: Any, panel: Any, bounds: Any, queries: Any, fields: Any, uppers: Any) -> Any:
        """Sets `uppers[q, r]` to `(product - BIAS) * STEP * steps[r] + ERROR_SCALE * errors[r]`.

        `bounds` is the steps and then the errors.
        """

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
                    rows = [
                        builder.load(item(0, builder.add(start, size(part)), INTEGERS), align=4)
                        for part in parts
                    ]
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
                    for total, part in zip(totals[query], parts, strict=True):
                        steps, errors = (
                            builder.load(item(1, at + part, FLOATS), align=4) for at in (0, PANEL)
                        )
                        product = builder.fsub(builder.sitofp(builder.load(total), FLOATS), bias)
                        cosine = builder.fmul(builder.fmul(product, step), steps)
                        operands = [error_scale, errors, cosine]
                        upper = call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, operands)
                        builder.store(upper, item(4, PANEL * query + part, FLOATS), align=4)

        return types.void(panel, bounds, queries, fields, uppers), emit

    return intrinsic(estimate)


estimate_one, estimate_tile = _estimator(1, PANEL), _estimator(TILE, 2 * LANES)


def _look_up(builder: Any, levels: Any, nibbles: Any) -> Any:
    """`levels[nibbles]`, for 16 levels and 32 nibbles that have a byte each."""
    if HAS_AVX2:
        order = ir.VectorType(INT32, 32)([*range(16)] * 2)
        operands = [builder.shuffle_vector(levels, levels, order), nibbles]
        return call_llvm(builder, "llvm.x86.avx2.pshuf.b", nibbles.type, operands)
    found = nibbles
    for nibble in range(16):
        level = splat(builder, builder.extract_element(levels, INT32(nibble)), 32)
        is_it = builder.icmp_unsigned("==", nibbles, nibbles.type(nibble))
        found = builder.select(is_it, level, found)
    return found


@intrinsic
def unpack_nibbles(_: Any, packed: Any, levels: Any, panel: Any, at: Any) -> Any:
    """Fills 16 items of a panel from `at` on: each nibble of `packed` picks one of 16 bytes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointer(which: int, item: Any, count: int) -> Any:
            array = types.void(signature.args[which])
            start = address(context, builder, array, [arguments[which], item])
            return builder.bitcast(start, ir.VectorType(ir.IntType(8), count).as_pointer())

        table = builder.load(pointer(1, INT32(0), 16), align=1)
        pairs = builder.load(pointer(0, arguments[3], 32), align=1)
        halves = builder.and_(pairs, pairs.type(15)), builder.lshr(pairs, pairs.type(4))
        low, high = (_look_up(builder, table, half) for half in halves)
        order = ir.VectorType(INT32, 64)([at + half for at in range(32) for half in (0, 32)])
        builder.store(builder.shuffle_vector(low, high, order), pointer(2, arguments[3], 64), 1)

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
