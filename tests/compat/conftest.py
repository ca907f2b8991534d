import numpy as np
import pytest

TOPICS = [[f"{letter}{number}" for number in range(12)] for letter in "abcd"]


@pytest.fixture(scope="session")
def gensim():
    return pytest.importorskip("gensim")


@pytest.fixture(scope="session")
def sentences():
    """Each keeps to one of four topics, whose words share a first letter."""
    random, shares = np.random.default_rng(0), 1 / np.arange(2, 14)
    return [random.choice(TOPICS[at % 4], 8, p=shares / shares.sum()).tolist() for at in range(800)]
