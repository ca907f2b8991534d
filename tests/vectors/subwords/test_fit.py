import itertools

import numpy as np
import pytest
import reference_subwords as reference
from hypothesis import given
from hypothesis import strategies as st

from wordvane.storage.keys import KeyTable
from wordvane.vectors.cosine import unit
from wordvane.vectors.subwords import design, fit

STEMS = ["walk", "talk", "banana", "aaaaaaaa", "слов", "naïve", "语言", "学", "x"]
ENDINGS = ["", "s", "ed", "ing", "er", "家"]
WORDS = [stem + ending for stem, ending in itertools.product(STEMS, ENDINGS)]
UNKNOWN = ["walkers", "bananna", "слова", "语言学", "aaaa"]


def problem(words=WORDS, dim=21):
    random = np.random.default_rng(0)
    matrix = (random.standard_normal((len(words), dim)) + 0.5) * random.uniform(1, 9, dim)
    return matrix.astype(np.float32), random.integers(1, 200, len(words)) ** 2


def fitted(words, matrix, counts, threads=1):
    return fit.fit_subwords(KeyTable.from_keys(words), matrix, counts, threads)


@pytest.mark.parametrize("least_whitened", [1, 1000])
@pytest.mark.parametrize(("sweeps", "tolerance"), [(fit.SWEEPS, 0.02), (40, 1e-5)])
def test_the_fit_is_the_exact_ridge_regression(monkeypatch, least_whitened, sweeps, tolerance):
    monkeypatch.setattr(fit, "LEAST_WHITENED", least_whitened)
    monkeypatch.setattr(fit, "SWEEPS", sweeps)
    monkeypatch.setattr(design, "BLOCK_WORDS", 7)
    matrix, counts = problem()
    counts = counts // 2000 + 5  # small enough that spelling has much to explain
    monkeypatch.setattr(fit, "noise_of", lambda counts, _: 0.6 + 5 / counts)
    expected, of_ngram = reference.fit(WORDS, matrix, counts, fit, fit.ALPHABETIC)
    found, subwords = fitted(WORDS, matrix, counts)
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)
    for word in UNKNOWN:
        total = sum(of_ngram.get(ngram, 0) for ngram in reference.fitted_ngrams(word))
        # The n-grams' vectors are stored in fewer bits.
        assert np.linalg.norm(unit(subwords.compose(word)) - unit(total)) < 0.015 + 4 * tolerance


@pytest.mark.parametrize("counts", [np.full(2000, 5), np.arange(2000, 0, -1)])
def test_only_a_length_that_is_unusual_for_its_count_changes_the_blend(counts):
    norms = (7 * counts**0.2).astype(np.float32)
    norms[[500, 900, 1300, 1700]] *= np.float32([0.8, 1.25, 0, 0.1])
    expected = np.ones(2000)
    expected[[500, 900, 1700]] = 1.25**3, 0.8**3, 3
    assert fit.norm_factors(norms, counts) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("field", fit.Script._fields)
@pytest.mark.parametrize(("words", "is_syllabic"), [(WORDS[:42], False), (WORDS[33:], True)])
def test_the_constants_follow_the_script_of_most_words(monkeypatch, words, is_syllabic, field):
    monkeypatch.setattr(fit, "LEAST_WHITENED", 1)
    before = fitted(words, *problem(words, 5)).blended
    monkeypatch.setattr(fit, "SYLLABIC", fit.SYLLABIC._replace(**{field: 0.4}))
    assert np.array_equal(fitted(words, *problem(words, 5)).blended, before) != is_syllabic


def test_threads_change_nothing():
    one, three = (fitted(WORDS, *problem(dim=50), threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.blended, three.blended)
    np.testing.assert_array_equal(
        one.subwords.compose("walkers"), three.subwords.compose("walkers")
    )


@given(
    st.lists(st.text("ab语é\0<", max_size=7), min_size=2, max_size=12, unique=True),
    st.text("ab语z"),
)
def test_any_words_keep_their_lengths_and_only_known_ngrams_compose(words, unknown):
    matrix, counts = problem([*words, 7], dim=3)
    matrix[0] = 0
    found, subwords = fitted([*words, "last"], matrix, counts)
    np.testing.assert_allclose(*np.linalg.norm([found, matrix], axis=2), rtol=1e-5)
    if not set().union(*map(reference.fitted_ngrams, words)) & reference.fitted_ngrams(unknown):
        assert subwords.compose(unknown) is None
    elif not any("<" in word for word in words):
        assert subwords.compose(unknown).shape == (3,)


def test_of_too_many_ngrams_the_most_shared_are_kept(monkeypatch):
    monkeypatch.setattr(design, "MAX_NGRAMS", 3)
    words = ["walking", "talking", "seeing", "being", "doing", "zzz", 7]
    found, subwords = fitted(words, *problem(words))
    assert len(subwords.ngrams.hashes) == 3
    assert np.isfinite(found).all()
    assert subwords.compose("going") is not None
    assert subwords.compose("walk") is None
