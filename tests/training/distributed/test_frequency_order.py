import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wordvane.network.losses.hierarchical import HierarchicalSoftmax
from wordvane.network.network import initial_parameters
from wordvane.network.parameters import is_tree
from wordvane.settings.training import ChosenSettings
from wordvane.training.distributed.stepper import FrequencyOrder

SETTINGS = ChosenSettings(architecture="skipgram", loss="hierarchical", dim=4)


@given(st.lists(st.integers(0, 50), min_size=2, max_size=30))
def test_the_renumbered_tree_gives_every_word_its_probability(later_counts):
    counts, random = np.array(later_counts), np.random.default_rng(0)
    parameters = initial_parameters(SETTINGS, np.arange(len(counts), 0, -1))
    order = FrequencyOrder.of(parameters, counts)
    words, nodes = order.rows["input"], order.rows["hierarchical"]
    outputs, hidden = random.normal(size=(len(nodes), 4)), random.normal(size=(1, 4))
    expected = HierarchicalSoftmax(parameters.tree).log_probabilities(outputs, hidden)
    found = HierarchicalSoftmax(order.tree).log_probabilities(outputs[nodes], hidden)
    np.testing.assert_allclose(found, expected[:, words])
    assert is_tree(order.tree, len(counts))
    assert counts[words].tolist() == sorted(later_counts, reverse=True)
    assert order.worker_ids(np.append(words, -1)).tolist() == [*range(len(counts)), -1]


def test_a_fresh_network_keeps_its_order():
    counts = 10_000 // np.arange(1, 300)
    for rows in FrequencyOrder.of(initial_parameters(SETTINGS, counts), counts).rows.values():
        assert np.array_equal(rows, np.arange(len(rows)))
