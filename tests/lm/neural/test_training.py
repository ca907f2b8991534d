import json
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import wordvane
from wordvane import WordvaneError, mix, train_lm
from wordvane.lm.neural import training
from wordvane.storage.container import load_record, save_record

QUICK = {"method": "neural", "dim": 16, "epochs": 3}


@pytest.fixture(scope="module")
def neural(texts):
    return train_lm(texts, method="neural", threads=1)


def same_weights(first, second):
    arrays = second.network.arrays()
    return all(np.array_equal(arrays[name], each) for name, each in first.network.arrays().items())


@pytest.mark.parametrize("history", ["positional", "sum"])
@pytest.mark.parametrize("loss", ["sampled", "softmax", "negative", "hierarchical"])
def test_every_form_and_loss_learns_and_is_saved(loss, history, tmp_path):
    texts = ["the cat sat down", "a dog ran off", "小明 打翻 了 牛奶"] * 100
    train_lm(texts, method="neural", loss=loss, history=history).save(tmp_path / "model.wv")
    model = wordvane.load(tmp_path / "model.wv", verify=True)
    assert model.perplexity(texts).perplexity < 1.5  # only the first word is in doubt: 1.25
    assert model.generate("a", temperature=0) == "a dog ran off"
    assert [epoch.epoch for epoch in model.history] == [*range(1, model.settings.epochs + 1)]


def test_only_the_default_form_tells_the_order_of_a_history():
    texts = ["a b then x", "b a then y"] * 150
    for history, least, most in ("positional", 0.9, 1), ("sum", 0.3, 0.7):
        model = train_lm(texts, method="neural", history=history, order=4)
        assert least < dict(model.predict_next("a b then"))["x"] < most


def test_it_beats_word_frequencies_and_improves_a_mix(neural, model, texts, held_out):
    def perplexity(each):
        return each.perplexity(held_out).perplexity_without_unknown

    assert perplexity(neural) < 0.9 * perplexity(train_lm(texts, order=1))
    assert perplexity(mix([neural, model], validation=held_out)) < perplexity(model)


def test_gibberish_scores_below_real_text(neural, held_out):
    gibberish = neural.score("qzx vvk")
    assert gibberish.unknown_words == 2
    real = neural.score(held_out).log10_probabilities_per_token
    assert -np.inf < gibberish.log10_probability_per_token < np.quantile(real, 0.02)


def test_a_fragment_starts_from_about_the_frequencies():
    model = train_lm(["a b b b b b b"] * 500, method="neural")
    assert dict(model.predict_next(""))["a"] > 0.9
    assert dict(model.predict_next("", bos=False))["b"] > 0.5


def test_the_matched_order_is_what_the_network_saw(texts):
    model = train_lm(texts[:50], order=3, **QUICK)
    for bos, expected in (True, [2, 3, 3, 3]), (False, [1, 2, 3, 3]):
        assert [each.matched_order for each in model.per_token("w1 w2 w3", bos=bos)] == expected


@pytest.mark.parametrize("texts", [["a"], ["a b", "a c"], [[7, 7, 8]], ["x " * 3000]], ids=len)
@pytest.mark.parametrize("loss", [None, "sampled", "negative", "hierarchical"])
def test_odd_little_corpora_train(texts, loss):
    model = train_lm(texts, method="neural", loss=loss, epochs=4)
    assert sum(dict(model.predict_next(texts[0], None)).values()) == pytest.approx(1)
    assert -np.inf < model.score("a z").log10_probability < 0


def test_input_rows_are_word_vectors(tmp_path):
    kinds = ["the {} purred", "a {} drove by"], [["cat", "dog"], ["car", "bus"]]
    texts = [form.format(word) for form, words in zip(*kinds, strict=True) for word in words]
    model = train_lm(texts * 100, method="neural")
    model.save(tmp_path / "model.wv")
    for vectors in model.vectors, wordvane.load_vectors(tmp_path / "model.wv"):
        assert vectors.nearest("cat", 1)[0].word == "dog"
        assert vectors.nearest("bus", 1)[0].word == "car"
    record = load_record(tmp_path / "model.wv")
    assert record.arrays["input"] is record.parts["vectors"].arrays["matrix"]


def test_validation_keeps_the_best_epoch(texts, held_out):
    options = {"epochs": 60, "dropout": 0, "dim": 64, "patience": 2, "validation": held_out}
    model = train_lm(texts[:100], method="neural", **options)
    losses = [epoch.validation_loss for epoch in model.history]
    assert len(losses) == np.argmin(losses) + 3 < 60
    found = model.perplexity(held_out).perplexity_without_unknown
    assert np.log(found) == pytest.approx(min(losses), abs=1e-4)


def test_a_seed_repeats_a_model(texts):
    options = QUICK | {"threads": 3, "deterministic": True}
    first, second, other = (train_lm(texts, seed=seed, **options) for seed in (5, 5, 6))
    assert same_weights(first, second)
    assert not same_weights(first, other)


def test_textbook_batches_are_taken_in_turn_on_many_threads(texts):
    """Two at once make the Penn Treebank diverge at the default rate."""
    options = {"method": "neural", "history": "sum", "epochs": 1, "batch_size": 32}
    one, many = (train_lm(texts, **options, threads=count) for count in (1, 4))
    np.testing.assert_allclose(many.network.outputs, one.network.outputs, atol=1e-5)


def test_many_threads_learn_as_well_as_one(neural, texts, held_out):
    shared = train_lm(texts, method="neural", threads=16)
    alone, together = (each.perplexity(held_out).perplexity for each in (neural, shared))
    assert together == pytest.approx(alone, rel=0.04)


@pytest.mark.parametrize("loss", ["sampled", "negative"])
def test_a_resumed_run_ends_as_an_unbroken_one(texts, loss, tmp_path):
    def crash(model, epoch):
        assert model.score("w1").tokens == 2
        if epoch.epoch == 2:
            raise OSError("power cut")

    options = QUICK | {"loss": loss, "threads": 1}
    saving = {"checkpoint": tmp_path / "run.wv", "checkpoint_every": 0}
    with pytest.raises(OSError, match="power cut"):
        train_lm(texts, callback=crash, **options, **saving)
    with pytest.raises(WordvaneError, match="another run"):
        train_lm(texts[1:], **options, **saving)
    resumed = []
    model = train_lm(
        texts, callback=lambda _, epoch: resumed.append(epoch.epoch), **options, **saving
    )
    assert resumed == [2, 3]
    assert same_weights(model, train_lm(texts, **options))


def test_scoring_gives_blas_its_threads_back(neural, texts):
    with threadpool_limits(2, "blas"):
        neural.score(texts * 3, threads=3)
        with ThreadPoolExecutor(4) as pool:
            assert len([*pool.map(neural.score, texts[:200])]) == 200
        assert {
            each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"
        } == {2}


def test_a_huge_vocabulary_is_limited_aloud(texts, monkeypatch, caplog):
    monkeypatch.setattr(training, "MOST_WORDS", 20)
    with caplog.at_level(logging.INFO, "wordvane"):
        assert len(train_lm(texts[:200], **QUICK).words) == 23
    assert "20 commonest" in caplog.text
    assert len(train_lm(texts[:200], min_count=1, **QUICK).words) > 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history": "sum", "hidden": 8}, "has no hidden"),
        ({"loss": "softmax", "negatives": 5}, "no noise words"),
        ({"prune": [0, 1]}, "neural model has none"),
        ({"history": "sum", "order": 1}, "give order 2"),
        ({"patience": 2}, "give validation"),
        ({"validation": ["qzx vvk"]}, "no word of the corpus"),
        ({"validation": [" "]}, "no word of the corpus"),
        ({"learning_rate": 50}, "lower learning_rate"),
        ({"learning_rate": 50, "history": "sum"}, "lower learning_rate"),
        ({"method": "kneser-ney", "dim": 8}, "dim is for method neural"),
        ({"method": "mle", "validation": ["w1"]}, "validation is for method neural"),
    ],
)
def test_bad_options_are_named(texts, options, message):
    with pytest.raises(WordvaneError, match=message):
        train_lm(texts[:300], **{"method": "neural"} | options)


def test_a_checkpoint_that_cannot_be_written_is_refused_before_reading(tmp_path):
    with pytest.raises(WordvaneError, match="not compressed"):
        train_lm(tmp_path / "missing.txt", method="neural", checkpoint=tmp_path / "run.wv.gz")


def test_the_textbook_rate_makes_room_for_a_given_batch_size():
    texts = ["the cat sat down", "a dog ran off"] * 100
    model = train_lm(texts, method="neural", history="sum", batch_size=512)
    assert model.perplexity(texts).perplexity < 1.3  # only the first word is in doubt: 1.15
    assert train_lm(texts, history="sum", **QUICK).settings.learning_rate == 0.05


def test_damage_is_not_passed_on_by_mixing_or_pruning(command, neural, model, tmp_path):
    whole, damaged = tmp_path / "whole.wv", tmp_path / "damaged.wv"
    model.save(whole)
    for source, arguments in (neural, ("mix", damaged, whole)), (model, ("prune", damaged)):
        source.save(damaged)
        content = bytearray(damaged.read_bytes())
        content[len(content) // 2] ^= 1
        damaged.unlink()
        damaged.write_bytes(content)
        assert "fails its checksum" in command("lm", *arguments, "-o", tmp_path / "new.wv").err


def test_a_model_that_cannot_fit_is_refused(texts, monkeypatch):
    monkeypatch.setattr("wordvane.machine.usable_memory", lambda: 10**9)
    with pytest.raises(WordvaneError, match="GB of memory"):
        train_lm(texts, method="neural", dim=8192)


@pytest.mark.parametrize("name", ["input", "expand", "output", "counts", "tree"])
def test_a_file_with_a_wrong_array_is_damaged(texts, name, tmp_path):
    record = train_lm(texts[:20], loss="hierarchical", **QUICK).to_record()
    record.arrays[name] = record.arrays[name][:-1]
    save_record(tmp_path / "model.wv", record)
    with pytest.raises(WordvaneError, match="damaged"):
        wordvane.load(tmp_path / "model.wv")


def test_the_command_line_trains_and_mixes(command, texts, held_out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in ("text.txt", texts[:200]), ("held.txt", held_out):
        (tmp_path / name).write_text("\n".join(lines))
    train = "lm", "train", "text.txt", "--method", "neural", "--validation", "held.txt"
    refused = command(*train, "-o", "model.arpa")
    assert refused.status
    assert "ARPA cannot hold" in refused.err
    outcome = command(*train, "--epochs", 2, "--dim", 8, "-o", "model.wv", "--json")
    assert "Epoch 2 of 2" in outcome.err
    described = json.loads(outcome.out)
    assert (described["order"], described["settings"]["dim"]) == (10, 8)
    assert [epoch["epoch"] for epoch in described["history"]] == [1, 2]
    assert command("lm", "train", "text.txt", "-o", "count.wv").status == 0
    assert command("lm", "mix", "model.wv", "count.wv", "-o", "mix.wv").status == 0
    for again in (
        ("mix", "mix.wv", "count.wv", "-o", "mix.wv"),
        ("prune", "count.wv", "-o", "count.wv"),
    ):
        assert command("lm", *again).status  # the output would replace an input
    assert command("lm", "next", "mix.wv", "w1", "-k", 3).out.count("\n") == 3
    assert command("nearest", "model.wv", "w1", "-k", 3).out.count("\n") == 3
