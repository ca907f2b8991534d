"""Full softmax and neural language models on a device's tensors, against the same on NumPy."""

import numpy as np
import pytest
from programs import SMALL, interrupt_second_epoch, topic_text

import wordvane
from wordvane.lm.neural import training
from wordvane.training.gpu.device import DeviceCopies

pytestmark = pytest.mark.usefixtures("device")

TEXT = topic_text(60)


@pytest.fixture
def on_both(monkeypatch):
    """Calls a function for each device, and makes sure that only the second call used the GPU."""
    runs, run = [], DeviceCopies.run
    monkeypatch.setattr(DeviceCopies, "run", lambda *given: runs.append(1) or run(*given))

    def call(train):
        plain = train("cpu")
        assert not runs
        copied = train("cuda")
        assert runs
        losses = (np.array(each.history, float) for each in (plain, copied))
        np.testing.assert_allclose(*losses, rtol=1e-3)
        return plain, copied

    return call


@pytest.mark.parametrize(
    "options",
    [
        {"architecture": "skipgram", "num_skips": 2, "validation": TEXT[:5]},
        {"architecture": "cbow", "combine": "sum", "window": "sentence"},
        {"architecture": "positional", "dim": 7},
    ],
    ids=lambda options: options["architecture"],
)
def test_full_softmax_learns_the_same(on_both, options):
    options = SMALL | {"loss": "softmax", "epochs": 2, "learning_rate": 0.1} | options
    plain, copied = on_both(lambda device: wordvane.train(TEXT, **options, device=device))
    assert np.abs(plain.output_vectors).max() > 0.02
    np.testing.assert_allclose(copied.input_vectors, plain.input_vectors, atol=1e-4)
    np.testing.assert_allclose(copied.output_vectors, plain.output_vectors, atol=1e-4)


def test_full_softmax_leaves_frozen_rows(on_both):
    given = wordvane.Vectors(["a1", "b2"], np.float32(np.eye(2, 16)))
    options = SMALL | {"loss": "softmax", "epochs": 1, "init": given, "freeze": True}
    plain, copied = on_both(lambda device: wordvane.train(TEXT, **options, device=device))
    assert np.array_equal(copied.vectors["a1"], plain.vectors["a1"])
    np.testing.assert_allclose(copied.input_vectors, plain.input_vectors, atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "softmax", "validation": TEXT[:5]},
        {"loss": "sampled", "negatives": 8, "order": 3, "dropout": 0},
        {"hidden": 0},
        {"order": 1},
        {"history": "sum"},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_neural_language_model_learns_the_same(on_both, monkeypatch, options):
    monkeypatch.setattr(training, "FEWEST_STEPS", 1)
    options = {"method": "neural", "dim": 12, "epochs": 3, "threads": 1} | options
    plain, copied = on_both(lambda device: wordvane.train_lm(TEXT, **options, device=device))
    assert plain.history[-1].loss < plain.history[0].loss
    for name, matrix in plain.network.matrices.items():
        np.testing.assert_allclose(copied.network.matrices[name], matrix, atol=2e-4, err_msg=name)


def test_a_neural_checkpoint_holds_the_optimizers_state_from_the_device(tmp_path):
    options = {"method": "neural", "dim": 12, "epochs": 2, "device": "cuda"}
    saving = {"checkpoint": tmp_path / "run.wv", "checkpoint_every": 0}

    with pytest.raises(KeyboardInterrupt):
        wordvane.train_lm(TEXT, **options, **saving, callback=interrupt_second_epoch)
    resumed, whole = (
        wordvane.train_lm(TEXT, **options, **saving),
        wordvane.train_lm(TEXT, **options),
    )
    for name, matrix in whole.network.matrices.items():
        np.testing.assert_allclose(resumed.network.matrices[name], matrix, atol=1e-6)
