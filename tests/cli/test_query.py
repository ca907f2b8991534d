import json
import subprocess
import sys

import numpy as np
import pytest

from wordvane import Vectors


@pytest.fixture
def royals(tmp_path):
    (tmp_path / "royals.txt").write_text(
        "man 1 0 0\nking 1 0 1\nwoman 0 1 0\nqueen 0 1 1\nx 0 0 -1\n"
    )
    return tmp_path / "royals.txt"


def test_nearest_prints_words_and_cosines(command, royals):
    assert command("nearest", royals, "king", "-k", 2).out == "man\t0.7071\nqueen\t0.5000\n"
    assert command("nearest", royals, "king", "--among", "x").out == "x\t-0.7071\n"
    assert command("nearest", royals, "king", "--limit", 2).out == "man\t0.7071\n"


def test_an_analogy_is_a_sum_and_a_difference(command, royals):
    answer = command("analogy", royals, "man", "king", "woman", "--json").out
    assert [each["word"] for each in json.loads(answer)] == ["queen", "x"]
    assert answer == command("nearest", royals, "king", "woman", "--negative", "man", "--json").out


def test_integer_keys_can_be_typed(command, tmp_path):
    Vectors([55, 2, 7], [[1, 0], [0, 1], [0.1, 1]]).save(tmp_path / "items.wv")
    assert json.loads(command("nearest", tmp_path / "items.wv", 2, "--json").out)[0]["word"] == 7


def test_an_unknown_word_is_one_line(command, royals):
    outcome = command("nearest", royals, "King")
    assert outcome == (1, "", "wordvane: 'King' is not among the 5 words; near keys: 'king'\n")


@pytest.mark.parametrize("name", ["a.wv", "a.bin", "a.txt"])
def test_one_query_imports_nothing_heavy(tmp_path, name):
    Vectors(["a", "b"], np.eye(2)).save(tmp_path / name)
    script = (
        "import sys; from wordvane.cli.main import run; assert run(sys.argv[1:]) == 0; "
        "assert not {'numba', 'pyarrow', 'smart_open'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, "nearest", tmp_path / name, "a"], check=True)
