"""Whole runs of the sparse losses on the device, kept tiny for the interpreter's sake."""

import numpy as np
import pytest
from programs import SMALL, flags, interrupt_second_epoch, write_text

import wordvane
from wordvane.training.gpu import device, plan

pytestmark = pytest.mark.usefixtures("kernels")

TEXT = [list("abab"), list("cdcd")] * 6
OPTIONS = SMALL | {"window": 1, "epochs": 2, "learning_rate": 0.3, "device": "cuda"}


@pytest.fixture(autouse=True)
def whole_tiles(monkeypatch):
    """One program with full tiles and two chunks, where a text this short would get far less."""
    monkeypatch.setattr(plan, "FEWEST_ROUNDS", 1)
    monkeypatch.setattr(plan, "LONGEST_CHUNK", 32)
    monkeypatch.setattr(plan, "FEWEST_CHUNKS", 1)
    monkeypatch.setattr(plan, "MOST_PROGRAMS", 1)
    monkeypatch.setattr(plan, "STABLE_STEP", 100)
    monkeypatch.setattr(plan, "TILE_GAIN", 100)


@pytest.mark.parametrize(
    ("architecture", "loss"), [("skipgram", "negative"), ("cbow", "hierarchical")]
)
def test_the_command_writes_a_model_that_has_learned(command, tmp_path, architecture, loss):
    options = OPTIONS | {"architecture": architecture, "loss": loss, "epochs": 3}
    text = write_text(tmp_path / "text.txt", TEXT)
    assert command("train", text, "-o", tmp_path / "model.wv", *flags(options)).status == 0
    model = wordvane.load(tmp_path / "model.wv")
    assert model.history[-1].loss < 0.6 * model.history[0].loss
    assert [model.predict_context(word)[0].word for word in "abcd"] == list("badc")


def test_a_resumed_run_ends_as_an_unbroken_one_does(tmp_path):
    saving = {"checkpoint": tmp_path / "run.wv", "checkpoint_every": 0}

    with pytest.raises(KeyboardInterrupt):
        wordvane.train(TEXT, **OPTIONS, **saving, callback=interrupt_second_epoch)
    with pytest.raises(wordvane.WordvaneError, match="device changed"):
        wordvane.train(TEXT, **OPTIONS | {"device": "cpu"}, **saving)
    resumed, whole = wordvane.train(TEXT, **OPTIONS, **saving), wordvane.train(TEXT, **OPTIONS)
    np.testing.assert_allclose(resumed.input_vectors, whole.input_vectors, atol=1e-3)


def test_validation_and_callbacks_see_each_epochs_matrices():
    seen = []
    model = wordvane.train(
        TEXT, **OPTIONS, validation=[list("ab")], callback=lambda model, _: seen.append(model)
    )
    assert model.history[1].validation_loss < model.history[0].validation_loss < 6 * np.log(2)
    assert np.abs(seen[0].output_vectors).max() > 0
    assert not np.array_equal(seen[0].output_vectors, model.output_vectors)
    assert np.array_equal(seen[1].output_vectors, model.output_vectors)


def test_an_update_runs_on_the_device_with_a_grown_tree(monkeypatch):
    model = wordvane.train(TEXT, **OPTIONS | {"device": "cpu", "loss": "hierarchical"})
    collected, collect = [], device.DeviceCopies.collect
    monkeypatch.setattr(
        device.DeviceCopies, "collect", lambda each: collected.append(collect(each))
    )
    model.update([list("efef")] * 8, device="cuda", epochs=2)
    assert model.predict_context("e")[0].word == "f"
    assert len(collected) == 1  # at the end, and not after each span or epoch


def test_running_out_of_device_memory_is_one_line(monkeypatch):
    import torch

    def fail(array):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(device, "upload", fail)
    with pytest.raises(wordvane.WordvaneError, match="the GPU ran out of memory"):
        wordvane.train(TEXT, **OPTIONS)
