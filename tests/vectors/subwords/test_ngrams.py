import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_subwords import fasttext_buckets

import wordvane
from wordvane import UnknownWordError, Vectors
from wordvane.storage.keys import KeyTable
from wordvane.vectors.subwords.ngrams import HashedNgrams, Subwords

WORDS = ["alpha", "beta", "gamma", "delta", "epsilon"]


@pytest.fixture
def vectors():
    random = np.random.default_rng(0)
    matrix, buckets = (random.standard_normal((rows, 8), np.float32) for rows in (len(WORDS), 50))
    subwords = Subwords(HashedNgrams(4, 5, 50), buckets)
    return Vectors.sharing(KeyTable.from_keys(WORDS), matrix, subwords=subwords)


@given(st.text(max_size=12), st.integers(0, 4), st.integers(0, 7))
def test_buckets_are_those_of_each_ngram_hashed_alone(word, shortest, longest):
    rows, _ = HashedNgrams(shortest, longest, 1009).weighted_rows(word)
    assert rows.tolist() == fasttext_buckets(word, shortest, longest, 1009)


def test_an_unknown_word_is_composed_and_stays_outside_the_vocabulary(vectors):
    expected = vectors.subwords.matrix[fasttext_buckets("alfa", 4, 5, 50)].mean(axis=0)
    np.testing.assert_allclose(vectors["alfa"], expected, atol=1e-6)
    np.testing.assert_array_equal(vectors[["beta", "alfa"]], [vectors["beta"], vectors["alfa"]])
    assert vectors.is_composed("alfa")
    assert "alfa" not in vectors
    assert not vectors.is_composed("alpha")


@pytest.mark.parametrize("word", ["a", "", 7])
def test_a_word_without_ngrams_stays_unknown(vectors, word):
    assert not vectors.is_composed(word)
    with pytest.raises(UnknownWordError):
        vectors[word]


def test_every_query_takes_a_composed_word_as_it_would_a_stored_one(vectors):
    stored = vectors.extended(["alfa"], [vectors["alfa"]])
    for query in [
        lambda v: v.nearest("alfa", 3),
        lambda v: v.nearest("beta", among=["alfa", "beta", "gamma"]),
        lambda v: v.nearest("alfa", among=["alfa", "beta", "gamma"]),
        lambda v: v.nearest_batch(["alfa", ["alfa", "beta"]], 3),
        lambda v: v.analogy("beta", "alfa", "gamma", 2, method="multiplicative"),
        lambda v: v.similarity("alfa", "beta"),
        lambda v: v.similarities("beta", among=["alfa", "gamma"]).tolist(),
        lambda v: v.odd_one_out(["alfa", "beta", "gamma"]),
        lambda v: list(v.subset(["beta", "alfa", "gamma"])),
    ]:
        assert query(vectors) == query(stored)


def test_subwords_survive_saving_copying_and_extending(vectors, tmp_path):
    vectors.save(tmp_path / "v.wv")
    for other in [
        wordvane.load(tmp_path / "v.wv"),
        pickle.loads(pickle.dumps(vectors)),
        copy.copy(vectors),
        vectors.extended(["zeta"], np.ones((1, 8))),
        vectors.subset(top=2),
    ]:
        np.testing.assert_array_equal(other["alfa"], vectors["alfa"])
