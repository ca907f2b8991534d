"""A compiler for functions that exist only to be inlined.

Numba optimises every function alone, generates machine code for it, and links what is left of it
into each caller, to be optimised again. That multiplies the compile time, and LLVM 22 has turned
such a twice-lowered loop into an endless one. Here callers get the function as it was written.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core import codegen, compiler


class InliningCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _PlainLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _PlainLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        _set_linkage(self._shared_module, Linkage.linkonce_odr)
        _set_linkage(self._final_module, Linkage.internal)  # so the optimiser deletes it at once
        super()._optimize_final_module()


def _set_linkage(module: Any, linkage: Linkage) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage != Linkage.internal:
            function.linkage = linkage
