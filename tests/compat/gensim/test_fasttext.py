import importlib.util
import pickle
from pathlib import Path

import numpy as np
import pytest
from programs import topic_text

import wordvane
from wordvane.compat.gensim.models import FastText, KeyedVectors, Word2Vec
from wordvane.compat.gensim.models.fasttext import (
    FastTextKeyedVectors,
    load_facebook_model,
    load_facebook_vectors,
)

STEMS = {"a": "walk", "b": "cook", "c": "paint", "d": "sing"}
TEXT = [[STEMS[word[0]] + word[1] for word in sentence] for sentence in topic_text(300)]
OPTIONS = {"vector_size": 16, "min_count": 1, "sg": 1, "epochs": 3, "workers": 1}


@pytest.fixture(scope="module")
def model():
    return FastText(TEXT, **OPTIONS)


def test_an_unseen_word_is_near_those_spelt_like_it(model):
    assert {word[:4] for word, _ in model.wv.most_similar("cooking", topn=5)} == {"cook"}
    assert "cooking" in model.wv
    assert "cooking" not in model.wv.key_to_index
    assert not model.wv.has_index_for("cooking")
    assert model.wv.doesnt_match(["cooking", "cook1", "cook2", "walker"]) == "walker"
    chosen = model.wv.vectors_for_all(["cooking", "zzz", "walk1"], copy_vecattrs=True)
    assert chosen.index_to_key == ["cooking", "walk1"]
    assert chosen.get_vecattr("walk1", "count") == model.wv.get_vecattr("walk1", "count")


def test_a_word_with_no_known_ngram_is_a_key_error(model):
    assert "zzz" not in model.wv
    with pytest.raises(KeyError):
        model.wv["zzz"]


def test_min_n_and_max_n_choose_the_ngrams_and_can_turn_them_off(model):
    assert "zwz" not in model.wv
    assert "zwz" in FastText(TEXT, min_n=1, max_n=2, **OPTIONS).wv
    plain = FastText(TEXT, max_n=0, **OPTIONS).wv
    assert "cooking" not in plain
    np.testing.assert_array_equal(plain.vectors, Word2Vec(TEXT, **OPTIONS).wv.vectors)


@pytest.mark.parametrize("mmap", [None, "r"])
def test_saving_keeps_the_subwords(model, tmp_path, mmap):
    model.save(tmp_path / "model")
    model.wv.save(tmp_path / "vectors")
    for other in [
        FastText.load(tmp_path / "model", mmap=mmap).wv,
        Word2Vec.load(tmp_path / "model", mmap=mmap).wv,
        FastTextKeyedVectors.load(tmp_path / "vectors", mmap=mmap),
        KeyedVectors.load(tmp_path / "vectors", mmap=mmap),
        wordvane.load(tmp_path / "model").vectors,
        pickle.loads(pickle.dumps(model)).wv,
    ]:
        np.testing.assert_array_equal(other[["cooking", "walk1"]], model.wv[["cooking", "walk1"]])


def test_training_goes_on_from_the_matrices_as_they_were_trained(model, tmp_path):
    model.save(tmp_path / "model")
    more = [["swim1", "swim2", "walk1"]] * 20
    ours, plain = FastText.load(tmp_path / "model"), Word2Vec(TEXT, **OPTIONS)
    for each in ours, plain:
        each.build_vocab(more, update=True)
        each.train(more, total_examples=len(more), epochs=2)
    np.testing.assert_array_equal(ours.syn1neg, plain.syn1neg)
    assert "swimmer" in ours.wv
    assert "swimmer" not in model.wv


def test_item_ids_are_refused_before_training():
    with pytest.raises(ValueError, match="item ids"):
        FastText([["101", "102", "103"]], **OPTIONS)


def test_fasttexts_files_answer_as_in_gensim():
    theirs = pytest.importorskip("gensim.models.fasttext")
    folder = Path(importlib.util.find_spec("gensim").origin).parent / "test" / "test_data"
    path = str(folder / "lee_fasttext_new.bin")
    ours, peer = load_facebook_vectors(path), theirs.load_facebook_vectors(path)
    words = ["night", "nightz", "ночь"]
    for query in [
        lambda wv: (wv.min_n, wv.max_n, wv.bucket, wv.get_vecattr("night", "count")),
        lambda wv: wv.vectors_ngrams,
        lambda wv: wv[words],
        lambda wv: wv.get_vector("nightz", norm=True),
        lambda wv: wv.get_sentence_vector(words),
        lambda wv: wv.n_similarity(words, ["day", "dayz"]),
        lambda wv: wv.distances("nightz", ["night", "day"]),
        lambda wv: [score for _, score in wv.most_similar(["nightz", "day"], ["dayz"])],
    ]:
        np.testing.assert_allclose(query(ours), query(peer), atol=1e-5)
    with pytest.raises(RuntimeError, match="not trained further"):
        load_facebook_model(path).train(TEXT, total_examples=1, epochs=1)
