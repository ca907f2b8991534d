import json
import subprocess
import sys

import numpy as np
import pytest
from programs import SMALL, topic_text

import wordvane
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


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("predict") / "model.wv"
    wordvane.train(topic_text(), **SMALL | {"architecture": "positional"}).save(path)
    return path


@pytest.mark.parametrize(
    ("arguments", "ask"),
    [
        (["a1"], lambda model: model.predict_context("a1")),
        (["a1", "--all"], lambda model: model.predict_context("a1", None)),
        (["a1", "--by=association"], lambda model: model.predict_context("a1", by="association")),
        (["a1", "b2", "-k", 3], lambda model: model.predict_center(["a1", "b2"], 3)),
        (["_", "a1", "b2"], lambda model: model.predict_center(["a1", "b2"], position=0)),
        (["a1 b2 _"], lambda model: model.predict_center(["a1", "b2"], position=2)),
    ],
)
def test_the_command_answers_as_the_model_does(command, path, arguments, ask):
    answers = json.loads(command("predict", path, *arguments, "--json").out)
    assert answers == [answer._asdict() for answer in ask(wordvane.load(path))]


def test_item_ids_are_typed_as_digits(command, tmp_path):
    wordvane.train([[7, 8], [20, 21]] * 200, **SMALL).save(tmp_path / "items.wv")
    assert command("predict", tmp_path / "items.wv", 20, "-k", 1).out.startswith("21\t0.")


@pytest.mark.parametrize(
    ("words", "message"), [("zebra", "zebra"), ("_", "context is empty"), ("_ a1 _", "2 gaps")]
)
def test_a_question_without_an_answer_is_one_line(command, path, words, message):
    status, out, err = command("predict", path, words)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_vectors_alone_cannot_predict(command, path, tmp_path):
    wordvane.load(path).save(tmp_path / "a.bin")
    assert "has no network" in command("predict", tmp_path / "a.bin", "a1").err


def test_words_given_apart_are_joined_into_the_models_phrases(command, tmp_path):
    text = [f"a{n % 7} new york b{n % 11}" for n in range(400)]
    model = wordvane.train(text, **SMALL | {"phrases": 1})
    model.save(tmp_path / "m.wv")
    answers = json.loads(command("predict", tmp_path / "m.wv", "_", "new", "york", "--json").out)
    assert answers == [each._asdict() for each in model.predict_center(["new_york"], position=0)]
