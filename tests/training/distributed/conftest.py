import pytest
from programs import topic_text, write_text


@pytest.fixture
def corpus(tmp_path):
    return write_text(tmp_path / "corpus.txt", topic_text())
