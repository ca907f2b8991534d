import io
import json
import sys

import pytest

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


@pytest.mark.parametrize("name", ["prepare", "phrases"])
@pytest.mark.parametrize("given", [["a.txt"], ["."], ["*.txt"], ["b.txt", "--stop-words", "a.txt"]])
def test_an_input_is_never_replaced(command, tmp_path, monkeypatch, name, given):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("Yes, it is.")
    (tmp_path / "b.txt").write_text("No, it is not.")
    assert "is an input too" in command(name, *given, "-o", "a.txt").err
    assert (tmp_path / "a.txt").read_text() == "Yes, it is."


def test_a_corpus_is_not_saved_under_the_name_of_another_format(command, tmp_path):
    assert "saved as .wv" in command("prepare", "absent", "-o", tmp_path / "clean.csv").err


TEXT = "".join(f"new york w{number}\nbank of england\n" for number in range(6)) + "new york\n"


def test_phrases_are_listed_from_standard_input(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert command("phrases", "-", "-k", 1).out == "new_york\t7\t1.0000\n"


def test_phrases_writes_the_joined_text(command, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    options = "--connector-words", "english", "--json", "-o", tmp_path / "b.txt"
    found = json.loads(command("phrases", tmp_path / "a.txt", *options).out)
    assert sorted(phrase["words"] for phrase in found) == [
        ["bank", "of", "england"],
        ["new", "york"],
    ]
    assert (tmp_path / "b.txt").read_text().startswith("new_york w0\nbank_of_england\n")
