"""`update`, `init` and `freeze`."""

import numpy as np
import pytest
from programs import SMALL, topic_purity, topic_text

import wordvane

TEXT, MORE = topic_text(), topic_text(600, "cde", seed=1)
LOSSES = ["negative", "hierarchical", "softmax"]


def train(text=TEXT, **options):
    return wordvane.train(text, **SMALL | options)


@pytest.mark.parametrize("loss", [*LOSSES, "hierarchical+negative"])
def test_an_update_learns_new_words_and_spares_those_it_lacks(loss, tmp_path):
    train(loss=loss).save(tmp_path / "old.wv")
    model, old = wordvane.load(tmp_path / "old.wv"), wordvane.load(tmp_path / "old.wv")
    update = model.update(MORE, threads=1)
    assert sorted(update.added_words) == [f"e{number}" for number in range(10)]
    assert [epoch.epoch for epoch in update.history] == [4, 5, 6]
    assert model.history == old.history + update.history
    assert np.array_equal(model.vectors["a1"], old.vectors["a1"])
    assert topic_purity(model.vectors, "abcde") > 0.95
    model.save(tmp_path / "old.wv")
    saved = wordvane.load(tmp_path / "old.wv", verify=True)
    assert [saved.predict_context(word)[0].word[0] for word in ("a1", "e1")] == ["a", "e"]
    assert saved.context_probabilities("e1").sum() == pytest.approx(1)


def test_a_word_is_added_once_its_counts_reach_min_count():
    model, more = train(min_count=5), [["a1", "sledge", "a2"]] * 3
    assert model.update(more).added_words == []
    with pytest.raises(KeyError, match=r"seen 3 times.*min_count is 5"):
        model.vectors["sledge"]
    assert model.update(more).added_words == ["sledge"]
    assert model.vectors.counts[model.vectors.row("sledge")] == 6


def test_growing_the_tree_leaves_old_words_their_probabilities():
    model = train(loss="hierarchical")
    before = model.context_probabilities("a1")
    model.update(MORE, learning_rate=1e-12, final_learning_rate=0)
    after = model.context_probabilities("a1")[: len(before)]
    assert np.count_nonzero(~np.isclose(after, before, rtol=1e-5)) <= 1  # the new words' neighbour


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (MORE, {"learning_rate": 50}, "diverged"),
        (MORE, {"dim": 8}, "cannot change dim"),
        ([], {}, "empty"),
    ],
)
def test_a_failed_update_leaves_the_model_as_it_was(text, options, message):
    model, twin = train(), train()
    with pytest.raises(wordvane.WordvaneError, match=message):
        model.update(text, **options)
    assert np.array_equal(model.vectors.matrix, twin.vectors.matrix)
    assert model.predict_context("a1") == twin.predict_context("a1")
    assert model.history == twin.history


def test_an_update_keeps_the_vectors_that_the_user_added():
    model = train()
    model.vectors["<pad>"] = model.vectors["e1"] = np.ones(16)
    model.update(MORE)
    assert (model.vectors["<pad>"] == 1).all()
    assert model.predict_context("e1")[0].word[0] == "e"


def test_an_update_tokenises_text_as_the_model_did():
    model = train(["The Fox runs, the Hen sits."] * 20)
    assert model.update(["THE OWL sits!"] * 20).added_words == ["owl"]


def test_a_three_word_file_is_fine_tuned_in_one_call(tmp_path):
    given = wordvane.Vectors(["a1", "b1", "yak"], np.random.default_rng(0).random((3, 16)) / 4)
    given.save(tmp_path / "three.vec")
    vectors = train(init=tmp_path / "three.vec", dim=None).vectors
    assert len(vectors) == 41
    assert vectors["yak"] == pytest.approx(given["yak"], abs=1e-5)
    assert np.abs(vectors["a1"] - given["a1"]).max() > 0.05
    assert topic_purity(vectors) > 0.9


def test_init_is_where_training_starts():
    given = train()
    vectors = train(MORE, init=given, learning_rate=1e-9).vectors
    assert vectors[given.vectors.words] == pytest.approx(given.vectors.matrix, abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"threads": 3}, {"threads": 3, "deterministic": True}, {"loss": "softmax"}],
    ids=str,
)
def test_frozen_rows_stay_exactly_and_the_others_learn(options):
    given = train().vectors
    left_open = {"add_output_vectors": None, "center": None}
    vectors = train(MORE, init=given, freeze=True, **options | left_open).vectors
    assert np.array_equal(vectors[given.words], given.matrix)
    assert topic_purity(vectors, "e") > 0.95


@pytest.mark.parametrize("loss", LOSSES)
def test_long_vectors_as_glove_has_them_are_fine_tuned_by_default(loss):
    learned = train().vectors
    long = 8 * learned.matrix / np.linalg.norm(learned.matrix, axis=1, keepdims=True)
    given = wordvane.Vectors(learned.words, long)
    negatives = (SMALL | {"loss": loss}).get("negatives")
    model = wordvane.train(TEXT, init=given, loss=loss, negatives=negatives)
    assert topic_purity(model.vectors) > 0.95


@pytest.mark.parametrize(
    ("words", "dim", "message"),
    [(["a1"], 5, "dim is 16, and init has 5"), (["yak"], 16, "none of the corpus's words")],
)
def test_init_that_does_not_fit_is_an_error(words, dim, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        train(init=wordvane.Vectors(words, np.ones((1, dim))))
