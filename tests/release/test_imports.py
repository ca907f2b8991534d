"""What the package may not lean on. import-linter cannot name a part of another package."""

import ast
import re
from pathlib import Path

import pytest

import wordvane

FORBIDDEN = re.compile(r"(unittest|mock|ray\.cluster_utils)\b|ray(\.\w+)*\._(?!_)")


def forbidden_names(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            names.append(ast.unparse(node))
    return [name for name in names if FORBIDDEN.match(name)]


def test_the_package_uses_no_mocks_and_no_private_part_of_ray():
    files = list(Path(wordvane.__file__).parent.rglob("*.py"))
    assert files
    assert not [(path, name) for path in files for name in forbidden_names(path.read_bytes())]


@pytest.mark.parametrize(
    "source",
    [
        "from unittest import mock",
        "import unittest.mock",
        "from ray import _private",
        "from ray._private.state import x",
        "ray._private.worker.x",
    ],
)
def test_each_way_to_reach_them_is_found(source):
    assert forbidden_names(source)
