import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_ngrams import every_history, ngrams_of, sentences_of_letters, total_after

from wordvane import WordvaneError, train_lm
from wordvane.lm.backoff.pruning import pruning_losses


@given(sentences_of_letters, st.sampled_from([0, 1e-3, 1e-2, 0.5]), st.booleans())
def test_a_pruned_model_sums_to_one(sentences, threshold, smooth):
    pruned = train_lm(sentences, order=4, method="kneser-ney" if smooth else "mle").prune(threshold)
    kept = set(ngrams_of(pruned))
    assert all({ngram[1:], ngram[:-1]} <= kept for ngram in kept if len(ngram) > 1)
    for history in every_history(pruned):
        assert total_after(pruned, *history) == pytest.approx(1, abs=1e-5)


def test_an_ngrams_loss_is_the_relative_entropy_of_dropping_it(texts):
    model = train_lm(texts[:60], order=2)
    unigrams = dict(model.predict_next([], None, bos=False))
    bigrams = [ngram for ngram in ngrams_of(model) if len(ngram) == 2]
    for (first, word), loss in zip(bigrams, pruning_losses(model.trie)[1], strict=True):
        before = dict(model.predict_next([first], None, bos=False))
        backing_off = before.keys() - {b for a, b in bigrams if a == first and b != word}
        weight = sum(map(before.get, backing_off)) / sum(map(unigrams.get, backing_off))
        entropy = sum(before[w] * math.log(before[w] / weight / unigrams[w]) for w in backing_off)
        expected = unigrams["</s>" if first == "<s>" else first] * entropy
        assert loss == pytest.approx(expected, rel=1e-2, abs=1e-7)


def test_pruning_trades_size_for_perplexity(model, texts):
    sizes = [sum(model.trie.counts) // share for share in (1, 3, 10)]
    pruned = [model.prune(size=size) for size in sizes]
    for each, size in zip(pruned, sizes, strict=True):
        assert 0.95 * size <= sum(each.trie.counts) <= size
    whole, third, tenth = (each.perplexity(texts).perplexity for each in pruned)
    assert whole == pytest.approx(model.perplexity(texts).perplexity, rel=1e-4)
    assert whole < third < tenth < train_lm(texts, order=1).perplexity(texts).perplexity


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 3}, "every unigram"),
        ({"threshold": -1}, "share"),
        ({"threshold": 0, "size": 9}, "one"),
    ],
)
def test_bad_pruning_is_named(model, options, message):
    with pytest.raises(WordvaneError, match=message):
        model.prune(**options)
