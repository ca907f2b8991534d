import numpy as np
import pytest
from programs import SMALL, run_python, topic_purity, topic_text

import wordvane

# Enough words that some rows are merged less often than others.
SAVE_MODELS = """
import sys
import numpy as np
import wordvane
from programs import SMALL

text = [" ".join(f"w{n}" for n in row) for row in np.random.default_rng(0).zipf(1.2, (3000, 20))]
for name, options in {
    "one": {},
    "two": {"threads": 2, "deterministic": True},
    "five": {"threads": 5, "deterministic": True, "architecture": "positional"},
    "tree": {"threads": 3, "deterministic": True, "loss": "hierarchical"},
    "softmax": {"threads": 2, "deterministic": True, "loss": "softmax", "max_vocabulary": 50},
}.items():
    options |= {"stop_words": {"w3", "w4", "w5", "w6"}, "validation": text[:200]}
    wordvane.train(text, **SMALL | options).save(f"{sys.argv[1]}/{name}.wv")
"""


def test_the_same_seed_input_and_threads_give_the_same_bytes_across_processes(tmp_path):
    def saved(name):
        (tmp_path / name).mkdir()
        run_python(SAVE_MODELS, tmp_path / name, PYTHONHASHSEED=name)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first, second, third = map(saved, "123")
    assert len(first) == 5
    assert [name for name in first if not first[name] == second[name] == third[name]] == []


def test_position_weights_beyond_the_rows_of_every_round_are_merged_too():
    options = {"architecture": "positional", "window": 1100, "threads": 3, "deterministic": True}
    model = wordvane.train(topic_text(), **SMALL | options)
    moved = (model.state.parameters.positions != 1).any(axis=1)
    assert (np.flatnonzero(moved) - 1100).tolist() == [*range(-7, 0), *range(1, 8)]
    assert topic_purity(model.vectors) > 0.95


def test_another_seed_gives_other_vectors():
    first, second = (wordvane.train(topic_text(), **SMALL, seed=seed) for seed in (1, 2))
    assert not np.allclose(first.vectors.matrix, second.vectors.matrix, atol=0.01)


@pytest.mark.parametrize("threads", [2, 8])
def test_deterministic_threads_learn_as_much_as_one(threads):
    text = topic_text(5000)
    model = wordvane.train(text, **SMALL | {"threads": threads, "deterministic": True})
    alone = wordvane.train(text, **SMALL)
    assert topic_purity(model.vectors) > 0.95
    assert model.history[-1].loss == pytest.approx(alone.history[-1].loss, rel=0.02)
