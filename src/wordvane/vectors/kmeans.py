"""Word classes by spherical k-means."""

import numpy as np

from wordvane.parallel import spans
from wordvane.vectors.cosine import unit

BLOCK_ROWS = 4096
MAX_ROUNDS = 25
SETTLED_SHARE = 0.002
SEEDING_ROWS = 4096
SEEDING_TRIALS = 6


def k_means(matrix: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The class of each row. Classes are numbered in the order of their first rows."""
    points = np.empty(matrix.shape, np.float32)
    blocks = list(spans(len(matrix), BLOCK_ROWS))
    for block in blocks:
        points[block] = unit(matrix[block])
    centres = _first_centres(points, count, np.random.default_rng(seed))
    classes = np.full(len(points), -1)
    sums = np.zeros((count + 1, matrix.shape[1]))  # the last row stands for no class yet
    for _ in range(MAX_ROUNDS):
        moves = 0
        for block in blocks:
            closest = (points[block] @ centres.T).argmax(axis=1)
            moved = np.flatnonzero(closest != classes[block])
            movers = points[block][moved]
            _add_by_class(sums, closest[moved], movers)
            _add_by_class(sums, classes[block][moved], -movers)
            classes[block], moves = closest, moves + len(moved)
        if moves <= SETTLED_SHARE * len(points):
            break
        used = np.unique(classes)
        centres[used] = unit(sums[used])
    _, first_rows, classes = np.unique(classes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[classes]


def _add_by_class(sums: np.ndarray, classes: np.ndarray, points: np.ndarray) -> None:
    cells = classes[:, None] % len(sums) * sums.shape[1] + np.arange(sums.shape[1])
    np.add.at(sums.reshape(-1), cells.reshape(-1), points.reshape(-1).astype(np.float64))


def _first_centres(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007) on a sample."""
    sample = points[random.permutation(len(points))[: max(SEEDING_ROWS, 2 * count)]]
    gaps = 2.0 * sample.any(axis=1)
    chosen = []
    for _ in range(count):
        odds = gaps + 1e-12
        trials = random.choice(len(sample), SEEDING_TRIALS, p=odds / odds.sum())
        outcomes = np.minimum(gaps, (1 - sample[trials] @ sample.T).clip(0))
        winner = outcomes.sum(axis=1).argmin()
        chosen.append(trials[winner])
        gaps = outcomes[winner]
    return sample[chosen]
