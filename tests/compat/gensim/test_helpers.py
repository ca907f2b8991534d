import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wordvane.compat.gensim import matutils, utils
from wordvane.compat.gensim.scripts.glove2word2vec import glove2word2vec


@settings(max_examples=40)
@given(st.text("aÉéß_1 中\u0301-İ"), st.booleans(), st.booleans())
def test_tokens_are_gensims(gensim, text, lower, deacc):
    for given_text in text, text.encode():
        ours, theirs = (
            (list(each.tokenize(given_text, lower, deacc)), each.deaccent(given_text))
            for each in (utils, gensim.utils)
        )
        assert ours == theirs
        assert utils.to_utf8(given_text) == gensim.utils.to_utf8(given_text)


@pytest.mark.parametrize("norm", ["l1", "l2", "unique"])
@pytest.mark.parametrize(
    "vector", [np.float32([3, 0, -4]), np.array([1, 2]), np.zeros(2), [(7, 3.0), (9, -4)], []]
)
def test_unit_vectors_are_gensims(gensim, vector, norm):
    (ours, length), (theirs, expected) = (
        each.unitvec(vector.copy(), norm, True) for each in (matutils, gensim.matutils)
    )
    assert (type(ours), np.asarray(ours).dtype) == (type(theirs), np.asarray(theirs).dtype)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    assert length == pytest.approx(expected)


@pytest.mark.parametrize("topn", [None, -1, 0, 2, 4, 9])
@pytest.mark.parametrize("kind", [np.float32, np.uint8])
def test_argsort_gives_the_positions_of_the_extremes(kind, topn):
    values, end = np.array([5, 0, 9, 2], kind), 0 if topn == -1 else topn
    assert matutils.argsort(values, topn).tolist() == [1, 3, 0, 2][:end]
    assert matutils.argsort(values, topn, reverse=True).tolist() == [2, 0, 3, 1][:end]


def test_a_trim_rule_overrides_min_count():
    rules = [None, lambda *_: None, lambda *_: utils.RULE_KEEP, lambda *_: utils.RULE_DISCARD]
    assert [utils.keep_vocab_item("a", 1, 2, rule) for rule in rules] == [False, False, True, False]
    assert [utils.keep_vocab_item("a", 2, 2, rule) for rule in rules] == [True, True, True, False]


def test_sentences_are_saved_one_a_line(tmp_path):
    utils.save_as_line_sentence([["a", "中"], ["b"]], tmp_path / "text.gz")
    assert gzip.decompress((tmp_path / "text.gz").read_bytes()).decode() == "a 中\nb\n"


def test_glove_vectors_gain_a_header(tmp_path):
    (tmp_path / "glove.txt").write_text("the 0.5 1.5 2.5\nof -1.5 0.25 3.5\n")
    assert glove2word2vec(tmp_path / "glove.txt", tmp_path / "out.txt") == (2, 3)
    assert (tmp_path / "out.txt").read_text() == "2 3\nthe 0.5 1.5 2.5\nof -1.5 0.25 3.5\n"
