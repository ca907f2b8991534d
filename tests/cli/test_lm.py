import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from reference_ngrams import stored

import wordvane
from wordvane.lm.loading import load_language_model

TEXT = "the cat sat down\nthe dog sat down\nthe cat ran off\na dog ran off\n"


@pytest.fixture
def trained(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text(TEXT)
    outcome = command("lm", "train", "text.txt", "-o", "model.wv", "--order", 3)
    assert outcome.status == 0
    assert "order\t3" in outcome.out
    assert "discounts of order" in outcome.err
    return load_language_model("model.wv")


def test_train_takes_a_count_for_each_order(command, trained):
    arguments = "text.txt", "--prune", 0, 0, 1, "--order", 3, "-o", "small.arpa", "--json"
    described = json.loads(command("lm", "train", *arguments).out)
    assert described["ngrams"] == [*trained.trie.counts[:2], 3]
    assert load_language_model("small.arpa").trie.counts == described["ngrams"]


def test_each_command_that_writes_a_model_takes_bits_and_a_memory_limit(command, trained):
    for name, *sources in ("train", "text.txt"), ("convert", "model.wv"), ("prune", "model.wv"):
        arguments = "lm", name, *sources, "-o", f"{name}.wv", "--bits", 8, "--temporary-folder", "."
        assert "needs at least" in command(*arguments, "--memory", "10M").err
        assert "bits\t8" in command(*arguments, "--memory", "300M").out
    assert stored(wordvane.load("convert.wv")) == stored(trained.quantised(8))
    assert "only a .wv" in command("lm", "train", "text.txt", "-o", "a.arpa", "--bits", 8).err


def test_score_prints_a_line_for_every_line(command, trained, tmp_path):
    lines = ["the cat sat", "", "qzx"]
    (tmp_path / "in.txt.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    rows = command("lm", "score", "model.wv", "in.txt.gz").out.splitlines()
    for row, score in zip(rows, trained.score(lines), strict=True):
        expected = list(score._asdict().values())[1:]
        assert list(map(float, row.split("\t"))) == pytest.approx(expected, abs=1e-6)


def test_score_explains_each_token(command, trained):
    out = command("lm", "score", "model.wv", "text.txt", "--per-token", "--json", "--no-eos").out
    first = json.loads(out.splitlines()[0])
    expected = trained.per_token("the cat sat down", eos=False)
    assert first["per_token"] == [token._asdict() for token in expected]
    assert command("lm", "score", "model.wv", "text.txt", "--per-token").out.count("\n\n") == 4


def test_score_answers_a_pipe_line_by_line(trained):
    arguments = [sys.executable, "-m", "wordvane", "lm", "score", "model.wv"]
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, text=True) as process:
        for line in "the cat", "a dog ran":
            print(line, file=process.stdin, flush=True)
            total = float(process.stdout.readline().split()[0])
            assert total == pytest.approx(trained.score(line).log10_probability, abs=1e-6)
    assert process.returncode == 0


def test_perplexity_next_and_generate_are_the_librarys(command, trained):
    result = json.loads(command("lm", "perplexity", "model.wv", "text.txt", "--json").out)
    assert result == vars(trained.perplexity("text.txt"))
    assert command("lm", "next", "model.wv", "the", "dog", "-k", 1).out.startswith("sat\t")
    drawn = command("lm", "generate", "model.wv", "the", "--seed", 4, "--sentences", 3).out
    assert drawn.splitlines() == trained.generate_many(3, "the", seed=4)


def test_mix_and_prune_write_models(command, trained):
    command("lm", "train", "text.txt", "-o", "unigram.arpa", "--order", 1)
    both = "model.wv", "unigram.arpa"
    assert "0.7500\t0.2500" in command("lm", "mix", *both, "--weights", 3, 1, "-o", "mix.arpa").out
    fitted = command("lm", "mix", *both, "--validation", "text.txt", "-o", "mix.wv", "--json").out
    assert json.loads(fitted)["weights"][0] > 0.9
    assert command("lm", "prune", "mix.arpa", "--size", 20, "-o", "small.wv").status == 0
    assert len(trained.words) < sum(load_language_model("small.wv").trie.counts) <= 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "text.txt", "-o", "text.txt"], "saved as .wv"),
        (["train", "missing.txt", "-o", "new.wv"], "no such file"),
        (["train", "text.txt", "-o", "nowhere/new.wv"], "folder does not exist"),
        (["score", "text.txt", "text.txt"], "not a language model"),
        (["score", "missing.wv", "text.txt"], "missing.wv: "),
        (["score", "model.wv", "model.wv"], "a .wv file is not text"),
        (["mix", "model.wv", "-o", "new.wv"], "at least 2"),
    ],
)
def test_a_mistake_is_one_line(command, trained, arguments, message):
    outcome = command("lm", *arguments)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert message in outcome.err


def test_help_compiles_nothing():
    code = "import sys, wordvane.lm.loading, wordvane.cli.main as m; m.run(['lm', 'train', '-h'])"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'numba' not in sys.modules"], check=True)


def test_typed_digits_are_the_ids_of_a_model_of_items(command, tmp_path):
    model = wordvane.train_lm([[1, 2, 3], [1, 2, 4], [5, 1, 2]], order=2)
    model.save(tmp_path / "items.wv")
    (tmp_path / "ids.txt").write_text("1 2 3\n")
    scored = command("lm", "score", tmp_path / "items.wv", tmp_path / "ids.txt").out.split()
    assert float(scored[0]) == pytest.approx(
        model.score([[1, 2, 3]])[0].log10_probability, abs=1e-5
    )
    assert command("lm", "next", tmp_path / "items.wv", 1, "-k", 1).out.split()[0] == "2"


@pytest.mark.parametrize("text", [b"the cat\rsat\r\na dog\n", b"the cat sat\ra dog\r"])
def test_a_stray_carriage_return_ends_no_line(command, trained, tmp_path, text):
    (tmp_path / "in.txt").write_bytes(text)
    expected = trained.score(["the cat sat", "a dog"]).log10_probabilities
    rows = command("lm", "score", "model.wv", "in.txt").out.splitlines()
    assert [float(row.split()[0]) for row in rows] == pytest.approx(expected, abs=1e-5)
    assert trained.perplexity("in.txt").log10_probability == pytest.approx(expected.sum())


def test_the_whitespace_tokenizer_can_be_named_when_scoring_and_exporting(command, trained):
    Path("in.txt").write_text("The cat sat.\n")
    named = "--tokenizer", "whitespace"
    assert command("lm", "score", "model.wv", "in.txt").out.split()[-1] == "0"
    assert command("lm", "score", "model.wv", "in.txt", *named).out.split()[-1] == "2"
    assert "unknown_words\t2" in command("lm", "perplexity", "model.wv", "in.txt", *named).out
    command("lm", "convert", "model.wv", "-o", "plain.arpa", *named)
    assert Path("plain.arpa").read_bytes().startswith(b"\\data\\")


def test_convert_goes_to_arpa_and_back_without_loss(command, trained):
    assert command("lm", "convert", "model.wv", "-o", "out.arpa").status == 0
    assert command("lm", "convert", "out.arpa", "-o", "back.wv").status == 0
    assert stored(wordvane.load("back.wv")) == stored(trained)
    assert "would be lost" in command("lm", "convert", "model.wv", "-o", "model.wv").err


@pytest.mark.parametrize("method", ["kneser-ney", "mle"])
@pytest.mark.parametrize(("ends", "blank"), [(True, " "), (False, " "), (True, "\t")])
def test_each_token_is_printed_as_the_library_scores_it(command, tmp_path, method, ends, blank):
    model = wordvane.train_lm(TEXT.splitlines(), order=3, method=method)
    model.save(tmp_path / "model.wv")
    lines = [
        "The cat sat.",
        "",
        f"雪橇 <unk>{blank}dog",
        "<s> a dog </s> ran <s> off </s>",
        "True 2",
    ]
    (tmp_path / "in.txt").write_text("\n".join(lines * 5000), "utf-8")
    flags = () if ends else ("--no-bos", "--no-eos")
    out = command("lm", "score", tmp_path / "model.wv", tmp_path / "in.txt", "--per-token", *flags)

    def rows_of(line):
        parts = model.per_token(line, bos=ends, eos=ends)
        return [f"{w}\t{np.float32(p)!s}\t{n}\t{unknown}" for w, p, n, unknown in parts] + [""]

    expected = [row for line in lines for row in rows_of(line)] * 5000
    assert out.out.splitlines() == expected
    assert expected[2].startswith("sat\t")  # the raw line was cut again


def test_each_token_is_printed_with_its_control_characters_spelt_out(command, trained, tmp_path):
    (tmp_path / "odd.txt").write_text("the \x1b[2j\n")
    rows = command("lm", "score", "model.wv", tmp_path / "odd.txt", "--per-token").out.splitlines()
    assert [row.split("\t")[0] for row in rows] == ["the", "\\x1b[2j", "</s>", ""]
