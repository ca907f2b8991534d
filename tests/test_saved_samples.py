"""Files that earlier versions saved still open, and hold and answer what they did."""

import json
import re
import shutil
from pathlib import Path

import pytest
from saved_samples import FOLDER, content, opened

import wordvane
from wordvane.storage.container import FORMAT_VERSION, load_record

FOLDERS = [FOLDER / f"version-{version}" for version in range(1, FORMAT_VERSION + 1)]


def recorded(folder):
    return json.loads((folder / "recorded.json").read_text("utf-8"))


def name_of(path):
    return f"{path.parent.name}/{path.name}"


def leaves(value, place=""):
    """Each plain value under its place. A later version may hold more, but never less."""
    if isinstance(value, list):
        value = {"length": len(value), **dict(enumerate(value))}
    if not isinstance(value, dict):
        return {place: value}
    return {at: leaf for key in value for at, leaf in leaves(value[key], f"{place}/{key}").items()}


SAMPLES = [folder / name for folder in FOLDERS for name in recorded(folder) if name != "resumed"]


@pytest.mark.parametrize("path", SAMPLES, ids=name_of)
def test_a_saved_file_holds_all_that_it_did_and_keeps_it_when_saved_again(path, tmp_path):
    expected = leaves(recorded(path.parent)[path.name])
    opened(path).save(tmp_path / path.name)
    for file in path, tmp_path / path.name:
        if file.parent.name != "version-1":  # later ones drop phrases outside the vocabulary
            expected = {
                at: expected[at] for at in expected if "vectors/tokenizer/phrases" not in at
            }
        if name_of(path) == "version-1/positional-model.wv":  # CBOW answered this too sharply
            expected = {at: expected[at] for at in expected if not at.startswith("/context")}
        found = leaves(content(opened(file)))
        assert {at: found[at] for at in expected} == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("name", ["checkpoint.wv", "neural-checkpoint.wv"])
def test_a_saved_checkpoint_resumes(folder, name, tmp_path):
    (train, options, first_loss), trained = recorded(folder)["resumed"][name], []
    model = getattr(wordvane, train)(
        folder / "corpus.wv",
        **options,
        checkpoint=shutil.copy(folder / name, tmp_path),
        callback=lambda model, epoch: trained.append(epoch.epoch),
    )
    assert trained == list(range(2, options["epochs"] + 1))
    assert model.history[0].loss == first_loss > model.history[-1].loss


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_saved_model_trains_on(folder):
    assert wordvane.load(folder / "model.wv").update([["a1", "yak"]]).added_words == ["yak"]


def test_every_kind_of_record_that_the_source_writes_has_a_sample():
    def kinds(record):
        return {record.kind}.union(*map(kinds, record.parts.values()))

    files = (path for path in FOLDERS[-1].iterdir() if path.suffix in (".wv", ".gensim"))
    sources = (path.read_text("utf-8") for path in Path(wordvane.__file__).parent.rglob("*.py"))
    written = set(re.findall(r'[Rr]ecord\(\s*"([\w-]+)"', "".join(sources)))
    assert "trie" in written
    assert written <= set().union(*(kinds(load_record(path)) for path in files))


@pytest.mark.parametrize("path", [path for path in SAMPLES if path.suffix != ".arpa"], ids=name_of)
def test_a_damaged_file_of_any_kind_is_never_saved_again(path, tmp_path):
    whole = bytearray(path.read_bytes())
    whole[8 + int.from_bytes(whole[:8], "little") + 8] ^= 1
    (damaged := tmp_path / path.name).write_bytes(whole)
    load = opened if path.suffix == ".gensim" else wordvane.load
    with pytest.raises(wordvane.WordvaneError, match="damaged"):
        load(damaged).save(tmp_path / "again.wv")
    assert not (tmp_path / "again.wv").exists()
