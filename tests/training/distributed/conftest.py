import pytest
from programs import topic_text, write_text

from wordvane.training.distributed import ray
from wordvane.training.distributed.in_process import in_process_pool


@pytest.fixture
def simulated(monkeypatch):
    """Workers are threads of this process."""
    monkeypatch.setattr(ray, "ray_pool", in_process_pool)


@pytest.fixture
def corpus(tmp_path):
    return write_text(tmp_path / "corpus.txt", topic_text())
