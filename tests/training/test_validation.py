"""Held-out loss, early stopping and the callback."""

import math

import numpy as np
import pytest
from programs import SMALL, topic_purity, topic_text

import wordvane

TEXT, HELD_OUT = topic_text(), topic_text(300, seed=1)
# Its pairs cross topics, so it gets less likely as the topics are learned.
CONTRARY = [[f"a{number}", f"b{number}"] for number in range(10)] * 20


def train(**options):
    return wordvane.train(TEXT, **SMALL | options)


@pytest.mark.parametrize("loss", ["negative", "hierarchical", "softmax"])
@pytest.mark.parametrize("architecture", ["skipgram", "positional"])
def test_validation_does_not_change_what_is_learned(architecture, loss):
    options = {"architecture": architecture, "loss": loss}
    watched, plain = train(validation=HELD_OUT, **options), train(**options)
    for name, matrix in plain.state.parameters.matrices.items():
        assert np.array_equal(watched.state.parameters.matrices[name], matrix)
    assert [epoch.validation_loss for epoch in plain.history] == [None] * 3
    assert watched.history[-1].validation_loss == pytest.approx(plain.history[-1].loss, rel=0.1)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("loss", ["hierarchical", "softmax"])
def test_held_out_loss_is_the_mean_negative_log_probability(loss, threads):
    pairs = [sentence[:2] for sentence in HELD_OUT]
    model = train(loss=loss, validation=iter(pairs), threads=threads)
    losses = [
        -math.log(model.context_probabilities(word)[model.vectors.row(other)])
        for pair in pairs
        for word, other in (pair, pair[::-1])
    ]
    assert model.history[-1].validation_loss == pytest.approx(np.mean(losses), rel=1e-4)


def test_early_stopping_keeps_the_best_epoch():
    seen = []
    model = train(
        loss="hierarchical",
        epochs=20,
        validation=CONTRARY,
        patience=2,
        callback=lambda model, epoch: seen.append(model),
    )
    best = int(np.argmin([epoch.validation_loss for epoch in model.history]))
    assert len(model.history) == best + 3 < 20
    assert np.array_equal(model.vectors.matrix, seen[best].vectors.matrix)
    assert np.array_equal(model.output_vectors, seen[best].output_vectors)
    assert not np.array_equal(model.vectors.matrix, seen[-1].vectors.matrix)


def test_a_callback_can_query_each_epochs_model():
    seen = []

    def callback(model, epoch):
        seen.append((epoch, topic_purity(model.vectors), model.predict_context("a0")[0].word[0]))

    model = train(callback=callback)
    assert [epoch for epoch, _, _ in seen] == model.history
    assert seen[-1][1:] == (topic_purity(model.vectors), "a")
    assert np.array_equal(model.vectors.matrix, train().vectors.matrix)


def test_a_callback_can_stop_the_run():
    model = train(epochs=9, callback=lambda model, epoch: "stop" if epoch.epoch == 2 else False)
    assert len(model.history) == 2


def test_an_exception_in_a_callback_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        train(threads=2, callback=lambda model, epoch: 1 / 0)
