import copy
import pickle

import numpy as np
import pytest

from wordvane import UnknownWordError, Vectors, WordvaneError, load_vectors, prepare
from wordvane.settings.text import TextSettings
from wordvane.storage.container import Record, save_record
from wordvane.text.vocabulary import select_vocabulary


@pytest.fixture
def trained():
    """Vectors as a model makes them: a view of padded rows, with a vocabulary and a tokenizer."""
    corpus = prepare(["The cat, the dog."] * 5 + ["Sledge!"] * 3, tokenizer="words")
    vocabulary = select_vocabulary(corpus, TextSettings(min_count=5))
    padded = np.random.default_rng(0).standard_normal((len(vocabulary), 16), np.float32)
    return Vectors.of_vocabulary(vocabulary, padded[:, :5], corpus.tokenizer), padded


def test_integers_are_keys_and_never_positions():
    items = Vectors([55, 2, 1002, 1003, 7], np.eye(5))
    assert items[2].tolist() == items[np.int64(2)].tolist() == [0, 1, 0, 0, 0]
    with pytest.raises(KeyError, match="3 is not among the 5 words"):
        items.nearest(3)


@pytest.mark.parametrize("suffix", [".wv", ".parquet"])
def test_integers_stay_integers_when_saved(tmp_path, suffix):
    Vectors([55, 2, 7], np.eye(3)).save(tmp_path / f"items{suffix}")
    assert list(load_vectors(tmp_path / f"items{suffix}")) == [55, 2, 7]


@pytest.mark.parametrize(
    ("asked", "near"),
    [
        ("cat", "/en/cat"),
        ("paris", "Paris"),
        ("new york", "new_york"),
        ("hosue", "house"),
        (7, "7"),
        ("12", 12),
        ("雪橇", "雪橇犬"),
    ],
)
def test_an_unknown_word_gets_near_keys(asked, near):
    keys = ["education", "/en/cat", "Paris", "new_york", "house", "7", 12, "雪橇犬"]
    with pytest.raises(UnknownWordError) as raised:
        Vectors(keys, np.eye(len(keys)))[asked]
    assert f"near keys: {near!r}" in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_rare_word_is_told_its_count_until_the_vectors_are_saved_alone(trained, tmp_path):
    vectors, _ = trained
    vectors.save(tmp_path / "model.wv")
    loaded = load_vectors(tmp_path / "model.wv")
    for each in vectors, loaded, pickle.loads(pickle.dumps(vectors)):
        with pytest.raises(KeyError) as raised:
            each.nearest("Sledge")
        assert ("seen 3 times, min_count is 5" in str(raised.value)) == (each is vectors)
        assert each.row("CAT") == each.row("cat")
        assert each.counts[each.row("the")] == 10


def test_a_models_numbers_are_shared_until_they_are_edited(trained):
    vectors, padded = trained
    before = padded.copy()
    assert np.shares_memory(vectors.matrix, padded)
    vectors["cat"] = np.ones(5)
    assert vectors["cat"].tolist() == [1] * 5
    assert np.array_equal(padded, before)


def test_vectors_are_found_inside_any_record_that_has_them(animals, tmp_path):
    save_record(tmp_path / "a.wv", Record("model", parts={"vectors": animals.to_record()}))
    assert list(load_vectors(tmp_path / "a.wv", limit=3, words=["dog", "car"])) == ["dog"]
    save_record(tmp_path / "b.wv", Record("corpus"))
    with pytest.raises(WordvaneError, match="corpus, which has no word vectors"):
        load_vectors(tmp_path / "b.wv")


def test_nothing_handed_in_or_out_can_change_the_vectors():
    matrix = np.eye(2, dtype=np.float32)
    vectors = Vectors(["a", "b"], matrix)
    matrix[:] = vectors["a"][:] = vectors[["a", "b"]][:] = 9
    with pytest.raises(ValueError, match="read-only"):
        vectors.matrix[0] = 9
    assert vectors.matrix.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
def test_a_copy_is_independent(animals, either_scan, clone):
    before = animals.nearest("cat")
    animals["dog"] = animals["dog"]
    twin = clone(animals)
    assert twin.nearest("cat") == before
    twin["car"] = [1, 0]
    assert twin.nearest("cat")[0].word == "car"
    assert animals.nearest("cat") == before


def test_a_subset_keeps_the_given_order_and_the_counts():
    vectors = Vectors(["a", "b", "c"], np.eye(3), counts=[9, 5, 2])
    some = vectors.subset(["c", "a", "c"])
    assert (list(some), some.counts.tolist()) == (["c", "a"], [2, 9])
    assert some["c"].tolist() == [0, 0, 1]
    assert list(vectors.subset(top=2)) == ["a", "b"]


def test_extending_replaces_only_on_request(animals):
    with pytest.raises(WordvaneError, match="'cat' has a vector"):
        animals.extended(["cow", "cat"], [[1, 2], [3, 4]])
    more = animals.extended(["cow", "cat"], [[1, 2], [3, 4]], replace=True)
    assert (len(more), more["cow"].tolist(), more["cat"].tolist()) == (6, [1, 2], [3, 4])
    assert (len(animals), animals["cat"].tolist()) == (5, [1, 0])


@pytest.mark.parametrize(
    ("words", "matrix", "message"),
    [
        (["a", "a"], np.eye(2), "'a' is given 2 times"),
        (["a"], np.eye(2), "1 words and 2 vectors"),
        (["a", "b"], [[1, 2], [3]], "of one length"),
        (["a", "b"], [1, 2], "shape"),
        (["a", "b"], [[1], [np.nan]], "'b' holds NaN"),
        (["a"], [[1e300]], "'a' holds NaN or an infinity"),
        ("ab", np.eye(2), "one string"),
        ([1.5], [[1]], "cannot be a key"),
    ],
)
def test_a_table_that_makes_no_sense_is_refused(words, matrix, message):
    with pytest.raises(WordvaneError, match=message):
        Vectors(words, matrix)


def test_completion_lists_the_first_keys_with_a_prefix():
    vectors = Vectors(["cat", "scat", 123, "car", "c.t", "中国", "cab"], np.eye(7))
    assert vectors.complete("ca", k=2) == ["cat", "car"]
    assert [vectors.complete(each) for each in ("c.", "12", "中", "z")] == [
        ["c.t"],
        [123],
        ["中国"],
        [],
    ]
