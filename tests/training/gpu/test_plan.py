"""How much a GPU may do at once. None of this needs torch."""

import dataclasses

import numpy as np
import pytest
from stepping import Setup, skewed_text

from wordvane import WordvaneError
from wordvane.training.gpu.plan import (
    CENTERS,
    MOST_PROGRAMS,
    STABLE_STEP,
    LaunchPlan,
    tokens_in_tile,
)


def plan_for(words, tokens, **options):
    """For a text of so many tokens, whose words are equally frequent."""
    options = {"architecture": "skipgram", "window": 5, "epochs": 5} | options
    setup = Setup([list(range(words))], **options)
    text = setup.epoch_plan.text._replace(ids=np.broadcast_to(0, tokens))
    epoch_plan = dataclasses.replace(
        setup.epoch_plan, text=text, kept=np.full(words, tokens / words)
    )
    return LaunchPlan.of(setup.network.parameters, epoch_plan, setup.settings)


def in_flight(plan):
    return plan.programs * plan.centers


def test_only_a_large_corpus_with_a_large_vocabulary_fills_the_gpu():
    assert in_flight(plan_for(5000, 10**8)) == MOST_PROGRAMS * CENTERS
    assert in_flight(plan_for(5000, 10**5)) < 100
    assert in_flight(plan_for(5000, 1000)) == 1


@pytest.mark.parametrize("words", [2, 60, 1000])
@pytest.mark.parametrize("rate", [0.025, 0.5, 50])
def test_a_small_vocabulary_keeps_its_rate_by_doing_less_at_once(words, rate):
    plan = plan_for(words, 10**9, learning_rate=rate)
    assert plan.input_ceilings.min() >= rate
    assert (in_flight(plan) - 1) * rate * 6 / words <= STABLE_STEP


def test_a_row_that_more_examples_share_has_a_lower_ceiling():
    setup = Setup(skewed_text(20), loss="hierarchical", epochs=1000, learning_rate=1e-4)
    frozen = np.arange(20) == 3
    plan = LaunchPlan.of(setup.with_frozen(frozen).parameters, setup.epoch_plan, setup.settings)
    assert plan.input_ceilings[3] == 0
    products = (plan.input_ceilings * setup.epoch_plan.kept)[~frozen]
    np.testing.assert_allclose(products, products[0], rtol=1e-5)
    assert plan.output_ceilings.argmin() == 0  # the root


@pytest.mark.parametrize("window", range(1, 25))
def test_a_tile_holds_the_whole_window_of_each_centre(window):
    plan = plan_for(5000, 10**8, window=window)
    assert plan.centers >= 1
    assert plan.centers + 2 * window <= tokens_in_tile(window)


def test_a_path_that_no_tile_holds_is_refused():
    setup = Setup([list(range(130))], loss="hierarchical")
    chain = np.int32([[~node, node + 1] for node in range(128)] + [[~128, ~129]])
    parameters = dataclasses.replace(setup.network.parameters, tree=chain)
    with pytest.raises(WordvaneError, match="129 deep"):
        LaunchPlan.of(parameters, setup.epoch_plan, setup.settings)


def test_many_negatives_and_wide_windows_take_smaller_tiles_and_lower_ceilings():
    usual, heavy = plan_for(5000, 10**8), plan_for(5000, 10**8, window=24, negatives=20)
    assert (usual.centers, heavy.centers) == (CENTERS, 2)
    summed = [(in_flight(plan) - 1) * plan.input_ceilings[0] for plan in (usual, heavy)]
    assert summed[0] / summed[1] == pytest.approx(25 / 6 * 20 / 5)
