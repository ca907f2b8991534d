"""Which source files a kernel depends on, and whether they are the ones that this process runs."""

import functools
import importlib.machinery
import os
from collections.abc import Iterable, Iterator


def _find_sources(folder: str, package: str) -> Iterator[tuple[str, tuple[str, object]]]:
    for entry in os.scandir(folder) if os.path.isdir(folder) else ():  # noqa: PTH112
        if entry.name.endswith(".py"):
            module = f"{package}.{entry.name[:-3]}".removesuffix(".__init__")
            yield module, (entry.path, _stamp(entry.path))
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _find_sources(entry.path, f"{package}.{entry.name}")


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib is slow to import)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


# Each module's file as it was at `import wordvane`. An upgrade may replace it while we run.
SOURCES = dict(_find_sources(os.path.dirname(os.path.dirname(__file__)), "wordvane"))  # noqa: PTH120


def source_digests(modules: Iterable[str]) -> dict[str, str]:
    """A digest of some of the package's modules, and of all that they import from it.

    Raises OSError if a file changed before it was hashed: nobody knows then which text was run.
    """
    digests, waiting = {}, SOURCES.keys() & modules
    while waiting:
        module = waiting.pop()
        digests[module], imported = _digest_and_imports(module)
        waiting |= imported - digests.keys()
    return dict(sorted(digests.items()))


@functools.cache
def _digest_and_imports(module: str) -> tuple[str, set[str]]:
    import hashlib

    path, stamp = SOURCES[module]
    loader = importlib.machinery.SourceFileLoader(module, path)
    digest = hashlib.sha256(loader.get_data(path)).hexdigest()
    if _stamp(path) != stamp or (code := loader.get_code(module)) is None:
        raise OSError(f"{path} has changed since it was imported")
    # However an import is laid out, the bytecode names its module and what is taken from it.
    parents = SOURCES.keys() & code.co_names
    children = {f"{parent}.{name}" for parent in parents for name in code.co_names}
    return digest, parents | (SOURCES.keys() & children)
