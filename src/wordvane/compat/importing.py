"""Making `import gensim` and `import kenlm` give the adapters, for libraries that import them."""

import importlib
import importlib.metadata
import importlib.util
import logging
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

ADAPTERS = "wordvane.compat"
# The release whose interface each adapter has. Libraries choose their calls by it.
VERSIONS = {"gensim": "4.4.0", "kenlm": "0.3.0"}

log = logging.getLogger(__name__)


def install() -> None:
    """From now on, this process imports the adapters as `gensim` and `kenlm`.

    Call it before importing a library that uses them. The real ones need not be installed.
    """
    if FINDER in sys.meta_path:
        return
    sys.meta_path.insert(0, FINDER)
    for name in [name for name in sys.modules if name.partition(".")[0] in VERSIONS]:
        if sys.modules.pop(name) and name in VERSIONS:
            log.warning(
                f"{name} was imported before wordvane.compat.install(), "
                "so the modules that imported it still use it."
            )


class _Distribution(importlib.metadata.Distribution):
    """What `importlib.metadata.version` reads."""

    def __init__(self, peer: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: {peer}\nVersion: {VERSIONS[peer]}\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return Path(__file__).parent / path


class _AdapterFinder(importlib.metadata.DistributionFinder):
    """Gives each adapter module a second name. It stays one module, with one copy of each class."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname.partition(".")[0] not in VERSIONS:
            return None
        if (own := importlib.util.find_spec(f"{ADAPTERS}.{fullname}")) is None:
            return None
        spec = ModuleSpec(fullname, self, origin=own.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = own.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes a placeholder, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"{ADAPTERS}.{module.__name__}")

    def find_distributions(self, context: Any = None) -> Iterator[_Distribution]:
        """Answers only a query by name, so the adapters are not listed as installed packages."""
        if (peer := (getattr(context, "name", None) or "").lower()) in VERSIONS:
            yield _Distribution(peer)


FINDER = _AdapterFinder()
