import io
import json
import sys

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
