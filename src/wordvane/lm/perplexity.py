"""Measuring how well a model predicts streams of held-out text."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from wordvane.lm.blas import score_blocks
from wordvane.lm.markers import NO_CONTEXT, START, UNKNOWN
from wordvane.lm.results import Perplexity, perplexity_of
from wordvane.lm.vocabulary import IDS_PER_STREAM, ScoreStream


def measure_perplexity(
    score_stream: ScoreStream, order: int, streams: Iterable[np.ndarray], threads: int
) -> Perplexity:
    def measure(piece: tuple[np.ndarray, np.ndarray]) -> list[Any]:
        history, stream = piece
        scores = score_stream(np.concatenate(piece))[0][len(history) :]
        unknown = stream == UNKNOWN
        sums = [scores.sum(dtype=np.float64, where=part) for part in (~unknown, unknown)]
        return [*sums, np.count_nonzero(stream == START), len(stream), np.count_nonzero(unknown)]

    measures = score_blocks(measure, _pieces(streams, order), threads)
    known, unknown, *counts = np.sum(measures, axis=0).tolist()
    sentences, length, unknown_words = map(int, counts)
    tokens = length - sentences
    return Perplexity(
        perplexity_of(known + unknown, tokens),
        perplexity_of(known, tokens - unknown_words),
        known + unknown,
        sentences,
        tokens,
        unknown_words,
    )


def _pieces(streams: Iterable[np.ndarray], order: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Short stretches, each after its history, so that threads share even one endless sentence."""
    for stream in streams:
        for start in range(0, len(stream), 2 * IDS_PER_STREAM):
            history = np.append(np.int32(NO_CONTEXT), stream[max(0, start - order + 1) : start])
            yield history, stream[start : start + 2 * IDS_PER_STREAM]
