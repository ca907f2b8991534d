"""Comparing 64 bytes of text at once, into the bits of one integer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wordvane.jit.memory import address, splat

WINDOW = 64
PADDED = WINDOW + 2  # a character that starts in a window may end after it


@intrinsic
def window_at(_: Any, data: Any, at: Any, filler: Any) -> Any:
    """A pointer to PADDED bytes from `data[at]`; near the end, to a copy that is padded."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        length = context.make_array(signature.args[0])(context, builder, arguments[0]).nitems
        source, left = (
            address(context, builder, signature, arguments),
            builder.sub(length, arguments[1]),
        )
        copy = cgutils.alloca_once(builder, ir.IntType(8), size=PADDED)
        near_end = builder.icmp_signed("<", left, left.type(PADDED))
        with builder.if_then(near_end, likely=False):
            cgutils.memset(builder, copy, left.type(PADDED), arguments[2])
            cgutils.raw_memcpy(builder, copy, source, left, 1)
        return builder.select(near_end, copy, source)

    return types.CPointer(types.uint8)(data, types.intp, types.uint8), emit


@intrinsic
def between(_: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    """Bit i says whether `low <= data[at + i] <= high`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        window = ir.VectorType(ir.IntType(8), WINDOW)
        pointer = builder.gep(arguments[0], [arguments[1]])
        loaded = builder.load(builder.bitcast(pointer, window.as_pointer()), align=1)
        least, most = (splat(builder, bound, WINDOW) for bound in arguments[2:])
        inside = builder.icmp_unsigned("<=", builder.sub(loaded, least), builder.sub(most, least))
        return builder.bitcast(inside, ir.IntType(WINDOW))

    return types.int64(data, types.intp, types.uint8, types.uint8), emit
