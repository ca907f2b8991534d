import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from programs import SMALL

import wordvane
from wordvane.network.losses.negative import SCALE, alias_table


@given(st.lists(st.floats(1e-9, 1e3) | st.sampled_from([0.0, 1.0]), min_size=1).filter(any))
def test_an_alias_table_holds_its_distribution(weights):
    probabilities = np.array(weights) / sum(weights)
    thresholds, aliases = alias_table(probabilities).T
    stays = thresholds / SCALE
    held = (stays + np.bincount(aliases, 1 - stays, len(weights))) / len(weights)
    assert held == pytest.approx(probabilities, abs=1e-8)


@pytest.mark.parametrize("exponent", [0.75, 0, 1, -0.5])
def test_training_draws_noise_by_count_and_never_against_the_target(exponent):
    """From equal inputs at a tiny rate, an output row counts its yeses less its noes."""
    counts, rate = np.array([50_000, 20_000, 8000, 1500, 500]), 1e-9
    tokens = np.random.default_rng(0).permutation(np.repeat(range(5), counts))
    options = {"learning_rate": rate, "final_learning_rate": rate, "epochs": 1}
    model = wordvane.train(
        tokens.reshape(-1, 2),
        init=wordvane.Vectors(range(5), np.ones((5, SMALL["dim"]))),
        **SMALL | options | {"noise_exponent": exponent},
    )
    noes = counts - model.output_vectors[:, 0] * 2 / rate
    draws = SMALL["negatives"] * (counts.sum() - counts)
    expected = draws * reference.noise_distribution(counts, exponent)
    assert (np.abs(noes - expected) < 10 * np.sqrt(expected)).all()  # examples share their draws
