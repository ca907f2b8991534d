"""An option that does not apply to the job is an error, never ignored."""

import shlex

import pytest

import wordvane
from wordvane import WordvaneError

LINES = ["the cat sat on the mat", "a dog sat on a log"] * 20


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unused")
    (folder / "text.txt").write_text("\n".join(LINES))
    (folder / "pairs.txt").write_text("cat dog 5.5\nmat log 3.5\ncat log 1.5\n")
    wordvane.prepare(LINES).save(folder / "corpus.wv")
    model = wordvane.train(LINES, dim=4, epochs=1, threads=1)
    for name in "m.wv", "m.vec", "m.parquet":
        model.save(folder / name)
    return folder


@pytest.mark.parametrize(
    ("job", "option"),
    [
        ("train text.txt -o out.wv --loss hierarchical", "--negatives 3"),
        ("train text.txt -o out.wv --loss softmax", "--noise-exponent 0.5"),
        ("train text.txt -o out.wv", "--checkpoint-every 5"),
        ("train text.txt -o out.wv", "--phrase-threshold 0.3"),
        ("train text.txt -o out.wv", "--date-order dmy"),
        ("train text.txt -o out.vec", "--subwords"),
        ("train text.txt -o out.vec", "--bits 8"),
        ("train corpus.wv -o out.wv", "--column text"),
        ("train corpus.wv -o out.wv", "--group-by user"),
        ("train corpus.wv -o out.wv", "--encoding gb18030"),
        ("update m.wv corpus.wv -o out.wv", "--column text"),
        ("update m.wv text.txt -o out.wv", "--window 2"),
        ("prepare text.txt -o out.wv", "--connector-words english"),
        ("prepare corpus.wv -o out.wv", "--undecodable ignore"),
        ("phrases text.txt", "--overwrite"),
        ("convert m.wv -o out.wv", "--dim 9"),
        ("convert m.wv -o out.bin", "--bits 4"),
        ("convert m.wv -o out.bin", "--subwords"),
        ("convert m.vec -o out.wv", "--blanks _"),
        ("convert m.vec -o out.parquet", "--blanks _"),
        ("convert m.parquet -o out.wv", "--encoding latin-1"),
        ("nearest m.wv cat", "--dim 2"),
        ("nearest m.parquet cat", "--dim 2"),
        ("nearest m.wv cat", "--encoding gb18030"),
        ("nearest m.wv cat", "--undecodable ignore"),
        ("nearest m.wv cat", "--output out.csv"),
        ("nearest m.wv cat", "--progress"),
        ("nearest m.wv cat", "--all"),
        ("nearest m.wv --all", "--json"),
        ("nearest m.wv --all", "--method multiplicative"),
        ("nearest m.wv --all", "--overwrite"),
        ("predict m.wv cat --all", "-k 3"),
        ("evaluate m.wv pairs.txt", "--method multiplicative"),
    ],
)
def test_a_command_refuses_it_in_one_line_that_names_it(command, folder, monkeypatch, job, option):
    monkeypatch.chdir(folder)
    status, out, err = command(*shlex.split(f"{job} {option}"))
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert option.split()[0].strip("-").replace("-", "_") in err.replace("-", "_")
    assert not list(folder.glob("out*"))


@pytest.mark.parametrize(
    ("corpus", "options"),
    [(LINES, {"encoding": "cp1252"}), ([["a", "b."]] * 9, {"split_sentences": True})],
)
def test_text_in_memory_refuses_what_is_for_files_or_for_strings(corpus, options):
    for function in wordvane.prepare, wordvane.train:
        with pytest.raises(WordvaneError, match=next(iter(options))):
            function(corpus, **options)


def test_approximate_search_refuses_3cosmul(folder):
    with pytest.raises(WordvaneError, match="approximate"):
        wordvane.load_vectors(folder / "m.wv").nearest(
            "cat", method="multiplicative", approximate=True
        )
