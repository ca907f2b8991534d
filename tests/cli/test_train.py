import json
import subprocess
import sys

import numpy as np
import pytest
from programs import SMALL, flags, topic_text, write_text

import wordvane

TEXT = topic_text()


@pytest.fixture
def train(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_text(tmp_path / "corpus.txt", TEXT)

    def call(*arguments, **options):
        return command("train", *arguments, *flags(SMALL | options))

    return call


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("options", [{}, {"window": "sentence", "loss": "hierarchical"}], ids=str)
def test_the_command_writes_the_model_that_python_would(train, tmp_path, options):
    status, out, err = train("corpus.txt", "-o", "command.wv", **options)
    wordvane.train("corpus.txt", **SMALL | options).save("python.wv")
    assert (status, out) == (0, "")
    assert "1,000 sentences, 8,000 tokens" in err
    assert "Epoch 3 of 3: loss" in err
    assert (tmp_path / "command.wv").read_bytes() == (tmp_path / "python.wv").read_bytes()


def test_the_suffix_chooses_word2vecs_formats(train, tmp_path):
    for name in "a.bin", "a.vec":
        assert train("corpus.txt", "-o", name).status == 0
        assert (tmp_path / name).read_bytes().startswith(b"40 16\n")


def test_json_gives_the_history_with_held_out_losses(train):
    out = train("corpus.txt", "-o", "a.wv", "--json", validation="corpus.txt").out
    history = json.loads(out)["history"]
    assert [epoch["epoch"] for epoch in history] == [1, 2, 3]
    assert history[2]["validation_loss"] < history[0]["loss"]


def test_a_model_can_be_fine_tuned(train, tmp_path):
    train("corpus.txt", "-o", "a.wv")
    before = wordvane.load("a.wv").vectors["a1"]
    write_text(tmp_path / "more.txt", topic_text(100, "ae"))
    assert train("more.txt", "-o", "b.wv", init="a.wv", freeze=True).status == 0
    vectors = wordvane.load("b.wv").vectors
    assert len(vectors) == 50
    assert np.array_equal(vectors["a1"], before)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ("absent.txt -o old.wv", {}, "absent.txt: no such file"),
        ("empty.txt -o old.wv", {}, "the corpus is empty"),
        ("gb18030.txt -o old.wv", {}, "gb18030.txt, line 1"),
        ("corpus.txt -o old.wv", {"dim": 0}, "dim is 0"),
        ("corpus.txt -o old.wv", {"min_count": 9999}, "no word reaches min_count"),
        ("corpus.txt -o old.wv", {"learning_rate": 50}, "lower learning_rate"),
        ("corpus.txt -o old.wv", {"validation": "absent.txt"}, "absent.txt: no such file"),
        ("corpus.txt -o old.wv", {"init": "absent.vec"}, "absent.vec"),
        ("corpus.txt -o new.wv", {"checkpoint": "new.wv"}, "both the output and the checkpoint"),
        ("corpus.txt -o old.wv", {"checkpoint": "absent/run.wv"}, "folder does not exist"),
        ("corpus.txt -o absent/a.wv", {}, "folder does not exist"),
        ("corpus.txt -o a.model", {}, "the suffix chooses the format"),
        ("corpus.txt -o a.wv.gz", {}, "not compressed"),
        ("corpus.txt -o corpus.txt", {}, "an input too"),
        ("corp*.txt -o corpus.txt", {}, "an input too"),
        (". -o corpus.txt", {}, "an input too"),
        ("corpus.txt -o empty.txt", {"validation": "empty.txt"}, "an input too"),
        ("corpus.txt -o empty.txt", {"stop_words": "empty.txt"}, "an input too"),
    ],
)
def test_a_mistake_is_one_line_and_touches_no_file(train, tmp_path, arguments, options, message):
    train("corpus.txt", "-o", "old.wv")
    (tmp_path / "empty.txt").touch()
    (tmp_path / "gb18030.txt").write_bytes("小明 打翻 了 牛奶".encode("gb18030"))
    before = files(tmp_path)
    status, out, err = train(*arguments.split(), **options)
    assert (status, out) == (1, "")
    assert err.splitlines()[-1].startswith("wordvane: ")
    assert message in err.splitlines()[-1]
    assert "Epoch" not in err
    assert files(tmp_path) == before


def test_training_finishes_when_nobody_reads_its_notes(tmp_path):
    (tmp_path / "text.txt").write_text("a b c\n" * 20)
    arguments = ["train", "text.txt", "-o", "model.wv", "--dim", "16", "--negatives", "5"]
    with subprocess.Popen(
        [sys.executable, "-m", "wordvane", *arguments], cwd=tmp_path, stderr=subprocess.PIPE
    ) as process:
        process.stderr.close()
    assert process.returncode == 0
    assert len(wordvane.load(tmp_path / "model.wv").vectors) == 3
