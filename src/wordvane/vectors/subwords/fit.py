"""Fitting n-gram vectors to trained word vectors, by ridge regression.

A word's direction is modelled as the scaled sum of its n-grams' vectors, plus noise that is larger
for a rare word. That sum is an unknown word's vector. Added to a known word, it shares what words
of similar spelling have learned. docs/how-it-works.md has the formulas.
"""

from typing import NamedTuple

import numpy as np

from wordvane.jit.memory import aligned_zeros
from wordvane.machine import require_memory
from wordvane.parallel import in_order, one_blas_thread, spans
from wordvane.progress import progress_bar
from wordvane.storage.keys import KeyTable
from wordvane.storage.quantized import Matrix
from wordvane.vectors.cosine import unit
from wordvane.vectors.quantization import quantize
from wordvane.vectors.subwords.design import Design, design_of
from wordvane.vectors.subwords.kernels import COLUMNS, Ridge, sweep, weighted_sums
from wordvane.vectors.subwords.ngrams import (
    PLACE_SHIFT,
    FittedNgrams,
    Lengths,
    Subwords,
    is_mostly_syllabic,
    require_spellings,
)

# By an n-gram's place: inside a word, at its start, at its end, or the whole word. The first are
# the variances of their vectors. Endings then count for more in the sums, which helps inflections.
VARIANCES = np.array([1, 3, 0.65, 3])
WEIGHTS = VARIANCES * [1, 1, 1.5, 1]
# Both fall by a power of how many words have the n-gram: a common one says less about each.
VARIANCE_POWER, WEIGHT_POWER = -0.3, -0.25
LEAST_WHITENED = 1000  # words; the mean of fewer is mostly made of the words themselves
LEAST_VARIANCE = 1e-3  # of a direction, beside the largest
SAMPLE_WORDS = 50_000
NORM_POWER, MOST_NORM_FACTOR = 3, 3
SWEEPS = 4
SHUFFLED_RUNS = 4096  # of consecutive words: shuffling speeds convergence, and runs suit the cache
BLOCK_NUMBERS = 1 << 19
WORKING_BYTES = 1 << 30
BYTES_PER_WORD = 500  # for its n-grams
NGRAM_BITS = 8


class Script(NamedTuple):
    """The constants that depend on how most words are written."""

    whitening: float
    """0.5 would make every direction's variance equal."""
    least_noise: float
    noise_of_one: float
    """What is added for a word that was seen once."""


ALPHABETIC, SYLLABIC = Script(0.28, 0.6, 40), Script(0.1, 1.2, 10)


def noise_of(counts: np.ndarray, script: Script) -> np.ndarray:
    """The variance that spelling does not explain. The commonest words are the irregular ones."""
    return script.least_noise + script.noise_of_one / counts + counts / (3e-4 * counts.sum())  # type: ignore[no-any-return]


def blend_of(counts: np.ndarray) -> np.ndarray:
    """How much of its n-grams' sum is added to a word's own direction."""
    return 1.2 + 2.7 * 20 / (20 + counts)  # type: ignore[no-any-return]


def norm_factors(norms: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """What multiplies the blend: a vector that is short for its count has a less sure direction."""
    is_trained, factors = norms > 0, np.ones(len(norms))
    if np.count_nonzero(is_trained) >= LEAST_WHITENED:
        logs, powers = (
            np.log(norms[is_trained], dtype=float),
            np.vander(np.log(counts[is_trained], dtype=float), 4),
        )
        with one_blas_thread():
            usual = powers @ np.linalg.lstsq(powers, logs, rcond=None)[0]
        factors[is_trained] = np.exp(NORM_POWER * (usual - logs))
    return factors.clip(1 / MOST_NORM_FACTOR, MOST_NORM_FACTOR)


def counts_by_rank(words: int) -> np.ndarray:
    """Zipf's law, for a vocabulary whose last word was seen five times."""
    return 5 * (words / np.arange(1, words + 1)) ** 1.35


class Fitted(NamedTuple):
    blended: np.ndarray
    subwords: Subwords


def fit_subwords(
    words: KeyTable,
    matrix: Matrix,
    counts: np.ndarray | None,
    threads: int,
    *,
    blend: bool = True,
    lengths: Lengths | None = None,
) -> Fitted:
    """The n-grams' vectors, and the words' own blended with them, at their old norms.

    Without `blend` the n-grams fit the words' vectors as they are, which the caller keeps.
    `lengths` are those of the n-grams; by default they follow each word's script.
    """
    require_spellings(words)
    needed = 8 * len(words) * matrix.shape[1] + BYTES_PER_WORD * len(words)
    require_memory(needed, "fitting subwords", "keep fewer words, with limit or max_vocabulary")
    # Pretrained words that the corpus lacks have a count of 0, and are not rare for that.
    counts = counts_by_rank(len(words)) if counts is None or counts.min() < 1 else counts
    script = SYLLABIC if is_mostly_syllabic(words) else ALPHABETIC
    strips = list(spans(matrix.shape[1], COLUMNS))
    with progress_bar(len(strips) + 2, stage="fitting subwords") as bar:
        design = design_of(words, lengths, threads)
        bar.update(advance=1)
        directions, norms = _directions(
            matrix, counts if blend else None, script.whitening, threads
        )
        bar.update(advance=1)
        sharing = np.bincount(design.of_words.items).astype(np.float32)
        strengths = _by_row(design, VARIANCES) * sharing**VARIANCE_POWER
        problem = _ridge(design, strengths, noise_of(counts, script))
        weights, discounts = _by_row(design, WEIGHTS), sharing[:, None] ** WEIGHT_POWER
        blends = blend_of(counts) * norm_factors(norms, counts)
        shares = (blends * problem.scales).astype(np.float32)[:, None]
        rows = np.empty((len(weights), matrix.shape[1]), np.float16)

        def fit_strip(columns: slice) -> None:
            width = columns.stop - columns.start
            targets = aligned_zeros((len(words), COLUMNS), np.float32)
            targets[:, :width] = directions[:, columns]
            sums = _solve(problem, targets)
            sums *= discounts
            rows[:, columns] = sums[:, :width]
            weighted_sums(design.of_words, weights, sums, targets)
            targets *= shares
            directions[:, columns] += targets[:, :width]

        at_once = WORKING_BYTES // (4 * COLUMNS * (2 * len(words) + len(rows)))
        for _ in in_order(fit_strip, strips, threads, most=max(1, at_once)):
            bar.update(advance=1)
    directions *= (norms / _norms(directions).clip(1e-20))[:, None]
    # A composed vector then has a fifth to a third of the usual length, as a rare word has.
    ngrams = FittedNgrams(design.hashes, design.rows, WEIGHTS * np.median(norms), lengths)
    return Fitted(directions, Subwords(ngrams, quantize(rows, NGRAM_BITS, threads)))


def _ridge(design: Design, strengths: np.ndarray, noise: np.ndarray) -> Ridge:
    starts, rows = design.of_words
    totals = np.zeros(len(noise), np.float32)
    has_any = np.diff(starts) > 0
    totals[has_any] = np.add.reduceat(strengths[rows], starts[:-1][has_any])
    scales = np.where(has_any, totals, 1) ** -0.5
    return Ridge(design.of_words, strengths, scales, noise.astype(np.float32))


def _by_row(design: Design, by_place: np.ndarray) -> np.ndarray:
    """The total over the n-grams that share each row."""
    return np.bincount(design.rows, by_place[design.hashes >> PLACE_SHIFT]).astype(np.float32)


def _solve(problem: Ridge, targets: np.ndarray) -> np.ndarray:
    random = np.random.default_rng(0)
    duals = aligned_zeros(targets.shape, np.float32)
    sums = aligned_zeros((len(problem.strengths), COLUMNS), np.float32)
    run = len(targets) // SHUFFLED_RUNS + 1
    for _ in range(SWEEPS):
        order = (run * random.permutation(SHUFFLED_RUNS)[:, None] + np.arange(run)).ravel()
        sweep(order[order < len(targets)], problem, targets, duals, sums)
    return sums


def _directions(
    matrix: Matrix, counts: np.ndarray | None, power: float, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows at unit length, and their norms. With counts, they are partly whitened.

    Sharing among words strengthens the directions that are strong already, and this offsets it.
    """
    directions, norms = np.empty(matrix.shape, np.float32), np.empty(len(matrix), np.float32)
    whitening = None
    if counts is not None and len(matrix) >= LEAST_WHITENED:
        whitening = _whitening(matrix, counts, power)

    def fill(block: slice) -> None:
        rows = matrix[block]
        norms[block] = _norms(rows)
        rows = rows / norms[block, None].clip(1e-20)
        if whitening is not None:
            rows = (rows - whitening[0]) @ whitening[1] * (norms[block, None] > 0)
            rows /= _norms(rows)[:, None].clip(1e-20)
        directions[block] = rows

    with one_blas_thread():
        list(in_order(fill, spans(len(matrix), BLOCK_NUMBERS // matrix.shape[1] + 1), threads))
    return directions, norms


def _whitening(matrix: Matrix, counts: np.ndarray, power: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean direction, and a power of the covariance, which leaves the axes in place."""
    step = -(-len(matrix) // SAMPLE_WORDS)
    sample, weights = unit(matrix[np.arange(0, len(matrix), step)]), counts[::step] ** 0.5
    mean = np.average(sample, 0, weights)
    sample -= mean
    sample *= (weights**0.5)[:, None]
    with one_blas_thread():
        variances, axes = np.linalg.eigh(sample.T @ sample)
        relative = (variances / max(variances[-1], 1e-20)).clip(LEAST_VARIANCE)
        return mean.astype(np.float32), (axes * relative**-power @ axes.T).astype(np.float32)


def _norms(rows: np.ndarray) -> np.ndarray:
    squares: np.ndarray = np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
    return np.sqrt(squares).astype(np.float32)  # type: ignore[no-any-return]
