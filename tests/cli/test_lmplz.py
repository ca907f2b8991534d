import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wordvane


@pytest.fixture(autouse=True)
def text(tmp_path, monkeypatch):
    """With capitals, punctuation, empty lines and odd spaces, none of which lmplz changes."""
    monkeypatch.chdir(tmp_path)
    random, words = np.random.default_rng(0), ["The", "the", "cat,", "a\xa0b", "雪"]
    words += [f"w{number}" for number in range(2000)]
    lines = (
        " ".join(words[word] for word in random.zipf(1.3, length) % len(words))
        for length in random.integers(0, 12, 600)
    )
    content = "\n" + "\n".join(lines) + "\n \t\n\nthe\tcat,\rThe \r\n"
    Path("text").write_bytes(content.encode())
    return content


def table(path):
    """Each n-gram's probability and back-off."""
    rows = (line.split("\t") for line in Path(path).read_text("utf-8").split("\n") if "\t" in line)
    return {(row[1], at): float([*row, 0][at]) for row in rows for at in (0, 2)}


def test_it_reads_standard_input_and_writes_only_arpa_to_standard_output(command, text):
    arguments = [sys.executable, "-m", "wordvane", "lmplz", "-o3", "-S", "10%", "-T", "./part"]
    piped = subprocess.run(arguments, input=text.encode(), capture_output=True, check=True).stdout
    assert command("lmplz", "--order=3", "--text", "text", "--arpa", "model").status == 0
    assert piped == Path("model").read_bytes()
    assert piped.startswith(b"\\data\\\n")
    assert {"The", "the", "cat,", "a\xa0b", "<s> </s>"} <= {ngram for ngram, _ in table("model")}


@pytest.mark.skipif(not shutil.which("lmplz"), reason="needs KenLM's lmplz")
@pytest.mark.parametrize(
    "flags",
    [
        "-o 2",
        "-o 5 --discount_fallback",
        "-o 4 --prune 0 0 1 --discount_fallback --interpolate_unigrams 1",
        "-o 6 --prune 0 1 2 --discount_fallback 0.4 0.9 --skip_symbols",
    ],
)
def test_the_model_is_lmplzs(command, text, flags):
    if "skip" in flags:
        Path("text").write_bytes(f"{text}<s> the <unk> a<s> </s>\n<unk>\n".encode())
    arguments = [*flags.split(), "-S", "40M", "-T", ".", "--text", "text", "--arpa"]
    subprocess.run(["lmplz", *arguments, "theirs"], capture_output=True, check=True)
    assert command("lmplz", *arguments, "ours").status == 0
    assert table("ours") == pytest.approx(table("theirs"), abs=1e-5)


def test_the_corpus_may_follow_the_counts_to_prune(command):
    assert command("lmplz", "-o", 3, "--arpa", "a.arpa", "--prune", 0, 0, 1, "text").status == 0
    for prune in ("--prune", 0, 0, 1), ("--prune=0", 0, 1):
        assert command("lm", "train", "--order", 3, "-o", "b.wv", *prune, "text").status == 0
        assert wordvane.load("b.wv").describe()["prune"] == [0, 0, 1]
    assert command("lm", "mix", "--weights", 3, 1, "b.wv", "b.wv", "-o", "c.wv").status == 0
    command("lmplz", "-o", 3, "--arpa", "whole.arpa", "text")
    assert len(table("a.arpa")) < len(table("whole.arpa"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--text text", "required: -o"),
        ("-o 3 --limit_vocab_file words", "lm prune --vocabulary"),
        ("-o 3 --collapse_values", "not supported"),
        ("-o 3 --sort_block 1M", "not supported"),
        ("-o 3 --interpolate_unigrams 0", "can only be 1"),
        ("-o 3 --vocab_pad 9", "can only be 0"),
        ("-o 3 --prune 1", "must start with 0"),
        ("-o 3 --discount_fallback 2", "at most 1, 2 and 3"),
        ("-o 3 -S lots", "give a size"),
        ("-o 3 -T nowhere/part", "folder that exists"),
        ("-o 3 --unheard_of", "unrecognized"),
        ("-o 3 --text text --arpa text", "would be lost"),
        ("-o 3 --text marked", "marked, line 2: holds <unk>"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(command, flags, message):
    Path("marked").write_text("a <unk>b\nc <unk>\n", "utf-8")
    outcome = command("lmplz", *flags.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err
