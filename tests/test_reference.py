"""The reference's gradients are those of its losses."""

import numpy as np
import pytest
import reference

TREE = np.array([[1, ~0], [~2, 2], [~1, ~3]])
WORDS, OFFSETS, TARGET, NOISE = [0, 2, 0], [-2, -1, 1], 1, [3, 1, 3, 0]


@pytest.mark.parametrize("losses", ["negative", "hierarchical", "softmax", "hierarchical+negative"])
@pytest.mark.parametrize(
    ("architecture", "mean"),
    [("skipgram", False), *((name, m) for name in ("cbow", "positional") for m in (False, True))],
)
def test_gradients_match_finite_differences(architecture, mean, losses):
    rows = {"input": 4} | {name: 4 - (name == "hierarchical") for name in losses.split("+")}
    rows |= {"positions": 5} if architecture == "positional" else {}
    random = np.random.default_rng(0)
    matrices = {name: random.normal(size=(count, 3)) for name, count in rows.items()}

    def step():
        loss = reference.scored(matrices, TARGET, NOISE, TREE)
        if architecture == "skipgram":
            return reference.skipgram(matrices, WORDS, loss)
        return reference.cbow(matrices, WORDS, OFFSETS, loss, mean=mean)

    gradients = step()[1]
    for name, matrix in matrices.items():
        undivided = len(WORDS) if mean and name in ("input", "positions") else 1
        for place in np.ndindex(matrix.shape):
            matrix[place] += 1e-5
            above = step()[0]
            matrix[place] -= 2e-5
            below = step()[0]
            matrix[place] += 1e-5
            slope = (below - above) / 2e-5
            assert gradients[name][place] == pytest.approx(undivided * slope, abs=1e-5)
