import dataclasses
import difflib
import inspect
import re
import runpy

import pytest

import wordvane
from docs.pages import PAGES, ROOT
from wordvane.cli.main import COMMANDS, app
from wordvane.settings.training import TrainOptions

SCRIPT = "docs/generate_reference.py"
REGENERATE = f"run `uv run python {SCRIPT}`"
PAGE = PAGES[ROOT / "docs/reference.md"]
TEXT = PAGE.path.read_text("utf-8")


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / SCRIPT))


def test_the_page_is_what_the_code_gives(script, monkeypatch):
    monkeypatch.setenv("COLUMNS", "37")
    fresh = script["Reference"]().page().splitlines()
    changes = "\n".join(difflib.unified_diff(TEXT.splitlines(), fresh, n=0, lineterm=""))
    assert not changes, f"docs/reference.md is stale; {REGENERATE}\n{changes}"


def test_every_public_name_and_command_has_one_entry():
    commands = [*COMMANDS.keys() - {"lm"}, *(f"lm {name}" for name in app["lm"] if name[0] != "-")]
    names = {*wordvane.__all__, *(f"wordvane {command}" for command in commands)}
    headings = re.findall(r"(?m)^#+ (.+)", TEXT)
    assert not names - {*headings}, f"list them in {SCRIPT}, and {REGENERATE}"
    assert len(headings) == len(PAGE.anchors)


def test_every_argument_of_a_public_function_is_named():
    named = set(re.findall(r"\w+", " ".join(PAGE.spans)))
    for name in wordvane.__all__:
        if not inspect.isclass(function := getattr(wordvane, name)):
            assert inspect.signature(function).parameters.keys() <= named, REGENERATE


def test_the_groups_that_train_links_to_hold_exactly_its_options():
    def section(title):
        return TEXT.partition(f"\n### {title}\n")[2].partition("\n#")[0]

    groups = re.findall(r"\[(.+?)\]", section("train").partition("\nOptions: ")[2])
    rows = re.findall(r"(?m)^\| `(\w+)`", "".join(map(section, groups)))
    assert sorted(rows) == sorted(field.name for field in dataclasses.fields(TrainOptions))
