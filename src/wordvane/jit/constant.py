"""An integer that a kernel is compiled for, so that loops over it can be unrolled."""

from dataclasses import dataclass
from typing import Any

from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, typeof_impl, unbox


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
