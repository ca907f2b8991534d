"""The step that rules out rows: one-byte products of a panel of rows with a few queries.

A panel holds PANEL rows. Each int32 of it is four consecutive codes of one row, each plus 128,
and the same four columns of every row lie side by side, so that no lanes need to be summed.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from wordvane.jit.memory import INT32, address, call_llvm

HAS_BYTE_PRODUCTS = "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 16
PANEL = 2 * LANES
TILE = 8 if HAS_BYTE_PRODUCTS else 1
# The float32 facts about each query, by position.
STEP, STRETCH, BAR, BIAS, FACTS = range(5)
INTEGERS, FLOATS = ir.VectorType(INT32, LANES), ir.VectorType(ir.FloatType(), LANES)


def _splat(builder: Any, number: Any) -> Any:
    single = builder.insert_element(ir.VectorType(number.type, 1)(None), number, INT32(0))
    return builder.shuffle_vector(single, single, INTEGERS([0] * LANES))


def _add_products(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """Adds to each lane the four products of its bytes."""
    if HAS_BYTE_PRODUCTS:
        operands = [total, unsigned, _splat(builder, signed)]
        return call_llvm(builder, "llvm.x86.avx512.vpdpbusd.512", INTEGERS, operands)
    for shift in range(0, 32, 8):
        codes = builder.and_(builder.lshr(unsigned, INTEGERS(shift)), INTEGERS(0xFF))
        code = builder.ashr(builder.shl(signed, INT32(24 - shift)), INT32(24))
        total = builder.add(total, builder.mul(codes, _splat(builder, code)))
    return total


def _sieve(count: int) -> Any:
    def sieve(_: Any, panel: Any, bounds: Any, queries: Any, facts: Any, masks: Any) -> Any:
        """Sets bit r of `masks[q]` if row r may reach the bar of query q.

        That is when `(product - BIAS) * STEP * steps[r] + STRETCH * errors[r] >= BAR`, where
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
            size, halves = quads.type, range(0, PANEL, LANES)
            totals = [
                [cgutils.alloca_once_value(builder, INTEGERS(None)) for _ in halves]
                for _ in range(count)
            ]
            with cgutils.for_range(builder, quads) as loop:
                start = builder.mul(loop.index, size(PANEL))
                rows = [
                    builder.load(item(0, builder.add(start, size(half)), INTEGERS), align=4)
                    for half in halves
                ]
                for query in range(count):
                    at = builder.add(builder.mul(quads, size(query)), loop.index)
                    signed = builder.load(item(2, at))
                    for total, unsigned in zip(totals[query], rows, strict=True):
                        added = _add_products(builder, builder.load(total), unsigned, signed)
                        builder.store(added, total)
            for query in range(count):
                step, stretch, bar, bias = (
                    _splat(builder, builder.load(item(3, FACTS * query + fact)))
                    for fact in range(FACTS)
                )
                for total, half in zip(totals[query], halves, strict=True):
                    steps, errors = (
                        builder.load(item(1, at + half, FLOATS), align=4) for at in (0, PANEL)
                    )
                    product = builder.fsub(builder.sitofp(builder.load(total), FLOATS), bias)
                    estimate = builder.fmul(builder.fmul(product, step), steps)
                    operands = [stretch, errors, estimate]
                    ceiling = call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, operands)
                    bits = builder.fcmp_ordered(">=", ceiling, bar)
                    halfword = ir.IntType(LANES)
                    pointer = builder.gep(item(4, query, halfword), [size(half // LANES)])
                    builder.store(builder.bitcast(bits, halfword), pointer)

        return types.void(panel, bounds, queries, facts, masks), emit

    return intrinsic(sieve)


sieve_one, sieve_tile = _sieve(1), _sieve(TILE)
