import gzip
import logging
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_ngrams import (
    ArpaReference,
    CountReference,
    every_history,
    sentences_of_letters,
    spare_bytes,
    stored,
    tiny_limits,
    total_after,
)

from wordvane import WordvaneError, train_lm
from wordvane.lm.counting import adjusted_counts, interpolation
from wordvane.storage import scratch

methods = st.sampled_from(["kneser-ney", "mle"])
prunings = st.sampled_from([(0,), (0, 1), (0, 0, 1), (0, 1, 2)])


def assert_matches(model, reference, sentences):
    for words in sentences:
        found = [10**token.log10_probability for token in model.per_token(words)]
        assert found == pytest.approx(reference.probabilities(words), rel=1e-4, abs=1e-12)


@given(sentences_of_letters, sentences_of_letters, st.integers(1, 10), methods, prunings)
def test_probabilities_are_the_textbooks(sentences, others, order, method, prune):
    model = train_lm(sentences, order=order, method=method, prune=prune[:order])
    assert_matches(model, CountReference(sentences, order, method, prune), sentences + others)


@given(sentences_of_letters, st.integers(1, 10), methods, prunings, tiny_limits, st.integers(1, 3))
def test_any_limit_gives_the_textbooks_model_and_the_same_bytes(
    sentences, order, method, prune, limit, threads
):
    options = {"order": order, "method": method, "prune": prune[:order]}
    with spare_bytes(limit):
        model = train_lm(sentences, **options, threads=threads)
    assert_matches(model, CountReference(sentences, order, method, prune), sentences)
    assert stored(model) == stored(train_lm(sentences, **options))


@pytest.mark.parametrize("prune", [(), (0, 1, 1, 3)])
@pytest.mark.parametrize("name", ["model.wv", "model.arpa"])
def test_a_model_larger_than_the_limit_is_the_same_file(texts, tmp_path, prune, name):
    train_lm(texts, prune=prune).save(tmp_path / name)
    expected = (tmp_path / name).read_bytes()
    with spare_bytes(300_000 if prune else 100_000):
        train_lm(texts, prune=prune).save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == expected


def test_counts_of_64_bits_give_the_same_model(model, texts, monkeypatch):
    assert adjusted_counts.count_type(2**31) == np.int64
    for module in adjusted_counts, interpolation:
        monkeypatch.setattr(module, "count_type", lambda tokens: np.int64)
    assert stored(train_lm(texts, order=4)) == stored(model)


def test_the_progress_bar_shows_the_stage_and_the_time_left(texts, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    train_lm(texts, order=2, progress=True)
    assert re.search(r"100%.*\d:\d\d.* left  smoothing 2-grams", capsys.readouterr().err)
    train_lm(texts, order=2)
    assert not capsys.readouterr().err


def test_estimated_discounts_are_the_textbooks(model, texts, held_out):
    assert len(model.describe()["fallback_orders"]) <= 1
    reference = CountReference([text.split() for text in texts], 4)
    assert_matches(model, reference, [text.split() for text in held_out[:40]])


@given(sentences_of_letters, st.integers(1, 5), methods, prunings)
def test_every_historys_distribution_sums_to_one(sentences, order, method, prune):
    model = train_lm(sentences, order=order, method=method, prune=prune[:order])
    for history in [*every_history(model), (["never", "seen"], True)]:
        assert total_after(model, *history) == pytest.approx(1, abs=1e-5)


def test_we_estimate_what_lmplz_does(shared_data, tmp_path):
    train_lm(shared_data / "arpa/lmplz_order4.train.txt", order=4).save(tmp_path / "ours.arpa")
    ours = ArpaReference((tmp_path / "ours.arpa").read_text("utf-8")).entries
    packed = (shared_data / "arpa/lmplz_order4.arpa.gz").read_bytes()
    theirs = ArpaReference(gzip.decompress(packed).decode()).entries
    assert ours.keys() == theirs.keys()
    assert (
        max(abs(a - b) for key in ours for a, b in zip(ours[key], theirs[key], strict=True)) < 1e-4
    )


def test_penn_treebank_perplexity_is_the_published_one(shared_data):
    model = train_lm(shared_data / "corpora/ptb.train.txt.xz", order=5)
    result = model.perplexity(shared_data / "corpora/ptb.test.txt.xz")
    assert result.perplexity == pytest.approx(141.2, abs=0.3)
    assert (result.sentences, result.tokens) == (3761, 82430)


def test_a_model_of_segmented_chinese_ranks_raw_sentences(shared_data):
    model = train_lm(shared_data / "corpora/zh_peoples_daily.txt.xz", order=3)
    good, bad = "我们必须坚持这个原则", "原则坚持我们这个必须"
    assert [score.sentence for score in model.rank([bad, good])] == [good, bad]
    assert model.score(good).unknown_words == 0


def test_tiny_text_gets_fallback_discounts_and_says_so(caplog):
    with caplog.at_level(logging.INFO):
        model = train_lm(["a b", "a c"], order=3)
    assert model.describe()["fallback_orders"] == [1, 2, 3]
    assert "order 1, 2, 3; using 0.5, 1.0, 1.5" in caplog.text
    assert total_after(model, "a") == pytest.approx(1)


def test_characters_train_to_order_ten(texts):
    model = train_lm(texts, tokenizer="characters", order=10)
    assert 1 in model.describe()["fallback_orders"]
    assert len(model.words) == 3 + len("w0123456789")
    assert max(token.matched_order for token in model.per_token(max(texts, key=len))) == 10
    assert total_after(model, "w1 w2") == pytest.approx(1)


@pytest.mark.parametrize(
    "marked",
    [
        ["<s> a b </s>", "<s> b <unk> a </s>"],
        ["<s> a b </s> <s> b <unk> a </s>"],
        ["a b </s>", "<s> <s> b <UNK> a </s> </s>"],
        ["a b <s> b <unk> a"],
    ],
)
@pytest.mark.parametrize("tokenizer", ["auto", "words", "characters"])
def test_literal_markers_are_not_doubled(marked, tokenizer):
    model = train_lm(marked, order=3, tokenizer=tokenizer)
    clean = train_lm(["a b", "b <unk> a"], order=3)
    assert list(model.words) == ["<unk>", "<s>", "</s>", "a", "b"]
    assert stored(model) == stored(clean)
    assert model.score("<s> a b </s>").log10_probability == clean.score("a b").log10_probability


def test_an_unknown_word_is_finite_and_counted():
    model = train_lm(["a b"])
    score, result = model.score("a z"), model.perplexity(["a z"])
    assert math.isfinite(score.log10_probability)
    assert score.unknown_words == result.unknown_words == 1
    assert result.perplexity_without_unknown < result.perplexity < math.inf


def test_maximum_likelihood_is_exactly_zero_for_the_unseen():
    model = train_lm(["a b", "a b", "a c", "b"], method="mle", order=2)
    assert 10 ** model.score("a b").log10_probability == pytest.approx(3 / 4 * 2 / 3)
    assert model.score("a z").log10_probability == model.score("c").log10_probability == -math.inf
    assert model.perplexity(["a z"]).perplexity == math.inf


@pytest.mark.parametrize("limit", [{"min_count": 2}, {"max_vocabulary": 2}])
def test_words_outside_a_limited_vocabulary_train_the_unknown_word(limit):
    model = train_lm(["<unk> <unk> <unk> a x b", "a y b", "a b"], order=3, **limit)
    spelt_out = train_lm(["<unk> <unk> <unk> a <unk> b", "a <unk> b", "a b"], order=3)
    assert list(model.words) == list(spelt_out.words)
    assert model.score("a x b") == spelt_out.score("a x b")


def test_pruning_by_count_drops_the_rare_ngrams(texts):
    raw = CountReference([text.split() for text in texts], 4).raw
    frequent = [sum(len(key) == n and count > 1 for key, count in raw.items()) for n in (3, 4)]
    assert train_lm(texts, order=4, prune=[0, 0, 1]).describe()["ngrams"][2:] == frequent


def test_item_ids_stay_integers():
    model = train_lm(iter([[5, 7, 9], [5, 7, 2]]), order=2)
    assert model.predict_next([5], 1)[0].word == 7
    assert model.score([[5, 7], ["5", "7"]]).unknown_words.tolist() == [0, 2]


def test_an_arpa_file_is_not_training_text(model, tmp_path):
    model.save(tmp_path / "model.arpa")
    with pytest.raises(WordvaneError, match=r"lm mix.*lm prune"):
        train_lm(tmp_path / "model.arpa")


def test_little_free_memory_refuses_nothing(model, texts, monkeypatch):
    monkeypatch.setattr(scratch, "usable_memory", lambda: 100_000)
    assert stored(train_lm(texts, order=4)) == stored(model)


def test_a_limit_that_is_too_low_is_refused_with_one_that_works(texts):
    with pytest.raises(WordvaneError, match=r"memory is 50 MB.* at least \d+M") as refusal:
        train_lm(texts, memory="50M")
    assert train_lm(texts, memory=re.search(r"least (\d+M)", str(refusal.value))[1]).order == 5


def test_a_job_that_the_disk_cannot_hold_is_refused_with_an_estimate(texts, monkeypatch):
    monkeypatch.setattr(scratch.Scratch, "free_disk_bytes", 100_000)
    with spare_bytes(100_000), pytest.raises(WordvaneError, match=r"about \d MB of temporary"):
        train_lm(texts)


def test_repetitive_text_is_not_refused_for_what_varied_text_would_need(monkeypatch):
    monkeypatch.setattr(scratch.Scratch, "free_disk_bytes", 2_000_000)
    with spare_bytes(1_000_000):
        assert train_lm(["a b c d e f g h"] * 10_000, order=4).order == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "at least 1"),
        ({"order": 1000}, "at most 32"),
        ({"method": "laplace"}, "kneser-ney"),
        ({"prune": 1}, "a count for each order"),
        ({"prune": [1]}, "min_count"),
        ({"prune": [0, 2, 1]}, "cannot fall"),
        ({"prune": [0, 0, 1], "order": 2}, "3 counts"),
        ({"memory": "lots"}, "such as 500M"),
        ({"temporary_folder": "no such folder"}, "a folder that exists"),
        ({"bits": 32}, "at most 16"),
        ({"bits": 8, "method": "neural"}, "bits is for count models"),
        ({"oder": 3}, "did you mean order"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(WordvaneError, match=message):
        train_lm(["a b"], **options)


@pytest.mark.parametrize("empty", [[], [""], ["<s> </s>"]])
def test_text_without_words_is_refused(empty):
    with pytest.raises(WordvaneError, match=r"empty|no words"):
        train_lm(empty)
