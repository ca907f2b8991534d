import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_ngrams import (
    ArpaReference,
    ngrams_of,
    sentences_of_letters,
    spare_bytes,
    stored,
    tiny_limits,
    total_after,
)

import wordvane
from wordvane import WordvaneError, train_lm
from wordvane.lm.backoff.quantising import k_means


@settings(max_examples=15)
@given(sentences_of_letters, st.integers(1, 5), st.integers(2, 16), tiny_limits)
def test_a_quantised_model_follows_the_backoff_rule_under_any_limit(
    tmp_path_factory, sentences, order, bits, limit
):
    with spare_bytes(limit):
        model = train_lm(sentences, order=order, bits=bits)
    assert stored(model) == stored(train_lm(sentences, order=order, bits=bits))
    model.save(path := tmp_path_factory.mktemp("quantised") / "model.arpa")
    probes = [*sentences, *(words[::-1] for words in sentences)]
    expected = list(map(ArpaReference(path.read_text()).score, probes))
    assert model.score(probes).log10_probabilities == pytest.approx(expected, abs=1e-4)


def test_more_bits_give_a_larger_file_and_smaller_errors(model, tmp_path):
    sizes, errors = [], []
    for bits in 4, 8, 12:
        model.save(tmp_path / "model.wv", bits=bits)
        rounded = wordvane.load(tmp_path / "model.wv")
        assert rounded.describe() == model.describe() | {"bits": bits}
        assert ngrams_of(rounded) == ngrams_of(model)
        levels = rounded.trie.level(4), model.trie.level(4)
        assert len(np.unique(levels[0].probabilities)) <= 2**bits
        errors.append(np.abs(levels[0].probabilities - levels[1].probabilities).mean())
        sizes.append(len(stored(rounded)))
    assert sizes == sorted(sizes)
    assert errors[0] > 10 * errors[1] > 100 * errors[2]


def test_eight_bits_keep_the_perplexity_and_every_call(model, held_out):
    small = pickle.loads(pickle.dumps(model.quantised(8)))
    expected = model.perplexity(held_out).perplexity
    assert small.perplexity(held_out).perplexity == pytest.approx(expected, rel=0.005)
    assert total_after(small, "w1 w2") == pytest.approx(1, abs=0.01)
    last = small.per_token("w1 w2 w3")[2]
    assert small.score_word(["<s>", "w1", "w2"], "w3") == last
    assert dict(small.predict_next("w1 w2", None))["w3"] == pytest.approx(10 ** last[1], rel=1e-5)
    assert small.generate(seed=1).split()[0] in small
    assert small.prune(size=2000).describe()["bits"] == 8
    assert small.quantised(12) is small


def test_a_mix_stays_a_mix(model, held_out):
    mixed = wordvane.mix([model, train_lm(held_out, order=2)], weights=[3, 1])
    small = mixed.quantised(8)
    assert [each.describe()["bits"] for each in small.models] == [8, 8]
    expected = mixed.perplexity(held_out).perplexity
    assert small.perplexity(held_out).perplexity == pytest.approx(expected, rel=0.005)


def test_zero_and_certainty_stay_exact(texts):
    model = train_lm([*texts, "only this"], method="mle", order=2, bits=2)
    assert model.score_word(["only"], "this").log10_probability == 0
    assert model.score_word(["only"], "w1").log10_probability == -math.inf


def test_a_file_of_version_1_is_packed_like_a_new_one(tmp_path):
    old = wordvane.load(Path(__file__).parents[2] / "saved/version-1/language-model.wv")
    old.save(tmp_path / "model.arpa")
    assert stored(old.quantised(6)) == stored(wordvane.load(tmp_path / "model.arpa").quantised(6))


def test_an_outlier_gets_a_code_of_its_own():
    values = np.array([-99_000, *range(-5000, 0)])
    groups, means = k_means(values, np.array([1] + [100] * 5000), 11)
    assert (means[0], groups[1]) == (-99_000, 1)
    assert np.abs(means[groups] - values).max() < 320


def test_bits_are_refused_where_they_save_nothing(model, tmp_path):
    with pytest.raises(WordvaneError, match=r"only a \.wv file"):
        model.save(tmp_path / "model.arpa", bits=8)
    with pytest.raises(WordvaneError, match="at least 2"):
        model.save(tmp_path / "model.wv", bits=0)
    assert not list(tmp_path.iterdir())


def test_eight_bits_keep_the_penn_treebanks_perplexity(shared_data):
    model = train_lm(shared_data / "corpora/ptb.train.txt.xz", bits=8)
    result = model.perplexity(shared_data / "corpora/ptb.test.txt.xz")
    assert result.perplexity == pytest.approx(141.19, rel=0.002)
    assert len(stored(model)) < 4 * sum(model.trie.counts)
