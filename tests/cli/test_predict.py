import json

import pytest
from programs import SMALL, topic_text

import wordvane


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
