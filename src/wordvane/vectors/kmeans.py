"""Spherical k-means, which gives word classes."""

import numpy as np

from wordvane.parallel import spans
from wordvane.storage.quantized import Matrix
from wordvane.vectors.cosine import unit

BLOCK_ROWS = 4096
MAX_ITERATIONS = 25
TOLERANCE = 0.002  # the share of points that may still change cluster
INIT_SAMPLE = 4096
INIT_TRIALS = 6


def k_means(matrix: Matrix, count: int, seed: int) -> np.ndarray:
    """The cluster of each row. Clusters are numbered in the order of their first rows."""
    points = np.empty(matrix.shape, np.float32)
    blocks = list(spans(len(matrix), BLOCK_ROWS))
    for block in blocks:
        points[block] = unit(matrix[block])
    centroids = _initial_centroids(points, count, np.random.default_rng(seed))
    labels = np.full(len(points), -1)
    sums = np.zeros((count + 1, matrix.shape[1]))  # the last row stands for no cluster yet
    for _ in range(MAX_ITERATIONS):
        moves = 0
        for block in blocks:
            closest = (points[block] @ centroids.T).argmax(axis=1)
            moved = np.flatnonzero(closest != labels[block])
            movers = points[block][moved]
            _add_by_label(sums, closest[moved], movers)
            _add_by_label(sums, labels[block][moved], -movers)
            labels[block], moves = closest, moves + len(moved)
        if moves <= TOLERANCE * len(points):
            break
        used = np.unique(labels)
        centroids[used] = unit(sums[used])
    _, first_rows, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[labels]


def _add_by_label(sums: np.ndarray, labels: np.ndarray, points: np.ndarray) -> None:
    cells = labels[:, None] % len(sums) * sums.shape[1] + np.arange(sums.shape[1])
    np.add.at(sums.reshape(-1), cells.reshape(-1), points.reshape(-1).astype(np.float64))


def _initial_centroids(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007) on a sample."""
    sample = points[random.permutation(len(points))[: max(INIT_SAMPLE, 2 * count)]]
    distances = 2.0 * sample.any(axis=1)
    chosen = []
    for _ in range(count):
        weights = distances + 1e-12
        trials = random.choice(len(sample), INIT_TRIALS, p=weights / weights.sum())
        outcomes = np.minimum(distances, (1 - sample[trials] @ sample.T).clip(0))
        winner = outcomes.sum(axis=1).argmin()
        chosen.append(trials[winner])
        distances = outcomes[winner]
    return sample[chosen]
