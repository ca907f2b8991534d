"""What a run reports, and how it ends when something is wrong."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from programs import SMALL, topic_purity, topic_text

import wordvane
from wordvane import machine
from wordvane.training.loop import Loop
from wordvane.training.schedule import Schedule

TEXT = topic_text()


def train(text=TEXT, **options):
    return wordvane.train(text, **SMALL | options)


class SteadyStepper:
    """Each step measures a million predictions at a loss of 2.5."""

    steps, step_multiple = 1000, 1

    def __init__(self):
        self.rates = []

    def run(self, epoch, steps, rates):
        self.rates += rates.tolist()
        return np.tile([2.5e6, 1e6], (len(steps), 1))


def test_the_rate_falls_linearly_and_a_long_runs_loss_is_still_a_mean():
    stepper = SteadyStepper()
    history = Loop({}, Schedule(3, 0.5, 0.2), 1, 10).run(stepper)
    assert history == [(1, 2.5, None), (2, 2.5, None), (3, 2.5, None)]
    assert stepper.rates == pytest.approx(np.linspace(0.5, 0.2, 3000, endpoint=False))


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("loss", ["negative", "hierarchical", "softmax"])
@pytest.mark.parametrize("architecture", ["skipgram", "cbow", "positional"])
def test_every_architecture_learns_topics_with_every_loss(architecture, loss, threads):
    model = train(architecture=architecture, loss=loss, threads=threads, epochs=6)
    assert topic_purity(model.vectors) > 0.95
    assert model.history[-1].loss < model.history[0].loss


@pytest.mark.parametrize("options", [{}, {"architecture": "cbow", "combine": "sum"}], ids=str)
def test_softmax_batches_do_not_overshoot_on_a_very_common_word(options):
    text = np.minimum(np.random.default_rng(0).zipf(1.2, (2000, 20)), 300)
    shares = np.bincount(text.ravel())[1:] / text.size
    entropy = -shares[shares > 0] @ np.log(shares[shares > 0])
    model = train(text, loss="softmax", **options)
    assert model.history[-1].loss < 1.2 * entropy


def test_two_losses_learn_together():
    model = train(loss="hierarchical+negative")
    assert topic_purity(model.vectors) > 0.95
    assert all(model.state.parameters.outputs[name].any() for name in ("hierarchical", "negative"))


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_the_loss_is_the_mean_for_one_prediction_on_any_number_of_threads(threads):
    """At best, a topic's ten words are equally likely."""
    model = train(topic_text(20_000), loss="hierarchical", threads=threads)
    assert model.history[-1].loss == pytest.approx(math.log(10), rel=0.02)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("loss", ["negative", "hierarchical", "softmax"])
@pytest.mark.parametrize("rate", [50, 1e30])
def test_divergence_is_an_error_that_names_the_learning_rate(rate, loss, threads):
    with pytest.raises(wordvane.WordvaneError, match=r"diverged.*learning_rate"):
        train(["a b c"] * 1000, learning_rate=rate, loss=loss, threads=threads)


def test_minus_one_thread_is_every_core_and_zero_is_an_error():
    model = train(threads=-1)
    assert model.settings.threads == machine.usable_cores()
    assert topic_purity(model.vectors) > 0.95
    with pytest.raises(wordvane.WordvaneError, match="threads is 0"):
        train(threads=0)


def test_sixty_items_train_properly_by_default():
    model = wordvane.train(topic_text(2000, "abcdef"))
    assert model.report.kept_share > 0.9
    assert topic_purity(model.vectors, "abcdef") > 0.95


def test_fifty_sentences_train_sensibly_by_default():
    model = wordvane.train(topic_text(50))
    assert len(model.vectors) == 40
    assert topic_purity(model.vectors) > 0.9


def test_the_kept_share_is_reported():
    report = train(topic_text(2000, "abcdef"), subsample=1e-3).report
    assert report.kept_share == pytest.approx(0.305, abs=0.01)
    assert "subsampling keeps 30" in str(report)


def test_given_settings_stand_and_chosen_ones_are_named(caplog):
    given = {name: value for name, value in SMALL.items() if name != "epochs"}
    with caplog.at_level("INFO", "wordvane"):
        model = wordvane.train(TEXT, **given)
    assert given.items() <= model.settings.as_options().items()
    assert "epochs" in model.describe()["chosen"]
    assert given.keys().isdisjoint(model.describe()["chosen"])
    assert f"epochs {model.settings.epochs}" in caplog.text


@pytest.mark.parametrize(
    "options",
    [{"num_skips": 2}, {"window": "sentence"}, {"loss": "hierarchical"}, {"combine": "sum"}],
    ids=str,
)
def test_the_other_defaults_make_room_for_a_given_setting(options):
    negatives = (SMALL | options).get("negatives")
    model = wordvane.train(TEXT, dim=SMALL["dim"], negatives=negatives, threads=1, **options)
    assert topic_purity(model.vectors) > 0.9


def test_an_exception_in_the_users_iterator_reaches_the_caller():
    def sentences():
        yield from TEXT * 20
        raise ConnectionError("the database went away")

    with pytest.raises(ConnectionError, match="went away"):
        train(sentences(), threads=2)


@pytest.mark.parametrize("deterministic", [False, True])
def test_an_exception_in_a_worker_reaches_the_caller(monkeypatch, deterministic):
    def fail():
        raise ZeroDivisionError("in a worker")

    corpus, submit = wordvane.prepare(TEXT), ThreadPoolExecutor.submit
    monkeypatch.setattr(ThreadPoolExecutor, "submit", lambda pool, *_, **__: submit(pool, fail))
    running = threading.active_count()
    with pytest.raises(ZeroDivisionError, match="in a worker"):
        train(corpus, threads=3, deterministic=deterministic)
    assert threading.active_count() <= running


def test_a_job_that_cannot_fit_is_refused_with_the_figure(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**9)
    text = np.arange(40_000).reshape(-1, 2)
    with pytest.raises(wordvane.WordvaneError, match=r"about 2\.\d GB.*1\.0 GB.*lower dim"):
        train(text, dim=8000)


def test_the_estimate_counts_each_threads_position_weights(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**9)
    with pytest.raises(wordvane.WordvaneError, match=r"about 1\.\d GB"):
        train(architecture="positional", window=100_000, threads=100)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (["a a a"], {}, "one word"),
        (["a", "b"] * 9, {}, "18 of the corpus.s 18 sentences have one token"),
        (["a x", "a y", "b z"] * 2 + ["b w"], {"min_count": 3}, "no sentence of the corpus has"),
        (["a b"], {"subsample": 1e-12}, "subsample is 1e-12"),
        (TEXT, {"patience": 2}, "give validation too"),
        (TEXT, {"validation": ["x y z"]}, "no sentence of the validation text"),
        (TEXT, {"freeze": True}, "there is no init"),
        (TEXT, {"init": np.zeros((2, 2))}, "init is a ndarray"),
        (TEXT, {"validaton": TEXT}, "did you mean validation"),
        (TEXT, {"callback": 3}, "callback is 3"),
        (TEXT, {"checkpoint": "run.wv.gz"}, "not compressed"),
    ],
)
def test_a_run_that_would_teach_nothing_is_an_error(text, options, message):
    with pytest.raises(wordvane.WordvaneError, match=message):
        train(text, **options)


def test_the_progress_bar_shows_speed_loss_and_time_left(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    train(progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert all(part in err for part in ("left", "words/s", "loss"))
    train()
    assert capsys.readouterr() == ("", "")
