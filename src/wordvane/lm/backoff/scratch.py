"""Scratch space for kernels, which cannot allocate: arrays on the calling thread's stack."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def stack_array(dtype: Any, length: int) -> Any:
    """A function that gives a kernel a new array, with nothing in it yet."""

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
