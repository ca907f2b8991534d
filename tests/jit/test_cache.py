"""The disk cache of compiled code. Each test works on a copy of the package with nothing cached."""

import ast
import os
import shutil
from pathlib import Path

import pytest
from programs import SMALL, output_of, start_python, topic_text

import wordvane

TRAIN = """
import logging, sys
import wordvane
from programs import SMALL, topic_text
logging.basicConfig(level="INFO", stream=sys.stdout)
assert wordvane.__file__.startswith(sys.argv[1])
print(wordvane.train(topic_text(), **SMALL | {"architecture": sys.argv[2]}).history)
"""
SCALED = """
from wordvane.factors import factor
from wordvane.jit.compile import kernel

@kernel
def scaled(number):
    return number * factor()
"""
FACTOR = """
from wordvane.jit.compile import inline

@inline
def factor():
    return {}
"""
CALL = "from wordvane.scaled import scaled; print(scaled(5), len(scaled.stats.cache_hits))"


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    source, uncached = Path(wordvane.__file__).parent, shutil.ignore_patterns("*.nbc")
    return shutil.copytree(source, tmp_path / "wordvane", ignore=uncached)


def start(package, *arguments, **variables):
    path = os.pathsep.join([str(package.parent), str(Path(__file__).parents[1])])
    return start_python("-c", *arguments, PYTHONPATH=path, **variables)


def history(architecture):
    return str(wordvane.train(topic_text(), **SMALL | {"architecture": architecture}).history)


def test_two_processes_compiling_at_once_both_work_and_so_does_their_cache(package):
    architectures = "skipgram", "cbow"
    for is_first in True, False:
        processes = {name: start(package, TRAIN, package, name) for name in architectures}
        for name, said in [(name, output_of(process)) for name, process in processes.items()]:
            assert history(name) in said
            assert ("Compiling" in said) == is_first


def test_training_works_where_no_cache_folder_can_be_written(package, tmp_path):
    """Files stand in the folders' way, since permissions would not stop root."""
    for module in package.rglob("__init__.py"):
        shutil.rmtree(module.with_name("__pycache__"), ignore_errors=True)
        module.with_name("__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    process = start(package, TRAIN, package, "skipgram", HOME=home, XDG_CACHE_HOME=home)
    assert history("skipgram") in output_of(process)
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.fixture
def scaled(package):
    """A kernel that reaches a module through a parenthesised import and an `__init__.py`."""
    (package / "scaled.py").write_text(SCALED)
    (package / "factors").mkdir()
    (package / "factors/__init__.py").write_text("from wordvane.factors.one import (\n factor,\n)")
    (package / "factors/one.py").write_text(FACTOR.format(2))
    return package / "factors/one.py"


def test_an_edit_to_an_imported_module_is_compiled_again(package, scaled):
    assert [output_of(start(package, CALL)) for _ in range(2)] == ["10 0\n", "10 1\n"]
    scaled.write_text(FACTOR.format(30))
    assert output_of(start(package, CALL)) == "150 0\n"


def test_an_upgrade_under_a_running_process_leaves_no_old_code(package, scaled):
    upgrade = f"open({str(scaled)!r}, 'w').write({FACTOR.format(30)!r})"
    assert output_of(start(package, f"import wordvane.factors; {upgrade}; {CALL}")) == "10 0\n"
    assert output_of(start(package, CALL)) == "150 0\n"


def test_a_damaged_entry_is_rebuilt(package, scaled):
    output_of(start(package, CALL))
    (entry,) = package.rglob("*.nbc")
    flipped = bytearray(entry.read_bytes())
    flipped[len(flipped) // 4] ^= 1
    for damaged in b"", flipped:
        entry.write_bytes(damaged)
        assert output_of(start(package, CALL)) == "10 0\n"
    assert output_of(start(package, CALL)) == "10 1\n"


def test_only_jit_imports_numba_and_no_import_is_relative():
    """The cache follows absolute imports."""
    root = Path(wordvane.__file__).parent
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), path
                module = getattr(node, "module", node.names[0].name).partition(".")[0]
                assert module not in ("numba", "llvmlite") or path.parent == root / "jit", path
