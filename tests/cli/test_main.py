import errno
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from programs import output_of, start_python

import wordvane
from wordvane.cli import main
from wordvane.cli.main import COMMANDS
from wordvane.cli.output import print_json, print_rows


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_help(command, name):
    assert name in command("--help").out
    status, out, _ = command(name, "--help")
    assert status == 0
    assert name in out


@pytest.mark.parametrize("arguments", ["trian", "train a.txt", "train a.txt -o a.wv --dim many"])
def test_a_misspelt_command_line_is_one_line(command, arguments):
    status, out, err = command(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_running_out_of_memory_is_one_line(command, monkeypatch):
    monkeypatch.setattr(wordvane, "load", lambda *_, **__: np.empty(1 << 60, np.uint8))
    status, _, err = command("info", "a.wv")
    assert (status, err.count("\n")) == (1, 1)
    assert "out of memory" in err


def test_output_is_utf8_in_any_locale_and_a_reader_may_leave_early(tmp_path):
    words = [f"词{number}" for number in range(20_000)]
    wordvane.Vectors(words, np.ones((len(words), 2))).save(tmp_path / "a.wv")
    arguments = "-m", "wordvane", "nearest", tmp_path / "a.wv", "词0", "-k"
    assert output_of(start_python(*arguments, 1, PYTHONIOENCODING="ascii")).startswith("词")
    with start_python(*arguments, len(words)) as process:
        process.stdout.readline()
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 0


def test_a_name_that_windows_refuses_is_not_taken_for_a_reader_that_left(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EINVAL, "Invalid argument", "what?.wv")

    monkeypatch.setattr(main, "CLOSED_PIPE", (errno.EPIPE, errno.EINVAL))
    monkeypatch.setattr(main, "app", refuse)
    with pytest.raises(OSError, match="what"):
        main.run([])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_results_that_do_not_fit_on_the_disk_are_one_line(tmp_path):
    wordvane.Vectors(["a", "b"], np.eye(2)).save(tmp_path / "a.wv")
    command = [sys.executable, "-m", "wordvane", "nearest", tmp_path / "a.wv", "a"]
    with Path("/dev/full").open("w") as full:
        finished = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (finished.returncode, finished.stderr.count("\n")) == (1, 1)


def test_a_word_cannot_break_a_row_or_steer_the_terminal(capsys):
    print_rows([("a\tb\x1b[2J", 0.5, 1e-7)])
    assert capsys.readouterr().out == "a\\tb\\x1b[2J\t0.5000\t1.00e-07\n"


def test_json_has_no_infinity(capsys):
    print_json({"scores": np.array([-np.inf, 1])})
    assert capsys.readouterr().out == '{"scores": [null, 1.0]}\n'
