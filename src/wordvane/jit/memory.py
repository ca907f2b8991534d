"""Intrinsics for memory and integers. Indices are not checked, and negative ones do not wrap."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros
from numba.extending import intrinsic, models, register_model
from numba.np.unsafe.ndarray import to_fixed_tuple as to_fixed_tuple

BYTE_POINTER = ir.IntType(8).as_pointer()
INT32, INT64 = ir.IntType(32), ir.IntType(64)
CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], kind: type[np.number]) -> np.ndarray:
    """An array on cache lines of its own."""
    size, item_bytes = math.prod(shape), np.dtype(kind).itemsize
    # `empty` asks the system for huge pages, which spare random rows most misses of the TLB.
    raw = np.empty(size + 2 * CACHE_LINE // item_bytes, kind)
    raw.fill(0)
    start = -raw.ctypes.data % CACHE_LINE // item_bytes
    return raw[start : start + size].reshape(shape)


def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The LLVM pointer to item `arguments[1]` of the array `arguments[0]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def byte_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The LLVM pointer to byte `arguments[1]` of the array `arguments[0]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, BYTE_POINTER), [arguments[1]])


def call_llvm(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    """Calls one of LLVM's own intrinsics."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def splat(builder: Any, number: Any, width: int) -> Any:
    """An LLVM vector with one number in every lane."""
    single = builder.insert_element(ir.VectorType(number.type, 1)(None), number, INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(INT32, width)(None))


@intrinsic
def peek(_: Any, array: Any, at: Any) -> Any:
    """`array[at]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = address(context, builder, signature, arguments)
        return context.unpack_value(builder, array.dtype, pointer)

    return array.dtype(array, types.intp), emit


@intrinsic
def poke(_: Any, array: Any, at: Any, value: Any) -> Any:
    """`array[at] = value`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = address(context, builder, signature, arguments)
        context.pack_value(builder, array.dtype, arguments[2], pointer)

    return types.void(array, types.intp, array.dtype), emit


@intrinsic
def eight_bytes(_: Any, array: Any, byte: Any) -> Any:
    """The little-endian integer that starts at any byte of an array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = byte_pointer(context, builder, signature, arguments)
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.int64(array, types.intp), emit


@intrinsic
def eight_bytes_at(_: Any, byte_address: Any) -> Any:
    """The little-endian integer at any address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], INT64.as_pointer()), align=1)

    return types.int64(types.intp), emit


@intrinsic
def float_at(_: Any, byte_address: Any) -> Any:
    """The float32 at an address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.FloatType().as_pointer()), align=1)

    return types.float32(types.intp), emit


@intrinsic
def copy_items(_: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """Copies one or a few items of four bytes, for which a loop or a call would cost far more."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, out_of = (
            builder.gep(
                context.make_array(signature.args[at])(context, builder, arguments[at]).data,
                [arguments[at + 1]],
            )
            for at in (0, 2)
        )
        count = arguments[4]

        def move(items: int, at: Any) -> None:
            kind = ir.VectorType(INT32, items).as_pointer()
            loaded = builder.load(builder.bitcast(builder.gep(out_of, [at]), kind), align=4)
            builder.store(loaded, builder.bitcast(builder.gep(into, [at]), kind), align=4)

        def move_ends(items: int) -> None:  # they may overlap
            move(items, count.type(0))
            move(items, builder.sub(count, count.type(items)))

        for items, least, most in (1, 1, 1), (2, 2, 3), (4, 4, 8):
            above = builder.sub(count, count.type(least))
            with builder.if_then(builder.icmp_unsigned("<=", above, count.type(most - least))):
                move_ends(items)
        with builder.if_then(builder.icmp_signed(">", count, count.type(8))):
            cgutils.raw_memcpy(builder, into, out_of, count, 4)

    return types.void(target, types.intp, source, types.intp, types.intp), emit


class _BytesObject(types.PyObject):  # type: ignore[misc]
    """A Python object that a kernel only hands on. Numba's own type for one fails its typing."""

    def is_precise(self) -> bool:
        return True


register_model(_BytesObject)(models.OpaqueModel)


@intrinsic
def to_bytes(_: Any, array: Any) -> Any:
    """`array.tobytes()`, which a `brief_kernel` must return: it needs the GIL, and an owner."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = context.make_array(array)(context, builder, arguments[0])
        start, size = (
            builder.bitcast(items.data, BYTE_POINTER),
            builder.mul(items.nitems, items.itemsize),
        )
        return context.get_python_api(builder).bytes_from_string_and_size(start, size)

    return _BytesObject("bytes object")(array), emit


@intrinsic
def count_ones(_: Any, value: Any) -> Any:
    """How many bits of an integer are set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Starts to bring `array[at]` into the cache. An index out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = address(context, builder, signature, arguments)
        _prefetch(builder, builder.bitcast(pointer, BYTE_POINTER))

    return types.void(array, types.intp), emit


@intrinsic
def address_of(_: Any, array: Any) -> Any:
    """The byte address of an array's first item."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.ptrtoint(data, context.get_value_type(types.intp))

    return types.intp(array), emit


@intrinsic
def prefetch_address(_: Any, byte_address: Any) -> Any:
    """Starts to bring the cache line of an address closer. Any address is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _prefetch(builder, builder.inttoptr(arguments[0], BYTE_POINTER))

    return types.void(types.intp), emit


@intrinsic
def pick(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice between integers that never becomes a branch, for conditions that are random."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.intp(types.boolean, types.intp, types.intp), emit


@intrinsic
def prefetch_byte(_: Any, array: Any, byte: Any) -> Any:
    """A prefetch for reading: one for writing would take the line from the other threads."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _prefetch(builder, byte_pointer(context, builder, signature, arguments), for_writing=False)

    return types.void(array, types.intp), emit


@intrinsic
def prefetch_for_reading(_: Any, byte_address: Any) -> Any:
    """`prefetch_byte` for an address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _prefetch(builder, builder.inttoptr(arguments[0], BYTE_POINTER), for_writing=False)

    return types.void(types.intp), emit


@intrinsic
def if_negative(_: Any, value: Any) -> Any:
    """All ones if the value is negative, else 0. Hidden from LLVM, which would make it a branch."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.ashr(arguments[0], INT64(63))
        return builder.asm(ir.FunctionType(INT64, [INT64]), "", "=r,0", [mask], side_effect=False)

    return types.int64(types.int64), emit


@intrinsic
def without_gathers(_: Any) -> Any:
    """Makes the calling kernel's vector loops load each lane by itself.

    x86's gather instructions are at best as fast, and several times slower on the Intel processors
    that have the microcode against Downfall.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if "+avx2" in (features := context.codegen().magic_tuple()[2]):
            attributes = builder.function.attributes
            attributes.discard("alwaysinline")  # a caller's settings would apply
            attributes.add("noinline")
            # llvmlite's own `add` refuses attributes with values.
            set.add(attributes, f'"target-features"="{features},+prefer-no-gather"')

    return types.void(), emit


@intrinsic
def take_ticket(_: Any, counter: Any) -> Any:
    """Returns `counter[0]` and raises it by one, atomically."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, context.get_constant(counter.dtype, 1), "monotonic")

    return counter.dtype(counter), emit


def _prefetch(builder: Any, pointer: Any, for_writing: bool = True) -> None:
    keep_close, data_cache = INT32(3), INT32(1)
    hints = [pointer, INT32(int(for_writing)), keep_close, data_cache]
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), hints)


def stack_array(item: type[np.number], length: int) -> Any:
    """A function that gives a kernel an uninitialised array on its stack."""
    dtype = from_dtype(np.dtype(item))

    @intrinsic
    def allocate(_: Any) -> Any:
        kind = types.Array(dtype, 1, "C")

        def emit(context: Any, builder: Any, *_: Any) -> Any:
            array = context.make_array(kind)(context, builder)
            size, step = (
                context.get_constant(types.intp, n) for n in (length, dtype.bitwidth // 8)
            )
            data = cgutils.alloca_once(builder, context.get_data_type(dtype), size=length)
            context.populate_array(
                array, data=data, shape=[size], strides=[step], itemsize=step, meminfo=None
            )
            return array._getvalue()

        return kind(), emit

    return allocate
