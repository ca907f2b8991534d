import numpy as np
import pytest

from wordvane import Vectors, WordvaneError, compare
from wordvane.evaluation.comparison import align

WORDS = [f"w{row}" for row in range(400)]
MEANINGS = np.random.default_rng(0).standard_normal((400, 12))


def trained(seed, moves=(), noise=0.0, dim=12):
    """The same meanings in other coordinates and another order, with some words changed."""
    random = np.random.default_rng(seed)
    matrix = MEANINGS + noise * random.standard_normal(MEANINGS.shape)
    for row, towards in moves:
        matrix[row] = towards
    rotation, order = np.linalg.qr(random.standard_normal((dim, dim)))[0], random.permutation(400)
    return Vectors(np.array(WORDS)[order].tolist(), (matrix @ rotation[:12])[order])


@pytest.mark.parametrize("dims", [(12, 12), (12, 20), (20, 12)])
def test_a_rotation_is_no_difference(dims):
    first, second = trained(1, dim=dims[0]), trained(2, dim=dims[1])
    result = compare(first, second)
    assert (result.shared, result.similarity, result.overlap) == pytest.approx((400, 1, 1))
    assert align(first, second)[WORDS] == pytest.approx(second[WORDS], abs=1e-4)


def test_unrelated_vectors_share_few_neighbours():
    result = compare(trained(1), trained(2, noise=100))
    assert result.similarity < 0.25
    assert result.overlap < 0.06


def test_the_word_that_changed_meaning_leads_with_its_new_neighbours():
    result = compare(trained(1), trained(2, [(7, MEANINGS[99])], noise=0.05), show=3)
    word, distance, noise, overlap, _, after = result.moved[0]
    assert (len(result.moved), word, after[0], noise) == (3, "w7", "w99", None)
    assert distance > 0.3 > overlap


def test_a_word_that_moves_between_seeds_too_is_not_reported_first():
    unstable, changed = (3, -MEANINGS[3]), (7, MEANINGS[99])
    first, second = trained(1), trained(2, [unstable, changed])
    assert compare(first, second).moved[0].word == "w3"
    result = compare(first, second, trained(3, [unstable]))
    assert result.moved[0].word == "w7"
    assert result.noise.similarity > result.similarity


def test_only_shared_words_with_a_direction_are_compared(caplog):
    second = trained(2, [(0, 0)]).subset(WORDS[:50])
    result = compare(trained(1), second, top=30)
    assert (result.shared, result.compared) == (49, 30)
    assert "overstated" in caplog.text
    with pytest.raises(WordvaneError, match="0 words in common"):
        compare(second, Vectors(range(3), np.eye(3)))
