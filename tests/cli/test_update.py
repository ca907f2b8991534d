import json

import pytest

import wordvane

OLD, NEW = ["the cat sat on the mat"] * 50, ["the otter sat on the log"] * 30


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.txt").write_text("\n".join(NEW))
    trained = wordvane.train(OLD, dim=4, epochs=2, seed=5, min_count=40, threads=1)
    trained.save("old.wv")
    return trained


@pytest.mark.parametrize("options", [{}, {"seed": 1, "min_count": 2, "epochs": 3}])
def test_it_gives_what_python_does_and_changes_only_the_settings_typed(command, model, options):
    options = options | {"threads": 1}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    outcome = command("update", "old.wv", "new.txt", "-o", "new.wv", "--json", *flags)
    expected = model.update("new.txt", **options)
    updated = wordvane.load("new.wv")
    assert json.loads(outcome.out)["added_words"] == expected.added_words
    assert ("otter" in updated.vectors) == ("min_count" in options)
    assert updated.settings.seed == options.get("seed", 5)
    assert updated.vectors.matrix.tobytes() == model.vectors.matrix.tobytes()


def test_neither_the_model_nor_the_text_is_written_over(command, model):
    for output in "old.wv", "new.txt":
        assert "is an input too" in command("update", "old.wv", "new.txt", "-o", output).err


def test_training_with_bits_writes_vectors_which_cannot_be_updated(command, model):
    train = "train", "new.txt", "--dim", 4, "--epochs", 1, "--bits", 8, "-o"
    assert "holds something other" in command(*train, "old.wv").err
    assert "only the vectors" in command(*train, "small.wv").err
    assert wordvane.load("small.wv").bits == 8
    assert "--init" in command("update", "small.wv", "new.txt", "-o", "new.wv").err
