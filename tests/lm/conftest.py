import numpy as np
import pytest

import wordvane


@pytest.fixture(scope="session")
def draw_texts():
    """Sentences in which each word depends on the one before, with a long tail of rare words."""

    def draw(count, seed=0):
        random, texts = np.random.default_rng(seed), []
        for length in random.integers(1, 14, count):
            steps = np.minimum(random.zipf(1.6, length), 400)
            words = np.where(random.random(length) < 0.6, steps.cumsum() % 37, steps)
            texts.append(" ".join(f"w{word}" for word in words))
        return texts

    return draw


@pytest.fixture(scope="session")
def texts(draw_texts):
    return draw_texts(1500)


@pytest.fixture(scope="session")
def held_out(draw_texts):
    return draw_texts(200, seed=1)


@pytest.fixture(scope="session")
def model(texts):
    return wordvane.train_lm(texts, order=4)
