"""One tile on made-up rows before each run, to see that this GPU computes what NumPy does.

Triton has compiled products of transposed tiles wrongly for some GPUs, with no error
(triton-lang/triton#1840 and #6124). The loss might still fall, and the model be quietly worse.
"""

from dataclasses import replace

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.network.arrays import on_host
from wordvane.training.gpu.device import upload
from wordvane.training.gpu.plan import CENTERS, NOISE_WORDS, PATH_NODES
from wordvane.training.gpu.tiles import Samples, TileLauncher

DEPTH = PATH_NODES // CENTERS
TOLERANCE = 0.05  # TensorFloat-32 is off by about 0.001, and a misplaced value by far more


def require_right_changes(launcher: TileLauncher) -> None:
    """The tile is a sentence of the words 0, 1, ..., and goes through the run's own kernel."""
    random, window, width = np.random.default_rng(0), launcher.window, launcher.matrices[0].shape[1]
    words = np.arange(launcher.centers + 2 * window, dtype=np.int32)
    centers, noise = words[window:-window], len(words) + np.arange(NOISE_WORDS, dtype=np.int32)
    before = random.standard_normal((2, PATH_NODES, width), np.float32) * (width * window) ** -0.25
    yes, no = np.zeros((2, len(centers), PATH_NODES))
    if launcher.paths:
        starts = DEPTH * np.arange(len(words) + 1, dtype=np.int64)
        nodes, branches = np.arange(starts[-1]) % PATH_NODES, random.integers(2, size=starts[-1])
        decisions = (2 * nodes + branches).astype(np.int32)
        launcher = replace(launcher, paths=[upload(decisions), upload(starts)])
        for at, path in enumerate(starts[centers, None] + np.arange(DEPTH)):
            yes[at, nodes[path]], no[at, nodes[path]] = 1 - branches[path], branches[path]
    else:
        yes[centers - window, centers], no[:, noise] = 1, launcher.settings.negatives / NOISE_WORDS

    unlimited = upload(np.ones(PATH_NODES, np.float32))
    launcher = replace(launcher, matrices=list(map(upload, before)), ceilings=[unlimited] * 2)
    tokens = np.stack([words, 0 * words, 0 * words + window])
    bounds = np.array([window, window + len(centers), len(words)], np.int32)
    launcher.learn(Samples(*(upload(each[None]) for each in (tokens, bounds, noise))), 1.0)

    distances = np.abs(centers[:, None] - np.arange(PATH_NODES))
    links = ((distances > 0) & (distances <= window)).astype(float)
    expected = _changes(launcher, before, links, yes, no)
    for matrix, start, changes in zip(launcher.matrices, before, expected, strict=True):
        error = np.linalg.norm(on_host(matrix) - start - changes) / np.linalg.norm(changes)
        if not error < TOLERANCE:
            raise WordvaneError(
                f"a trial step on this GPU is off by {error:.0%}, so it would train wrongly; "
                "install another version of Triton, or give device cpu"
            )


def _changes(
    launcher: TileLauncher, matrices: np.ndarray, links: np.ndarray, yes: np.ndarray, no: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The formulas of `tiles`, where each centre has a weight on each row's yes and on its no."""
    (hidden, outputs), is_skipgram = matrices, launcher.settings.architecture == "skipgram"
    if is_skipgram:
        yes, no = links.T @ yes, links.T @ no
    else:
        hidden = (
            links @ hidden / (2 * launcher.window if launcher.settings.combine == "mean" else 1)
        )
    gains = yes - (yes + no) / (1 + np.exp(-hidden @ outputs.T))
    return gains @ outputs if is_skipgram else links.T @ gains @ outputs, gains.T @ hidden
