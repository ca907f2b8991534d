"""Inputs that make other tools return an untrained or a wrong model, through `train` itself."""

import csv
import io

import numpy as np
import pytest

import wordvane

SMALL = {"dim": 8, "epochs": 2, "min_count": 1, "threads": 1, "seed": 1}
LINES = ["red fox runs", "blue hen sits"] * 30


def train(source, **options):
    return wordvane.train(source, **SMALL | options)


def saved(path, content):
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (lambda _: LINES, {}),
        (lambda _: map(str.split, LINES), {}),
        (lambda _: csv.reader(LINES, delimiter=" "), {}),
        (lambda _: [[" ", *line.split(), "\n"] for line in LINES], {}),
        (lambda _: wordvane.prepare(LINES), {}),
        (lambda at: str(saved(at / "a.txt", "\n".join(LINES).encode("utf-8-sig"))), {}),
        (lambda at: saved(at / "a.txt", "\r\n".join(LINES).replace(" ", "\u3000").encode()), {}),
        (lambda at: saved(at / "a.txt", "\n".join(LINES).encode("utf-16")), {"encoding": "utf-16"}),
        (lambda _: io.BytesIO("\n1,\n2,".join(["id,text", *LINES]).encode()), {"column": "text"}),
    ],
)
def test_every_form_of_a_text_trains_the_same_vectors(source, options, tmp_path):
    expected = train([line.split() for line in LINES]).vectors
    vectors = train(source(tmp_path), **options).vectors
    assert list(vectors.words) == ["red", "fox", "runs", "blue", "hen", "sits"]
    assert all(np.array_equal(vectors[word], expected[word]) for word in expected.words)


def test_raw_chinese_gives_words_that_survive_saving(tmp_path):
    train(["小明在2008年打翻了牛奶。"] * 20).save(tmp_path / "a.wv")
    words = wordvane.load(tmp_path / "a.wv").vectors.words
    assert list(words) == ["小明", "在", "2008", "年", "打翻", "了", "牛奶"]


def test_rows_of_item_ids_are_learned_as_baskets():
    random = np.random.default_rng(0)
    baskets = random.integers(10, size=(4000, 5)) + 1000 * random.integers(3, size=(4000, 1))
    neighbors = train(baskets, window="sentence", epochs=10).vectors.nearest(1002, k=5)
    assert all(1000 <= neighbor.word < 1010 for neighbor in neighbors)


def test_the_tail_of_a_long_line_is_trained():
    model = train(["a " * 10_000 + "y z " * 50], epochs=30, window=1, loss="hierarchical")
    assert model.predict_context("y")[0].word == "z"


def test_a_model_keeps_its_phrases_and_spells_queries_to_match(tmp_path):
    lines = [f"In New York, w{number} said so{number}." for number in range(9)]
    train(lines, phrases=1, stop_words=["in"]).save(tmp_path / "a.wv")
    vectors = wordvane.load(tmp_path / "a.wv").vectors
    assert np.array_equal(vectors["New York"], vectors["new_york"])


@pytest.mark.parametrize(
    ("source", "message"),
    [("absent.txt", "no such file"), ([], "empty"), (["a a b"], "min_count 1 would keep 2")],
)
def test_nothing_to_train_on_is_an_error(source, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        train(source, min_count=5)
