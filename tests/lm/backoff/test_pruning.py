import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_ngrams import (
    every_history,
    ngrams_of,
    sentences_of_letters,
    spare_bytes,
    stored,
    tiny_limits,
    total_after,
)

from wordvane import WordvaneError, mix, train_lm
from wordvane.lm.backoff.pruning import pruning_losses
from wordvane.storage.scratch import Scratch


@given(sentences_of_letters, st.sampled_from([0, 1e-3, 1e-2, 0.5]), st.booleans())
def test_a_pruned_model_sums_to_one(sentences, threshold, smooth):
    pruned = train_lm(sentences, order=4, method="kneser-ney" if smooth else "mle").prune(threshold)
    kept = set(ngrams_of(pruned))
    assert all({ngram[1:], ngram[:-1]} <= kept for ngram in kept if len(ngram) > 1)
    for history in every_history(pruned):
        assert total_after(pruned, *history) == pytest.approx(1, abs=1e-5)


@settings(max_examples=8)
@given(sentences_of_letters, st.integers(1, 4), st.integers(8, 90), tiny_limits)
def test_pruning_and_merging_give_the_same_bytes_under_any_limit(sentences, order, size, limit):
    model = train_lm(sentences, order=order)
    mixed = mix([model, train_lm(["a b x", "c a"], order=3)])
    with spare_bytes(1):
        mapped = train_lm(sentences, order=order)
    assert mapped.trie.mapped_bytes > model.trie.mapped_bytes == 0
    with spare_bytes(limit):
        assert stored(mapped.prune(1e-3)) == stored(model.prune(1e-3))
        limited = model.prune(1e-3), model.prune(size=size), mixed.as_backoff()
    free = model.prune(1e-3), model.prune(size=size), mixed.as_backoff()
    assert list(map(stored, limited)) == list(map(stored, free))


@pytest.mark.parametrize("size", [500, 3000, 12_345])
def test_pruning_to_a_size_keeps_the_ngrams_with_the_greatest_losses(model, size):
    spools = pruning_losses(Scratch(len(model.words), max(model.trie.counts)), model.trie)
    losses = [loss for spool in spools for loss in spool.array().tolist()]
    bar = sorted(losses)[-size - 1]
    expected = [ngram for ngram, loss in zip(ngrams_of(model), losses, strict=True) if loss > bar]
    assert ngrams_of(model.prune(size=size)) == expected


def test_an_ngrams_loss_is_the_relative_entropy_of_dropping_it(texts):
    model = train_lm(texts[:60], order=2)
    unigrams = dict(model.predict_next([], None, bos=False))
    bigrams = [ngram for ngram in ngrams_of(model) if len(ngram) == 2]
    losses = pruning_losses(Scratch(len(model.words), len(bigrams)), model.trie)[1].array()
    for (first, word), loss in zip(bigrams, losses, strict=True):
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
