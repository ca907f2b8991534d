import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordvane import Vectors, WordvaneError
from wordvane.vectors import suggestions


def assert_same(ours, theirs):
    assert [word for word, _ in ours] == [word for word, _ in theirs]
    assert [score for _, score in ours] == pytest.approx([score for _, score in theirs], abs=1e-5)


@pytest.mark.filterwarnings("ignore:Call to deprecated")
def test_every_query_agrees_with_gensim(cloud):
    pytest.importorskip("gensim")
    peer, raw = cloud.to_gensim(), cloud["w3"] + 1
    assert_same(cloud.nearest("w1"), peer.most_similar("w1"))
    assert_same(cloud.nearest(raw, 3), peer.similar_by_vector(raw, 3))
    assert_same(cloud.nearest(["w1", raw]), peer.most_similar(["w1", raw]))
    assert_same(cloud.nearest("w1", top=50), peer.most_similar("w1", restrict_vocab=50))
    assert_same(cloud.nearest({"w1": 2, "w2": -0.5}), peer.most_similar([("w1", 2), ("w2", -0.5)]))
    assert_same(cloud.analogy("w1", "w2", "w3"), peer.most_similar(["w2", "w3"], ["w1"]))
    assert_same(
        cloud.analogy("w1", "w2", "w3", method="multiplicative"),
        peer.most_similar_cosmul(["w2", "w3"], ["w1"]),
    )
    assert cloud.similarity("w1", "w2") == pytest.approx(peer.similarity("w1", "w2"), abs=1e-6)
    assert cloud.similarities("w1") == pytest.approx(1 - peer.distances("w1"), abs=1e-6)
    assert cloud.odd_one_out(cloud.words[:9]) == peer.doesnt_match(cloud.words[:9])


def test_gensim_vectors_cross_both_ways_with_their_counts():
    pytest.importorskip("gensim")
    ours = Vectors(["a", "b", "c"], np.eye(3), counts=[9, 4, 1])
    peer = ours.to_gensim()
    peer.add_vectors(["d"], [[1, 1, 1]])
    assert peer.get_vecattr("b", "count") == 4
    back = Vectors.from_gensim(peer)
    assert (list(back), back.counts[:3].tolist()) == (["a", "b", "c", "d"], [9, 4, 1])
    assert np.array_equal(back.matrix, peer.vectors)
    assert len(ours) == 3


def test_answers_can_be_limited_to_candidates(animals):
    found = animals.nearest("cat", among=["car", "dog", "cat", "dog"])
    assert found == [("dog", pytest.approx(0.5**0.5)), ("car", 0)]
    assert animals.nearest_batch(["cat"], among=["car", "dog"]) == [found]
    assert animals.nearest("cat", among=[]) == []
    assert animals.similarities("cat", among=["void", "car"]).tolist() == [-1, 0]


def test_floats_are_a_vector_and_integers_are_keys():
    items = Vectors([0, 1, 2], [[1, 0], [0, 1], [1, 1]])
    assert items.nearest([0.0, 1.0], 1)[0].word == 1
    assert items.nearest([0, 1], 1) == items.nearest(np.array([0, 1]), 1) == [(2, pytest.approx(1))]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "the query is empty"),
        ({"positive": "cat", "k": 0}, "k is 0"),
        ({"positive": "cat", "top": -1}, "top is -1"),
        ({"positive": "cat", "method": "cubic"}, "additive or multiplicative"),
        ({"positive": [1.0, 2.0, 3.0]}, "3 numbers and the vectors have 2"),
        ({"positive": [np.nan, 1.0]}, "NaN"),
        ({"positive": [("cat", 0.5)]}, "word: weight"),
        ({"positive": {"cat": "much"}}, "finite number"),
        ({"positive": None}, "cannot be a key"),
    ],
)
def test_a_senseless_query_is_refused(animals, options, message):
    with pytest.raises(WordvaneError, match=message):
        animals.nearest(**options)


def test_a_huge_k_lists_every_other_word(animals, either_scan):
    assert len(animals.nearest("cat", 10**12)) == 4
    assert [len(each) for each in animals.nearest_batch(["cat", "dog"], 10**12)] == [4, 4]


def test_classes_recover_planted_clusters_in_order_of_first_word():
    random = np.random.default_rng(0)
    planted = np.arange(6000) % 12
    matrix = random.standard_normal((12, 30))[planted] + random.standard_normal((6000, 30)) / 4
    vectors = Vectors(range(6000), matrix * random.uniform(0.1, 9, (6000, 1)))
    assert np.array_equal(vectors.classes(12), planted)
    assert vectors.classes(3, top=3).tolist() == [0, 1, 2]
    with pytest.raises(WordvaneError, match="3 words cannot make 4 classes"):
        vectors.classes(4, top=3)


def test_sentence_vectors_are_means_and_show_their_coverage(animals, caplog):
    found = animals.sentence_vectors(["cat car zebra", ["dog"], "zebra", "", "car car cat"])
    assert found.matrix == pytest.approx(np.array([[0.5, 1.5], [1, 1], [0, 0], [0, 0], [1 / 3, 2]]))
    assert found.coverage == pytest.approx([2 / 3, 1, 0, 0, 1])
    assert "2 of 5 texts have no known word" in caplog.text
    assert animals.sentence_vectors([]).matrix.shape == (0, 2)


def test_a_very_long_text_is_averaged_in_pieces(animals):
    found = animals.sentence_vectors([["cat"] * 200_000 + ["car"] * 100_000])
    assert found.matrix[0] == pytest.approx([2 / 3, 1], rel=1e-4)


def test_sif_weights_by_rarity_and_removes_what_all_texts_share(cloud):
    counts = 10**6 // np.arange(1, len(cloud) + 1) ** 2 + 1
    vectors, shares = Vectors(cloud.words, cloud.matrix, counts), counts / counts.sum()
    weighted = cloud.matrix * (1e-3 / (1e-3 + shares))[:, None]
    mean, common = weighted[[0, 50, 600]].mean(axis=0), shares @ weighted
    expected = mean - common * (mean @ common) / (common @ common)
    for company in [], ["w1 w2", "w9"]:
        found = vectors.sentence_vectors(["w0 w50 w600", *company], weighting="sif")
        assert found.matrix[0] == pytest.approx(expected, abs=1e-5)


def test_an_embedding_has_padding_and_unknown_rows(animals):
    embedding = animals.to_embedding()
    rows = embedding.encode([["dog", "zebra"], ["cat"]])
    assert embedding.matrix[rows].tolist() == [[[1, 1], [1, 1]], [[1, 0], [0, 0]]]
    assert rows.tolist() == [[4, 1], [2, 0]]


def test_an_embedding_reuses_the_vocabularys_own_unknown_word():
    embedding = Vectors(["a", "<unk>", "<pad>"], [[1], [2], [3]]).to_embedding()
    assert embedding.index == {"<pad>": 0, "<unk>": 1, "a": 2}
    assert embedding.matrix.tolist() == [[0], [2], [1]]


def test_a_table_of_queries_is_asked_by_its_rows():
    items = Vectors(range(4), [[1, 0], [0, 1], [1, 1], [2, 1]])
    queries = pytest.importorskip("pandas").DataFrame(items.matrix[[2, 3, 0]])
    assert [found[0].word for found in items.nearest_batch(queries)] == [2, 3, 0]


KEYS = st.text("a1é北\0", max_size=3) | st.integers(-12, 120)


@given(keys=st.lists(KEYS, unique=True), prefix=st.text("a1é北-", max_size=4), k=st.integers(1, 5))
def test_completion_gives_the_first_keys_that_start_so(monkeypatch, keys, prefix, k):
    monkeypatch.setattr(suggestions, "KEYS_PER_BLOCK", 3)
    expected = [key for key in keys if str(key).startswith(prefix)][:k]
    assert Vectors(keys, np.ones((len(keys), 1))).complete(prefix, k) == expected
