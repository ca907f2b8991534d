import pytest
from programs import topic_text, write_text

from wordvane.training.cluster import connection
from wordvane.training.cluster.simulated import simulated_team


@pytest.fixture
def simulated(monkeypatch):
    """Workers are threads of this process."""
    monkeypatch.setattr(connection, "ray_team", simulated_team)


@pytest.fixture
def corpus(tmp_path):
    return write_text(tmp_path / "corpus.txt", topic_text())
