import numpy as np
import pytest

from wordvane import Vectors
from wordvane.vectors.formats import text
from wordvane.vectors.search import exact


@pytest.fixture
def animals():
    rows = {"cat": [1, 0], "kitten": [4, 1], "dog": [1, 1], "car": [0, 3], "void": [-1, 0]}
    return Vectors(rows, list(rows.values()))


@pytest.fixture
def cloud():
    """Rows of very different lengths, so that a search that forgets them is wrong."""
    random = np.random.default_rng(0)
    matrix = random.standard_normal((700, 21)) * random.uniform(0.1, 9, (700, 1))
    return Vectors([f"w{row}" for row in range(700)], matrix)


@pytest.fixture(params=["numpy", "kernel"])
def either_scan(request, monkeypatch):
    monkeypatch.setattr(exact, "worth_loading", lambda *_: request.param == "kernel")
    monkeypatch.setattr(exact, "QUERIES_BEFORE_INT8", 0)


@pytest.fixture(params=["python", "kernel"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(text, "worth_loading", lambda *_: request.param == "kernel")


@pytest.fixture
def written(tmp_path):
    def write(content, name="vectors.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
