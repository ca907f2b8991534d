"""Quality on many threads, with a vocabulary far larger than the hot rows."""

import numpy as np
import pytest
from programs import SMALL

import wordvane
from wordvane.training.cpu.hogwild import HOT_ROWS

TOPICS, TOPIC_WORDS = 50, 100


def zipf(random, count, size):
    weights = 1 / np.arange(1, count + 1)
    return random.choice(count, size, p=weights / weights.sum())


def topic_corpus(sentences, seed):
    """Each sentence has ten words of one topic. Both topics and words follow Zipf's law."""
    random = np.random.default_rng(seed)
    topics = zipf(random, TOPICS, (sentences, 1))
    return wordvane.prepare(TOPIC_WORDS * topics + zipf(random, TOPIC_WORDS, (sentences, 10)))


@pytest.fixture(scope="module")
def held_out_loss():
    corpus, held_out = topic_corpus(30_000, seed=0), topic_corpus(3000, seed=1)

    def train(**options):
        options["noise_exponent"] = 0.75  # as for prose, whose commonest rows are the hottest
        model = wordvane.train(corpus, **SMALL | options, validation=held_out)
        assert len(model.vectors) > 15 * HOT_ROWS
        return model.history[-1].validation_loss

    return train


@pytest.mark.parametrize(
    ("threads", "deterministic", "allowed"), [(2, False, 1.03), (16, False, 1.03), (8, True, 1.08)]
)
def test_threads_learn_about_as_well_as_one(held_out_loss, threads, deterministic, allowed):
    one = held_out_loss(threads=1)
    assert one < 0.25 * 6 * np.log(2)  # a quarter of an untrained network's loss
    # On a busy machine, a thread that is paused for much of so short a run merges stale rows.
    runs = (held_out_loss(threads=threads, deterministic=deterministic) for _ in range(5))
    assert any(loss < allowed * one for loss in runs)
