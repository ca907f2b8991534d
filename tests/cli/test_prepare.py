import json

from wordvane import prepare


def test_prepare_saves_a_corpus_and_says_what_it_read(command, tmp_path):
    (tmp_path / "a.csv").write_text('title,body\nx,"Yes, it is."\ny,\n')
    result = command(
        "prepare", tmp_path / "a.csv", "--column", "body", "-o", tmp_path / "a.wv", "--json"
    )
    expected = {"sentences": 1, "tokens": 3, "types": 3, "skipped_rows": 1, "tokenizer": "words"}
    assert json.loads(result.out) == expected
    assert list(prepare(tmp_path / "a.wv")) == [["yes", "it", "is"]]


def test_a_misspelt_name_is_never_taken_for_text_and_spares_the_output(command, tmp_path):
    (tmp_path / "a.wv").write_text("earlier")
    result = command("prepare", "corpsu", "-o", tmp_path / "a.wv")
    assert (result.status, result.err) == (1, "wordvane: corpsu: no such file or folder\n")
    assert (tmp_path / "a.wv").read_text() == "earlier"


def test_an_output_that_cannot_be_written_is_found_before_reading(command, tmp_path):
    assert "cannot be written" in command("prepare", "absent", "-o", tmp_path / "no" / "a.wv").err
