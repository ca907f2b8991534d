"""Subwords as users meet them: in training, updates, conversion and sentence vectors."""

import numpy as np
import pytest
from programs import SMALL, flags, topic_text, write_text

import wordvane
from wordvane import UnknownWordError, Vectors, WordvaneError

STEMS = {"a": "walk", "b": "cook", "c": "слово", "d": "银行"}
TEXT = [[STEMS[word[0]] + word[1] for word in sentence] for sentence in topic_text(300)]
UNSEEN = {"walking": "walk", "recook": "cook", "словом": "слово", "银行家": "银行"}


@pytest.fixture(scope="module")
def plain():
    return wordvane.train(TEXT, **SMALL)


@pytest.fixture(scope="module")
def model():
    return wordvane.train(TEXT, subwords=True, **SMALL)


def test_an_unseen_word_of_any_script_lands_in_its_stems_topic(model, plain):
    for word, stem in UNSEEN.items():
        assert {near[:-1] for near, _ in model.vectors.nearest(word, 5)} == {stem}
        assert not plain.vectors.is_composed(word)
    np.testing.assert_array_equal(model.vectors["Walking"], model.vectors["walking"])
    with pytest.raises(UnknownWordError, match="'qzx' is not among"):
        model.vectors.nearest("qzx")


def test_a_token_of_megabytes_is_no_word_to_fit_or_compose():
    vectors = Vectors(["walking", "talking", "xyz" * 1_000_000], np.eye(3)).with_subwords()
    assert vectors.is_composed("stalking")
    assert not vectors.is_composed("xyzxyz")
    assert not vectors.is_composed("walking" * 1_000_000)


def test_the_network_is_the_plain_one_and_knows_no_composed_word(model, plain):
    np.testing.assert_array_equal(model.input_vectors, plain.input_vectors)
    np.testing.assert_array_equal(model.vectors.matrix, plain.vectors.with_subwords().matrix)
    with pytest.raises(UnknownWordError):
        model.predict_context("walking")


def test_without_blend_known_words_keep_their_vectors(plain):
    own = Vectors(plain.vectors.words, plain.vectors.matrix)  # no counts, as from GloVe
    fitted = own.with_subwords(blend=False)
    own.edit()[:] = 0
    np.testing.assert_array_equal(fitted.matrix, plain.vectors.matrix)
    assert fitted.nearest("recook", 1)[0].word.startswith("cook")


def test_fitting_twice_changes_nothing(model):
    np.testing.assert_array_equal(model.vectors.with_subwords().matrix, model.vectors.matrix)


@pytest.mark.parametrize("fitted_later", [False, True])
def test_they_survive_saving_and_an_update(tmp_path, fitted_later):
    model = wordvane.train(TEXT, subwords=not fitted_later, **SMALL)
    model.vectors = model.vectors.with_subwords()
    model.save(tmp_path / "model.wv")
    loaded = wordvane.load(tmp_path / "model.wv")
    np.testing.assert_array_equal(loaded.vectors[list(UNSEEN)], model.vectors[list(UNSEEN)])
    assert not loaded.vectors.is_composed("swimmer")
    loaded.update([["swim1", "swim2", "walk1"]] * 20)
    assert loaded.vectors.is_composed("swimmer")
    assert loaded.vectors.is_composed("walking")
    loaded.update(TEXT[:9], subwords=False)
    assert loaded.vectors.subwords is None


def test_a_rotation_takes_the_subwords_along(model):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(16, 16)))[0]
    aligned = wordvane.align(model.vectors, Vectors(model.vectors, model.vectors.matrix @ turn))
    expected = model.vectors.similarity("walking", "walk1")
    assert aligned.similarity("walking", "walk1") == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("weighting", ["mean", "sif"])
def test_sentence_vectors_count_a_composed_word_as_one_never_seen(model, weighting):
    vectors, texts = model.vectors, ["walk1 Walking qzx walking", "qzx", ["cook2"], ["recook"]]
    stored = vectors.subset(list(vectors)).extended(UNSEEN, vectors[list(UNSEEN)])
    found, expected = (v.sentence_vectors(texts, weighting=weighting) for v in (vectors, stored))
    np.testing.assert_allclose(found.matrix, expected.matrix, atol=1e-6)
    assert (found.known.tolist(), found.composed.tolist()) == ([3, 0, 1, 1], [2, 0, 0, 1])


def test_the_commands_fit_them_and_say_what_is_composed(command, tmp_path, plain, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    text, trained, converted = (tmp_path / name for name in ("text.txt", "a.wv", "b.wv"))
    plain.save(tmp_path / "plain.vec")
    assert not command(
        "train", write_text(text, TEXT), "-o", trained, "--subwords", *flags(SMALL)
    ).status
    outcome = command(
        "convert", tmp_path / "plain.vec", "-o", converted, "--subwords", "--progress"
    )
    assert "fitting subwords" in outcome.err
    for path in trained, converted:
        outcome = command("nearest", path, "recook", "-k", 1)
        assert outcome.out.startswith("cook")
        assert "'recook' is not in the vocabulary" in outcome.err
    assert "keeps the subwords" in command("convert", trained, "-o", tmp_path / "c.vec").err


@pytest.mark.parametrize("items", [[101, 102, 103], ["101", "102", "103"]])
def test_item_ids_are_refused_before_training(items):
    with pytest.raises(WordvaneError, match="item ids"):
        wordvane.train([items], subwords=True, callback=lambda *_: pytest.fail("trained"))
    with pytest.raises(WordvaneError, match="item ids"):
        Vectors(items, np.eye(3)).with_subwords()


def test_options_that_contradict_subwords_are_refused(plain):
    with pytest.raises(WordvaneError, match="item ids"):
        wordvane.train("log.csv", column="item", group_by="user", subwords=True)
    with pytest.raises(WordvaneError, match="blend=False"):
        wordvane.train(TEXT, init=plain, freeze=True, subwords=True)
