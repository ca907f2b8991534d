import re

import numpy as np
import pytest

import wordvane
from wordvane.compat.word2vec_tool import Flags


@pytest.fixture
def train(command, tmp_path):
    """Runs on lines about either `a` words or `b` words."""
    random = np.random.default_rng(0)
    lines = (
        " ".join(f"{'ab'[at % 2]}{n}" for n in random.integers(10, size=8)) for at in range(600)
    )
    (tmp_path / "text").write_text("\n".join(lines) + "\nrare a0 </s> b0\n")
    fixed = "-train", tmp_path / "text", "-size", 16, "-threads", 1
    return lambda *flags: command("word2vec", *fixed, *flags)


def test_the_defaults_are_those_of_the_original():
    cbow, skipgram = (Flags.parse(flags).settings() for flags in ([], ["-cbow", "0", "-hs", "1"]))
    assert (cbow.dim, cbow.window, cbow.negatives, cbow.epochs, cbow.min_count) == (100, 5, 5, 5, 5)
    assert (cbow.architecture, cbow.loss, cbow.learning_rate) == ("cbow", "negative", 0.05)
    assert (cbow.subsample, cbow.add_output_vectors, cbow.center) == (1e-3, False, False)
    assert (skipgram.loss, skipgram.learning_rate) == ("hierarchical+negative", 0.025)


def test_text_and_binary_hold_the_same_vectors_in_the_original_layouts(train, tmp_path):
    assert train("-output", tmp_path / "a", "-debug", 0) == (0, "", "")
    assert train("-output", tmp_path / "b", "-binary", 1, "-hs", 0).status == 0
    header, *lines = (tmp_path / "a").read_text().splitlines()
    assert (header, lines[0].split()[0]) == ("21 16", "</s>")
    assert all(re.fullmatch(r"\S+ (-?\d+\.\d{6} ){16}", line) for line in lines)
    assert re.match(rb"(?s)21 16\n</s> .{64}\n[ab]", (tmp_path / "b").read_bytes())
    text, binary = (wordvane.load_vectors(tmp_path / name) for name in "ab")
    np.testing.assert_allclose(text.matrix, binary.matrix, atol=6e-7)
    assert {word[0] for word, _ in binary.nearest("a1", 9)} == {"a"}


def test_classes_part_the_topics(train, tmp_path):
    train("-output", tmp_path / "classes", "-classes", 2)
    classes = dict(map(str.split, (tmp_path / "classes").read_text().splitlines()[1:]))
    assert len({(word[0], number) for word, number in classes.items()}) == 2
    assert classes["a0"] != classes["b0"]


def test_a_saved_vocabulary_can_be_cut_and_read_back(train, tmp_path):
    assert train("-save-vocab", tmp_path / "vocab").status == 0
    first, *lines = (tmp_path / "vocab").read_text().splitlines()
    counts = [int(line.split()[1]) for line in lines]
    assert (first, sum(counts), counts) == ("</s> 601", 4802, sorted(counts, reverse=True))
    (tmp_path / "cut").write_bytes("\r\n".join(["\ufeff" + first, "", *lines[:9], "x 4"]).encode())
    train("-read-vocab", tmp_path / "cut", "-output", tmp_path / "out")
    expected = [line.split()[0] for line in [first, *lines[:9]]]
    assert list(wordvane.load_vectors(tmp_path / "out")) == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-min_count 1", "did you mean -min-count?"),
        ("-iter five", "-iter is 'five'"),
        ("-iter 0", "-iter is 0"),
        ("-window -binary 1", "-window needs a value"),
        ("-negative 0", "both 0"),
        ("-classes 50", "21 words cannot make 50"),
        ("-min-count 9000", "would keep"),
        ("-alpha 50", "lower -alpha"),
        ("-read-vocab TEXT", "line 1: expected a word and its count"),
        ("-save-vocab TEXT", "would be lost"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(train, tmp_path, flags, message):
    flags = [tmp_path / "text" if flag == "TEXT" else flag for flag in flags.split()]
    status, _, err = train("-output", tmp_path / "out", "-debug", 0, *flags)
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("flags", [[], ["--help"], ["-h"]])
def test_help_lists_the_flags(command, flags):
    assert "-read-vocab" in command("word2vec", *flags).out


def test_no_output_replaces_a_text_or_the_other_output(command, train, tmp_path):
    text, other = (tmp_path / "text").read_bytes(), f"{tmp_path}/../{tmp_path.name}/out"
    for source in tmp_path, tmp_path / "te*":
        assert command("word2vec", "-train", source, "-output", tmp_path / "text").status
    assert train("-output", tmp_path / "out", "-save-vocab", other).status
    assert (tmp_path / "text").read_bytes() == text
    assert not (tmp_path / "out").exists()
