"""Files that earlier versions saved still open, and answer as they did."""

import json
import shutil

import pytest
from saved_samples import FOLDER, answers

import wordvane
from wordvane.storage.container import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return FOLDER / f"version-{request.param}"


def recorded(folder):
    return json.loads((folder / "recorded.json").read_text("utf-8"))


def test_saved_files_answer_as_recorded(folder):
    expected = recorded(folder)["answers"]
    assert answers(folder) == {
        name: pytest.approx(each, abs=1e-5) for name, each in expected.items()
    }


def test_a_saved_checkpoint_resumes(folder, tmp_path):
    checkpoint, trained = shutil.copy(folder / "checkpoint.wv", tmp_path), []
    model = wordvane.train(
        folder / "corpus.wv",
        **recorded(folder)["options"],
        checkpoint=checkpoint,
        callback=lambda model, epoch: trained.append(epoch.epoch),
    )
    assert trained == [2, 3]
    assert model.history[0].loss == recorded(folder)["answers"]["history"]["1"]


def test_a_saved_model_trains_on(folder):
    assert wordvane.load(folder / "model.wv").update([["a1", "yak"]]).added_words == ["yak"]
