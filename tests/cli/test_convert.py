import pytest

from wordvane import load_vectors


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text("the 1 0\nroute 66 0 1\nof 1 1\n")
    return tmp_path / "glove.txt"


def test_convert_passes_on_reading_and_writing_options(command, glove, tmp_path):
    outcome = command("convert", glove, "-o", tmp_path / "a.bin", "--limit", 2, "--blanks", "_")
    assert (outcome.status, outcome.out) == (0, "")
    assert list(load_vectors(tmp_path / "a.bin")) == ["the", "route_66"]


def test_convert_never_overwrites_its_source(command, glove):
    before = glove.read_text()
    assert "is an input too" in command("convert", glove, glove, "--limit", 1).err
    assert glove.read_text() == before


def test_a_damaged_model_is_not_passed_on(command, glove, tmp_path):
    command("convert", glove, model := tmp_path / "a.wv")
    model.write_bytes(model.read_bytes().replace(b"route", b"rouge"))
    assert "fails its checksum" in command("convert", model, tmp_path / "a.parquet").err


def test_the_output_is_checked_before_the_source_is_read(command, tmp_path):
    assert "the suffix chooses" in command("convert", "absent.txt", tmp_path / "a.kv").err
    assert "folder does not exist" in command("convert", "absent.txt", tmp_path / "no/a.wv").err


def test_convert_never_overwrites_its_list_of_words(command, glove, tmp_path):
    (words := tmp_path / "words.txt").write_text("the\n")
    assert "is an input too" in command("convert", glove, words, "--words", words).err
    assert words.read_text() == "the\n"
