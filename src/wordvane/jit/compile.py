"""The decorators that compile Python, and the disk cache behind them."""

import contextlib
import functools
import hashlib
import logging
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numba
from llvmlite.binding import Linkage
from numba import njit, typeof, types
from numba.core import caching, codegen, compiler, serialize
from numba.core.runtime import rtsys
from numba.extending import overload

from wordvane.jit.sources import source_digests

Function = TypeVar("Function", bound=Callable[..., Any])

VERSIONS = numba.__version__, llvmlite.__version__
CHECKSUM_BYTES = 4
# Reference counting costs more than the arithmetic that it wraps, so kernels go without it and
# cannot allocate. The fast-math flags are named because the full set deletes checks for NaN.
OPTIONS = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}

log = logging.getLogger(__name__)


class InliningCompiler(compiler.Compiler):  # type: ignore[misc]
    """Hands callers a function as it was written.

    Numba optimises every function alone, and again in each caller that it is linked into. That
    multiplies the compile time, and LLVM 22 has turned such a loop into an endless one.
    """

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


INLINE_OPTIONS = OPTIONS | {
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": InliningCompiler,
}


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compiles a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = njit(**OPTIONS | {"nogil": nogil}, no_cfunc_wrapper=True)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile every time
        dispatcher._cache = _VariantCache(function)
    return dispatcher  # type: ignore[no-any-return]


def brief_kernel(function: Function) -> Function:
    """A kernel that keeps the GIL, since it is done in about the time of handing that over."""
    return kernel(function, nogil=False)


def specialized(function: Function, *arguments: Any) -> Function:
    """A kernel's code for arguments of just these types, which it will not check again."""
    return function.compile(tuple(map(typeof, arguments)))  # type: ignore[attr-defined,no-any-return]


def inline(function: Function) -> Function:
    """Compiles a function into each kernel that calls it. Python cannot call it."""
    return njit(**INLINE_OPTIONS, no_cpython_wrapper=True)(function)  # type: ignore[no-any-return]


def in_python(function: Function) -> Function:
    """An `inline` function as it was written, for Python to call on numbers or arrays."""
    return function.py_func  # type: ignore[attr-defined,no-any-return]


def implements(interface: Callable[..., Any], kind: type) -> Callable[[Function], Function]:
    """Makes a function the body of `interface` wherever its first argument is a `kind`.

    `kind` is a NamedTuple. The choice is made while compiling, so it costs nothing; passing a
    function to a kernel instead would silently defeat the cache.
    """

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def choose(*arguments: Any) -> Function | None:
            return function if getattr(arguments[0], "instance_class", None) is kind else None

        overload(interface, jit_options=INLINE_OPTIONS, strict=False)(choose)
        return function

    return register


class _VariantCache(caching.FunctionCache):  # type: ignore[misc]
    """One file per signature, processor and state of the sources, which starts with its checksum.

    Numba's own cache misses edits to other files, runs damaged code, and keeps all signatures in
    one index, which two processes can fill at once so that each runs the other's code.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all that compiling needs, which takes 0.3 s.
        with contextlib.suppress(OSError):
            stored = self._entry(signature, context.codegen()).read_bytes()
            if stored == _with_checksum(content := stored[CHECKSUM_BYTES:]):
                if b"NRT_" in content:  # setting up Numba's runtime takes 20 ms, and few call it
                    rtsys.initialize(context)
                return self._impl.rebuild(context, pickle.loads(content))
        log.info("Compiling for this processor; later runs skip this.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next run its head start
            if self._impl.check_cachable(compiled):
                self._impl.locator.ensure_cache_path()
                content = serialize.dumps(self._impl.reduce(compiled))
                self._entry(signature, compiled.codegen).write_bytes(_with_checksum(content))

    def _entry(self, signature: Any, codegen: Any) -> Path:
        modules = [self._py_func.__module__, *_defining_modules(signature)]
        sources = source_digests(modules)
        # A kernel from outside the package has only Numba's stamp of its file.
        stamp = None if modules[0] in sources else self._cache_file._source_stamp
        key = VERSIONS, self._index_key(signature, codegen), modules, sources, stamp
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return Path(self._cache_path, f"{self._impl.filename_base}-{digest[:24]}.nbc")


def _with_checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES, "little") + content


def _defining_modules(kinds: Iterable[Any]) -> Iterator[str]:
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            yield kind.instance_class.__module__
        if isinstance(kind, types.BaseTuple):
            yield from _defining_modules(kind)
