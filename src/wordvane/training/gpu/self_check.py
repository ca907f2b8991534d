"""A trial of each kernel on made-up data before each run, to see that this GPU computes rightly.

Triton has compiled products of transposed tiles wrongly for some GPUs, with no error
(triton-lang/triton#1840 and #6124). The loss might still fall, and the model be quietly worse.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.network.arrays import on_host
from wordvane.network.losses.negative import alias_table
from wordvane.network.windows import type_table
from wordvane.text.corpus import SENTENCE_END
from wordvane.training.gpu.device import upload
from wordvane.training.gpu.plan import CENTERS, NOISE_WORDS, PATH_NODES
from wordvane.training.gpu.sampling import Sampler
from wordvane.training.gpu.tiles import Samples, TileLauncher

DEPTH = PATH_NODES // CENTERS
TOLERANCE = 0.05  # TensorFloat-32 is off by about 0.001, and a misplaced value by far more
CONSEQUENCE = "so it would train wrongly; install another version of Triton, or give device cpu"

# A trial chunk takes a kernel several passes, and the last is not full.
CHUNKS, LENGTH, MARGIN = 2, 2500, 300
SEEDS = 1 << 60, 1 << 61
KEEP = np.array([0, 0.25, 0.75, 1])
NOISE = np.array([0.4, 0.3, 0, 0.2, 0.1])
DEVIATIONS = 6  # chance strays so far once in hundreds of millions of counts


def require_right_draws(sampler: Sampler) -> None:
    """The trial goes through the run's own kernels, with the run's window."""
    for subject, is_right in _verdicts(sampler):
        if not is_right:
            raise WordvaneError(f"a trial draw on this GPU has wrong {subject}, {CONSEQUENCE}")


def _verdicts(sampler: Sampler) -> Iterator[tuple[str, bool]]:
    """Every chunk is the same text, whose word ids are their positions and so show what was kept.

    The rest of a chunk follows exactly from that. What is random must fit its distribution.
    """
    positions, keep = np.arange(LENGTH, dtype=np.int32), np.resize(KEEP, LENGTH)
    is_end, is_unknown = positions % 37 == 0, positions % 41 == 0
    types = upload(type_table(np.where(is_unknown, -1, positions), keep))
    aliases = None if sampler.aliases is None else upload(alias_table(NOISE))
    sampler = replace(sampler, types=types, aliases=aliases, margin=MARGIN, noise_length=LENGTH)
    ids = upload(np.tile(np.where(is_end, SENTENCE_END, positions), (CHUNKS, 1)))
    drawn = [sampler.draw(ids, seed) for seed in SEEDS]
    tokens = np.concatenate([on_host(each.tokens) for each in drawn])
    bounds = np.concatenate([on_host(each.bounds) for each in drawn])

    kept, window_sizes = np.zeros((len(tokens), LENGTH), bool), np.zeros((len(tokens), LENGTH))
    for chunk, end in enumerate(bounds[:, -1]):
        words, sentences, sizes = tokens[chunk, :, :end]
        kept[chunk] = np.isin(positions, words)
        yield "words", np.array_equal(words, positions[kept[chunk]])
        yield "sentences", np.array_equal(sentences, is_end.cumsum()[words])
        expected = words.searchsorted([MARGIN, LENGTH - MARGIN, LENGTH])
        yield "chunk bounds", np.array_equal(bounds[chunk], expected)
        window_sizes[chunk, words] = sizes

    keep[is_end | is_unknown] = 0
    window = sampler.window
    by_size = np.eye(window)[-1] if sampler.fixed_window else np.full(window, 1 / window)
    yield "subsampling", _all_differ(kept)
    for chance in KEEP:  # each apart, since whether a word stays must say nothing of its window
        yield "subsampling", _fits(kept[:, keep == chance], np.array([1 - chance, chance]))
        yield "window sizes", _fits(window_sizes[kept & (keep == chance)] - 1, by_size)
    if aliases is not None:
        noise = np.concatenate([on_host(each.noise) for each in drawn])
        yield "noise words", _all_differ(noise) and _fits(noise, NOISE)


def _all_differ(rows: np.ndarray) -> bool:
    return len({row.tobytes() for row in rows}) == len(rows)


def _fits(values: np.ndarray, chances: np.ndarray) -> bool:
    """Whether the values could be draws of 0, 1, ... with these chances."""
    counts = np.array([np.count_nonzero(values == value) for value in range(len(chances))])
    expected = values.size * chances
    allowed = DEVIATIONS * np.sqrt(expected * (1 - chances))
    return bool(counts.sum() == values.size and (np.abs(counts - expected) <= allowed).all())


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
            raise WordvaneError(f"a trial step on this GPU is off by {error:.0%}, {CONSEQUENCE}")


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
