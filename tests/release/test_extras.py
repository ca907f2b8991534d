"""The command that a missing extra's error gives. `.ci/install` also runs it for real."""

import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from wordvane.errors import WordvaneError, import_optional

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
EXTRAS = PROJECT["project"]["optional-dependencies"]


def advice(extra):
    with pytest.raises(WordvaneError, match="needs no_such_module") as raised:
        import_optional("no_such_module", extra=extra)
    return str(raised.value).partition("run: ")[2]


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_command_names_just_the_requirements_of_the_extra(extra):
    named = advice(extra).split('"')[1::2]
    assert {*map(Requirement, named)} >= {*map(Requirement, EXTRAS[extra])}
    assert not any(each.startswith(("wordvane", "numpy")) or "extra" in each for each in named)


@pytest.mark.skipif(sys.platform == "win32", reason="splits as a POSIX shell does")
@pytest.mark.parametrize(
    ("installer", "start"),
    [
        ("pip\n", "{} -m pip install"),
        (None, "{} -m pip install"),
        ("uv", "uv pip install --python {}"),
    ],
)
def test_the_command_uses_this_python_and_its_installer(installer, start, monkeypatch):
    python, read = "/my $HOME's/bin/python", metadata.PathDistribution.read_text
    monkeypatch.setattr(sys, "executable", python)
    monkeypatch.setattr(
        metadata.PathDistribution,
        "read_text",
        lambda self, name: installer if name == "INSTALLER" else read(self, name),
    )
    assert shlex.split(advice("approximate"))[:-1] == [
        word.format(python) for word in start.split()
    ]


def test_sources_that_are_not_installed_point_to_their_folder(monkeypatch):
    monkeypatch.setattr(metadata.Distribution, "discover", lambda **_: iter(()))
    assert advice("plot").startswith('pip install ".[plot]"')
