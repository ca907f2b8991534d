import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from programs import SMALL, flags, start_python, topic_text, write_text

import wordvane
from wordvane.storage.container import load_record

TEXT = topic_text()
needs_signals = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


class PowerCut(Exception):
    pass


def train(text=TEXT, **options):
    return wordvane.train(text, **SMALL | options)


def cut_after(epochs):
    def callback(model, epoch):
        if epoch.epoch == epochs:
            raise PowerCut

    return callback


def same_bytes(first, second, folder):
    first.save(folder / "first.wv")
    second.save(folder / "second.wv")
    return (folder / "first.wv").read_bytes() == (folder / "second.wv").read_bytes()


@pytest.fixture
def checkpoint(tmp_path):
    """That of a run which was cut short in its second epoch."""
    with pytest.raises(PowerCut):
        train(checkpoint=tmp_path / "run.wv", checkpoint_every=0, callback=cut_after(2))
    return tmp_path / "run.wv"


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """A command that trains for about a second, and the file that it writes if left alone."""
    folder = tmp_path_factory.mktemp("long")
    corpus = write_text(
        folder / "corpus.txt", np.random.default_rng(0).zipf(1.3, (10_000, 20)).astype(str)
    )
    options = SMALL | {"epochs": 40, "threads": 2, "deterministic": True}
    wordvane.train(corpus, **options).save(folder / "whole.wv")
    return ["train", corpus, *flags(options)], (folder / "whole.wv").read_bytes()


@contextlib.contextmanager
def running(*arguments):
    """The command line in a process that hears Ctrl-C, even if this one was told to ignore it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with start_python("-m", "wordvane", *arguments) as process:
        signal.signal(signal.SIGINT, previous)
        try:
            yield process
        except BaseException:
            process.kill()
            raise


def wait_for_note(process, start):
    assert any(line.startswith(start) for line in process.stderr)


@needs_signals
@pytest.mark.parametrize(
    ("name", "seconds", "status"), [("SIGINT", 300, 130), ("SIGTERM", 300, -15), ("SIGKILL", 0, -9)]
)
def test_a_killed_run_resumes_to_the_same_bytes(long_run, command, tmp_path, name, seconds, status):
    output, checkpoint = tmp_path / "model.wv", tmp_path / "run.wv"
    arguments = [*long_run[0], "-o", output, "--checkpoint", checkpoint]
    with running(*arguments, f"--checkpoint-every={seconds}") as process:
        wait_for_note(process, "Epoch 4 ")
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    assert not output.exists()
    assert 0 < len(load_record(checkpoint).values["position"]["history"]) < 40
    resumed = command(*arguments)
    assert "Resuming from" in resumed.err
    assert "Epoch 2 " not in resumed.err
    assert output.read_bytes() == long_run[1]
    assert set(tmp_path.iterdir()) == {output, checkpoint}


@needs_signals
@pytest.mark.parametrize("loss", ["negative", "softmax"])
def test_ctrl_c_stops_within_a_second_and_leaves_the_output_alone(long_run, tmp_path, loss):
    """The second is of processor time, which a busy machine does not stretch."""
    output = tmp_path / "model.wv"
    output.write_bytes(b"earlier")
    options = SMALL | {"epochs": 100_000, "loss": loss, "threads": 2}
    wordvane.train(TEXT, **options | {"epochs": 1})
    with running(*long_run[0][:2], "-o", output, "--overwrite", *flags(options)) as process:
        wait_for_note(process, "Chosen")
        child = psutil.Process(process.pid)
        began = child.cpu_times().user
        while child.cpu_times().user < began + 1:
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        signalled = child.cpu_times().user
        wait_for_note(process, "wordvane: interrupted")
        assert child.cpu_times().user - signalled < options["threads"]
    assert process.returncode == 130
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "hierarchical", "architecture": "positional", "threads": 3, "deterministic": True},
        {"loss": "softmax"},
        {"loss": "hierarchical", "validation": [["a1", "b1"]] * 9, "patience": 4},
    ],
    ids=["rounds", "softmax", "early-stopping"],
)
def test_resuming_in_mid_epoch_gives_the_uninterrupted_model(options, tmp_path):
    options = options | {"epochs": 8}
    saving = {"checkpoint": tmp_path / "run.wv", "checkpoint_every": 0}
    with pytest.raises(PowerCut):
        train(**options, **saving, callback=cut_after(3))
    assert same_bytes(train(**options, **saving), train(**options), tmp_path)


def test_an_update_resumes_too(tmp_path):
    train().save(tmp_path / "old.wv")
    interrupted, whole = (wordvane.load(tmp_path / "old.wv") for _ in range(2))
    more, saving = topic_text(500, "de"), {"checkpoint": tmp_path / "run.wv", "checkpoint_every": 0}
    with pytest.raises(PowerCut):
        interrupted.update(more, threads=1, **saving, callback=cut_after(5))
    interrupted.update(more, threads=1, **saving)
    whole.update(more, threads=1)
    assert same_bytes(interrupted, whole, tmp_path)


def test_a_finished_run_is_not_trained_again(checkpoint, tmp_path):
    finished = train(checkpoint=checkpoint)
    assert same_bytes(train(checkpoint=checkpoint, callback=cut_after(3)), finished, tmp_path)


def test_a_run_that_is_not_deterministic_resumes_on_more_threads(checkpoint):
    assert len(train(checkpoint=checkpoint, threads=4).history) == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"text": TEXT[:-1]}, "the corpus changed from 8,000 tokens .* to 7,992 tokens"),
        ({"text": TEXT[::-1]}, "the corpus changed from 8,000 tokens .* to 8,000 tokens"),
        ({"dim": 15}, "dim changed from 16 to 15"),
        ({"epochs": 4}, "epochs changed from 3 to 4"),
        ({"seed": 2}, "seed changed from 1 to 2"),
        ({"validation": TEXT}, "the validation text changed"),
        ({"init": wordvane.Vectors(["a1"], np.ones((1, 16)))}, "the starting vectors changed"),
    ],
)
def test_another_runs_checkpoint_is_refused_by_its_difference(checkpoint, changes, message):
    before = checkpoint.read_bytes()
    with pytest.raises(wordvane.WordvaneError, match=message):
        train(checkpoint=checkpoint, **changes)
    assert checkpoint.read_bytes() == before


def test_an_altered_checkpoint_is_refused(checkpoint):
    checkpoint.write_bytes(checkpoint.read_bytes()[:-4] + b"\x01\x02\x03\x04")
    with pytest.raises(wordvane.WordvaneError, match="fails its checksum"):
        train(checkpoint=checkpoint)


def test_a_file_that_is_no_checkpoint_is_never_overwritten(tmp_path):
    train().save(tmp_path / "model.wv")
    for path in tmp_path / "model.wv", write_text(tmp_path / "corpus.txt", TEXT):
        before = path.read_bytes()
        with pytest.raises(wordvane.WordvaneError, match=r"not a (checkpoint|wordvane file)"):
            train(checkpoint=path)
        assert path.read_bytes() == before


def test_a_checkpoint_is_not_taken_for_a_model(checkpoint):
    with pytest.raises(wordvane.WordvaneError, match="is a checkpoint"):
        wordvane.load(checkpoint)


def test_a_run_with_a_checkpoint_works_outside_the_main_thread(checkpoint):
    with ThreadPoolExecutor() as pool:
        assert len(pool.submit(train, checkpoint=checkpoint).result().history) == 3


def test_the_programs_signal_handlers_come_back(tmp_path):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    train(checkpoint=tmp_path / "run.wv")
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
