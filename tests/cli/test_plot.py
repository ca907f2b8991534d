import numpy as np
import pytest

from wordvane import Vectors

pytest.importorskip("matplotlib")
pytest.importorskip("sklearn")


@pytest.fixture
def vectors(tmp_path):
    Vectors(["king", "queen", "007", 1990], np.eye(4) + np.arange(4)).save(tmp_path / "v.wv")
    return tmp_path / "v.wv"


def test_only_the_named_words_are_drawn(command, vectors, tmp_path):
    outcome = command("plot", vectors, "--words", "king", "007", 1990, "-o", tmp_path / "a.svg")
    picture = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert outcome.status == 0
    drawn = [word for word in ("king", "queen", "007", "1990") if f">{word}</text>" in picture]
    assert drawn == ["king", "007", "1990"]


def test_a_missing_loss_curve_is_one_line(command, vectors, tmp_path):
    outcome = command("plot", vectors, "--kind", "loss", "-o", tmp_path / "a.png")
    assert outcome.status == 1
    assert outcome.err.startswith("wordvane: v.wv holds no losses")
