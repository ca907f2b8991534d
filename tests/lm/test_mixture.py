import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_ngrams import every_history, ngrams_of, sentences_of_letters, total_after

from wordvane import WordvaneError, mix, train_lm


def chances(model, text):
    return np.array([10**token.log10_probability for token in model.per_token(text)])


def test_a_mix_is_the_weighted_mean(model, texts, held_out):
    other = train_lm(texts, order=2, method="mle")
    mixed = mix([model, other], weights=[1, 3])
    for text in held_out[:30]:
        expected = 0.25 * chances(model, text) + 0.75 * chances(other, text)
        assert chances(mixed, text) == pytest.approx(expected, rel=1e-4)


@given(sentences_of_letters, sentences_of_letters, st.integers(1, 4), st.integers(1, 4))
def test_mixes_and_their_merges_sum_to_one_over_all_words(first, second, order, other_order):
    second = [[word.replace("a", "x") for word in words] for words in second]
    mixed = mix([train_lm(first, order=order), train_lm(second, order=other_order)], weights=[1, 2])
    merged = mixed.as_backoff()
    assert set(ngrams_of(merged)) == {*ngrams_of(mixed.models[0]), *ngrams_of(mixed.models[1])}
    for history in list(every_history(merged))[::3]:
        assert total_after(mixed, *history) == pytest.approx(1, abs=1e-5)
        assert total_after(merged, *history) == pytest.approx(1, abs=1e-5)
    for *history, word in ngrams_of(merged)[2::3]:
        exact = mixed.score_word(history, word).log10_probability
        assert merged.score_word(history, word).log10_probability == pytest.approx(exact, abs=1e-4)


def test_fitted_weights_are_the_best(draw_texts, held_out):
    models = [train_lm(draw_texts(300, seed), order=order) for seed, order in [(5, 1), (6, 3)]]
    fitted = mix(models, validation=held_out)
    best = fitted.perplexity(held_out).perplexity_without_unknown
    for step in -0.02, 0.02:
        weights = np.add(fitted.weights, [step, -step])
        assert mix(models, weights=weights).perplexity(held_out).perplexity_without_unknown > best


def test_a_mix_can_be_mixed_and_can_name_files(model, held_out, tmp_path):
    small = train_lm(held_out, order=2)
    mix([model, small]).save(tmp_path / "half.wv")
    nested, flat = mix([tmp_path / "half.wv", mix([model, small], weights=[1, 0])]), [model, small]
    expected = mix(flat, weights=[3, 1]).score(held_out).log10_probabilities
    assert nested.score(held_out).log10_probabilities == pytest.approx(expected, abs=1e-4)


def test_a_mix_keeps_the_capitals_that_one_of_its_models_knows():
    mixed = mix([train_lm(["we went home"]), train_lm(["we went to London"])])
    assert mixed.score("we went to London").unknown_words == 0


def test_bad_mixes_are_named(model, texts):
    for models, options, message in [
        ([model], {}, "at least 2"),
        (model, {}, "not a list"),
        ([model, 3], {}, "not a language model"),
        ([model, model], {"weights": [1]}, "1 weights for 2 models"),
        ([model, model], {"weights": [2, -1]}, "0 or more"),
        ([model, model], {"weights": [math.nan, 1]}, "0 or more"),
        ([model, model], {"weights": [1, 1], "validation": texts}, "give one"),
        ([model, train_lm(texts, tokenizer="characters")], {}, "characters and one of words"),
    ]:
        with pytest.raises(WordvaneError, match=message):
            mix(models, **options)
