"""Vector registers as Numba values. Training's vector instructions are all in this file.

A `Lanes` value is a few registers of float32. Arithmetic broadcasts as NumPy's does: a number or
a single register goes with any value. Memory is named by byte address; where an address or an
offset is a tuple, there is one register for each of its items. A `Constant` in place of the offset
stands for a whole row of that many bytes.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)

from wordvane.jit.memory import INT32, call_llvm, splat

FLOAT = ir.FloatType()
FLOAT_BYTES = 4
FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
# A tile needs 15 registers. Eight floats fill one of AVX2's 16, or two of NEON's 32.
WIDTH = 16 if "+avx512f" in FEATURES else 8
REGISTER_BYTES = WIDTH * FLOAT_BYTES
REGISTERS = 2 * WIDTH
# `totals` gives each of its arguments this many lanes.
SLOTS = 8


@dataclass(frozen=True)
class Constant:
    value: int


class ConstantType(types.Type):  # type: ignore[misc]
    def __init__(self, value: int) -> None:
        self.value = value
        super().__init__(name=f"constant({value})")


register_model(ConstantType)(models.OpaqueModel)
typeof_impl.register(Constant)(lambda constant, context: ConstantType(constant.value))
unbox(ConstantType)(lambda kind, constant, boxing: NativeValue(boxing.context.get_dummy_value()))


@intrinsic
def value_of(_: Any, constant: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.intp, constant.value)

    return types.intp(constant), emit


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int = 1, width: int = WIDTH) -> None:
        self.count, self.width = count, width
        super().__init__(name=f"lanes({count}x{width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.ArrayType(ir.VectorType(FLOAT, kind.width), kind.count))


def _count(*kinds: Any) -> int:
    return max(
        kind.value // REGISTER_BYTES
        if isinstance(kind, ConstantType)
        else getattr(kind, "count", 1)
        for kind in kinds
    )


def _broadcast(*kinds: Any) -> Lanes:
    return Lanes(_count(*kinds), max(getattr(kind, "width", 1) for kind in kinds))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(order))


def _registers(context: Any, builder: Any, kind: Any, value: Any, shape: Lanes) -> list[Any]:
    """A number or a `Lanes` value, repeated to fill `shape`."""
    if not isinstance(kind, Lanes):
        number = context.cast(builder, value, kind, types.float32)
        return [splat(builder, number, shape.width)] * shape.count
    parts = [builder.extract_value(value, at % kind.count) for at in range(shape.count)]
    order = [lane % kind.width for lane in range(shape.width)]
    return [_shuffle(builder, part, part, order) for part in parts]


def _pack(builder: Any, registers: list[Any]) -> Any:
    value = ir.ArrayType(registers[0].type, len(registers))(None)
    for at, register in enumerate(registers):
        value = builder.insert_value(value, register, at)
    return value


def _lanewise(operation: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            _registers(context, builder, kind, value, signature.return_type)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return _pack(builder, [operation(builder, *each) for each in zip(*operands, strict=True)])

    return emit


def _define(symbol: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    def result(first: Any, second: Any) -> Lanes | None:
        return _broadcast(first, second) if Lanes in (type(first), type(second)) else None

    type_callable(symbol)(lambda context: result)
    for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(symbol, *operands)(_lanewise(instruction))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)


def _fused(builder: Any, *operands: Any) -> Any:
    kind = operands[0].type
    return call_llvm(builder, f"llvm.fmuladd.v{kind.count}f32", kind, operands)


@intrinsic
def fma(_: Any, first: Any, second: Any, addend: Any) -> Any:
    """`first * second + addend`."""
    return _broadcast(first, second, addend)(first, second, addend), _lanewise(_fused)


@intrinsic
def clip(_: Any, value: Any, low: Any, high: Any) -> Any:
    def limit(builder: Any, value: Any, low: Any, high: Any) -> Any:
        value = builder.select(builder.fcmp_ordered(">", low, value), low, value)
        return builder.select(builder.fcmp_ordered("<", high, value), high, value)

    return value(value, low, high), _lanewise(limit)


@intrinsic
def zeros(_: Any, like: Any) -> Any:
    """A register of zeros for each item of `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return Lanes(_count(like))(like), emit


def _pointers(context: Any, builder: Any, signature: Any, arguments: Any, item: Any) -> list[Any]:
    """Pointers to `item` for an address and an offset, which are the first two arguments."""

    def pick(which: int, at: int) -> Any:
        kind, value = signature.args[which], arguments[which]
        if isinstance(kind, ConstantType):
            return context.get_constant(types.intp, at * REGISTER_BYTES)
        if isinstance(kind, types.UniTuple):
            kind, value = kind.dtype, builder.extract_value(value, at)
        return context.cast(builder, value, kind, types.intp)

    byte = ir.IntType(8).as_pointer()
    return [
        builder.bitcast(
            builder.gep(builder.inttoptr(pick(0, at), byte), [pick(1, at)]), item.as_pointer()
        )
        for at in range(_count(*signature.args[:2]))
    ]


@intrinsic
def load(_: Any, address: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = _pointers(context, builder, signature, arguments, ir.VectorType(FLOAT, WIDTH))
        return _pack(builder, [builder.load(pointer, align=FLOAT_BYTES) for pointer in pointers])

    return Lanes(_count(address, offset))(address, offset), emit


@intrinsic
def load_totals(_: Any, address: Any, offset: Any) -> Any:
    """What `totals` gave for two groups."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(FLOAT, 2 * SLOTS)
        (pointer,) = _pointers(context, builder, signature, arguments, kind)
        return _pack(builder, [builder.load(pointer, align=FLOAT_BYTES)])

    return Lanes(1, 2 * SLOTS)(address, offset), emit


@intrinsic
def load_slots(_: Any, address: Any, offsets: Any) -> Any:
    """`SLOTS` int32 values from each of two offsets, laid out as `totals` gives its result."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = _pointers(context, builder, signature, arguments, ir.VectorType(INT32, SLOTS))
        first, second = (builder.load(pointer, align=FLOAT_BYTES) for pointer in pointers)
        both = _shuffle(builder, first, second, list(range(2 * SLOTS)))
        return _pack(builder, [builder.sitofp(both, ir.VectorType(FLOAT, 2 * SLOTS))])

    return Lanes(1, 2 * SLOTS)(address, offsets), emit


@intrinsic
def load_codes(_: Any, address: Any, offset: Any, byte: Any) -> Any:
    """One of the four bytes of each int32, less 128."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(INT32, WIDTH)
        position = context.cast(builder, arguments[2], byte, types.int32)
        shift = splat(builder, builder.sub(INT32(24), builder.mul(position, INT32(8))), WIDTH)
        registers = []
        for pointer in _pointers(context, builder, signature, arguments, kind):
            signed = builder.xor(builder.load(pointer, align=FLOAT_BYTES), kind(0x80808080))
            codes = builder.ashr(builder.shl(signed, shift), kind(24))
            registers.append(builder.sitofp(codes, ir.VectorType(FLOAT, WIDTH)))
        return _pack(builder, registers)

    return Lanes(_count(address, offset))(address, offset, byte), emit


def _writer(adding: bool) -> Any:
    def write(_: Any, address: Any, offset: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            item = ir.VectorType(FLOAT, value.width)
            for at, pointer in enumerate(_pointers(context, builder, signature, arguments, item)):
                register = builder.extract_value(arguments[2], at)
                if adding:
                    register = builder.fadd(builder.load(pointer, align=FLOAT_BYTES), register)
                builder.store(register, pointer, align=FLOAT_BYTES)

        return types.void(address, offset, value), emit

    return intrinsic(write)


store = _writer(adding=False)
# One register after another, so that the changes to an address that is given twice add up.
add_to = _writer(adding=True)


@intrinsic
def totals(_: Any, groups: Any) -> Any:
    """The sum of each register's lanes, for a tuple of one or two `Lanes` values.

    Lane `SLOTS * g + r` is the total of register r of group g. One tree of shuffles serves them
    all: first within quads of lanes, which is cheap, and then across quads.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def fold(first: Any, second: Any, evens: list[int], step: int) -> Any:
            odds = [lane + step for lane in evens]
            halves = [_shuffle(builder, first, second, order) for order in (evens, odds)]
            return builder.fadd(*halves)

        level = []
        for group in range(groups.count):
            level += [
                builder.extract_value(arguments[0], [group, at]) for at in range(groups.dtype.count)
            ]
            level += [ir.VectorType(FLOAT, WIDTH)(None)] * (SLOTS - groups.dtype.count)
        within = [quad + at for quad in range(0, WIDTH, 4) for at in (0, 2, WIDTH, WIDTH + 2)]
        for _ in range(2):
            level = [fold(level[at], level[at + 1], within, 1) for at in range(0, len(level), 2)]
        for _ in range(WIDTH // 8):
            across = [lane for lane in range(WIDTH * min(len(level), 2)) if lane % 8 < 4]
            pairs = zip(level[::2], level[1::2] or level, strict=True)
            level = [fold(*pair, across, 4) for pair in pairs]
        order = list(range(SLOTS * groups.count))
        return _pack(builder, [_shuffle(builder, level[0], level[-1], order)])

    return Lanes(1, SLOTS * groups.count)(groups), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes of one register."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [FLOAT(-0.0), builder.extract_value(arguments[0], 0)]
        return call_llvm(builder, f"llvm.vector.reduce.fadd.v{value.width}f32", FLOAT, operands)

    return types.float32(value), emit
