import errno
import os
import signal
from pathlib import Path

import pytest
from programs import start_python

import wordvane
from wordvane.cli.main import run

TEXT = "the red fox saw the blue hen\nthe hen saw a fox\n" * 30
TRAIN = "train b.txt --epochs 1 --dim 4"
WRITE_SLOWLY = """
import sys, time
from wordvane.storage.writer import open_output
with open_output(sys.argv[1]):
    print(flush=True)
    time.sleep(60)
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("b.txt").write_bytes(TEXT.encode())
    Path("v.vec").write_bytes(b"2 2\nred 0.5 1\nfox 1 0.5\n")


@pytest.mark.parametrize(
    "command",
    [
        *(f"{TRAIN} -o a.{suffix}" for suffix in ("txt", "wv", "bin.gz", "parquet", "tsv")),
        "convert v.vec --format glove -o a.txt",
        "prepare b.txt -o a.txt",
        "phrases b.txt -o a.wv",
        "lm train b.txt -o a.lm",
        "lmplz -o 2 --text b.txt --arpa a.lm",
    ],
)
def test_an_output_of_another_kind_is_refused_and_a_command_can_be_repeated(command, capsys):
    (output := Path(command.split()[-1])).write_bytes(b"my only copy\n")
    assert run(command.split()) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert output.read_bytes() == b"my only copy\n"
    assert run([*command.split(), "--overwrite"]) == 0
    assert run(command.split()) == 0


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} --init v.vec -o v.vec",
        f"{TRAIN} --stop-words v.vec -o v.vec",
        "lm train b.txt --stop-words a.lm -o a.lm",
        "lm train *.lm -o a.lm",
        "convert file://v.vec --limit 1 -o v.vec",
        f"{TRAIN} --init . -o v.vec",
        "convert v.vec --words a.metadata.tsv -o a.tsv",
    ],
)
def test_nothing_that_is_read_is_overwritten(command, capsys):
    for name in "a.lm", "a.metadata.tsv":
        Path(name).write_bytes(b"red\n")
    assert run([*command.split(), "--overwrite"]) == 1
    assert "an input too" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "end"), [("lm train b.txt -o -", "\\end\\\n"), ("prepare b.txt -o -", TEXT)]
)
def test_standard_output_holds_the_result_alone(command, end, capfd):
    assert run(command.split()) == 0
    assert capfd.readouterr().out.endswith(end)


def test_what_cannot_be_saved_is_found_before_training(monkeypatch, capsys):
    monkeypatch.setattr("wordvane.training.word2vec.fit", None)
    Path("a.jsonl").write_bytes(b'["new york", "paris"]\n' * 30)
    assert run(["train", "a.jsonl", "-o", "a.bin"]) == 1
    assert "cannot hold the key 'new york'" in capsys.readouterr().err
    with pytest.raises(wordvane.WordvaneError, match="checkpoint inside"):
        wordvane.train(".", checkpoint="run.checkpoint")


@pytest.mark.parametrize("sources", [["B.txt"], ["0.csv", "b.txt"], ["b.txt"]])
def test_a_tokenised_corpus_that_a_glob_put_after_o_is_spared(sources, capsys):
    Path("0.csv").write_bytes(b"text\nred fox\n")
    for name, end in ("a.txt", "my only copy\n"), (sources[-1], "another end\n"):
        Path(name).write_bytes((TEXT * 2 + end).encode())
    assert run(["prepare", "-o", "a.txt", *sources]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert Path("a.txt").read_bytes().endswith(b"my only copy\n")


def test_kept_lines_are_replaced_only_if_the_input_holds_them_all(capsys):
    wordvane.train_lm("b.txt", order=2).save("m.wv")
    for share in "0.5", "0.5", "0.1":
        assert run(["lm", "score", "m.wv", "b.txt", "--keep", share, "-o", "a.txt"]) == 0
    assert len(Path("a.txt").read_bytes().splitlines()) == 6
    Path("a.txt").write_bytes(TEXT.encode() + b"my only copy\n")
    assert run(["lm", "score", "m.wv", "b.txt", "--keep", "0.5", "-o", "a.txt"]) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_a_word_that_arpa_cannot_hold_is_found_before_counting(monkeypatch, capsys):
    monkeypatch.setattr("wordvane.lm.counting.estimation._counted", None)
    Path("a.jsonl").write_bytes(b'["new york", "paris"]\n' * 30)
    assert run(["lm", "train", "a.jsonl", "-o", "a.arpa"]) == 1
    assert "'new york' holds a space" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "work", "message"),
    [
        ("update w.wv a.jsonl -o a.bin", "training.word2vec.fit", "key 'new york'"),
        ("convert a.wv --dim 1 -o a.vec", "vectors.table.Vectors.reduced", "key 'new york'"),
        ("lm prune m.wv -o a.arpa", "lm.backoff.pruning.prune", "holds a space"),
        ("lm convert x.wv -o a.arpa", "lm.mixture.MixedModel.as_backoff", "holds a space"),
        ("lm mix m.wv m.wv --validation b.txt -o a.lm", "lm.mixture.MixedModel.fitted", "a space"),
        ("prepare b.txt -o c.wv.gz", "api.training.read_corpus", "not compressed"),
        ("phrases b.txt -o c.gz", "api.training.read_corpus", "not compressed"),
    ],
)
def test_an_output_that_cannot_hold_the_result_is_refused_before_the_work(
    command, work, message, monkeypatch, capsys
):
    Path("a.jsonl").write_bytes(b'["new york", "paris"]\n' * 30)
    wordvane.train("b.txt", dim=4, epochs=1, subsample=0).save("w.wv")
    wordvane.Vectors(["new york", "paris"], [[1, 0], [0, 1]]).save("a.wv")
    wordvane.train_lm("a.jsonl", order=2).save("m.wv")
    wordvane.mix(["m.wv", "m.wv"]).save("x.wv")
    before = set(Path().iterdir())
    monkeypatch.setattr(f"wordvane.{work}", None)
    assert run(command.split()) == 1
    assert message in capsys.readouterr().err
    assert set(Path().iterdir()) == before


def test_a_key_that_would_be_replaced_or_dropped_is_not_refused():
    wordvane.Vectors(["new york", "paris"], [[1, 0], [0, 1]]).save("a.wv")
    assert run(["convert", "a.wv", "a.vec", "--dim", "1", "--blanks", "_"]) == 0
    wordvane.train_lm([["new york", "paris"]] * 9, order=2).save("m.wv")
    Path("words.txt").write_bytes(b"paris\n")
    assert run(["lm", "prune", "m.wv", "--vocabulary", "words.txt", "-o", "a.arpa"]) == 0


@pytest.mark.parametrize("output", ["a.txt", "/dev/stdout"])
def test_a_result_that_the_format_proves_unable_to_hold_is_kept(output, capfd):
    Path("a.jsonl").write_bytes(b'["new york", "paris"]\n')
    assert run(["prepare", "a.jsonl", "-o", output]) == 1
    (kept,) = Path().glob("*.*.wv")
    assert f"kept in {kept}" in capfd.readouterr().err
    assert list(wordvane.load(kept)) == [["new york", "paris"]]


def test_an_update_refuses_a_checkpoint_inside_its_corpus():
    model = wordvane.train("b.txt", dim=4, epochs=1, subsample=0)
    with pytest.raises(wordvane.WordvaneError, match="checkpoint inside"):
        model.update(".", checkpoint="run.checkpoint")


@pytest.mark.parametrize("refused", ["chmod", "replace"])
def test_a_result_is_saved_where_chmod_or_renaming_is_refused(refused, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EBUSY, "Device or resource busy")

    Path("a.wv").touch()
    monkeypatch.setattr(os, refused, refuse)
    assert run(["convert", "v.vec", "a.wv"]) == 0
    assert len(wordvane.load("a.wv")) == 2
    assert not list(Path().glob(".*"))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_sigterm_leaves_no_unfinished_file(tmp_path):
    with start_python("-c", WRITE_SLOWLY, tmp_path / "a.wv") as process:
        assert process.stdout.readline()
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.txt", "v.vec"]
