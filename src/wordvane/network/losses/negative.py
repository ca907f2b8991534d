"""Negative sampling: tell the target from a few noise words."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import implements, in_python
from wordvane.jit.constant import Constant, value_of
from wordvane.jit.memory import peek, poke
from wordvane.jit.random import random_bits
from wordvane.network.losses.alias import alias_table, draw
from wordvane.network.losses.base import AHEAD, begin, learn, log_normalized, look_ahead
from wordvane.network.rows import Rows, prefetch_row
from wordvane.network.tile import Step, Workspace, decide, decision_slots, slot_of
from wordvane.network.windows import STREAMS

NOISE_DRAWS = 1 << 60
UNSEEN = -30  # the log weight of a word that the text lacks, against the least likely other
PENDING = 2 * AHEAD  # lists of decisions that are kept at once


class NegativeSampling:
    name = "negative"

    def __init__(self, counts: np.ndarray, negatives: int = 5, exponent: float = 0.75) -> None:
        self.negatives = negatives
        weights = exponent * np.log(np.maximum(counts, 1))
        self.log_noise = log_normalized(np.where(counts > 0, weights, weights.min() + UNSEEN))

    def log_probabilities(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        # The scores estimate log P(w | h) − log(K · noise(w)).
        return log_normalized(hidden @ outputs.T + self.log_noise)

    def untrained_loss(self, shares: np.ndarray) -> float:
        return (1 + self.negatives) * math.log(2)

    def for_kernel(self, outputs: Rows, examples: int) -> "NoiseWords":
        noise = np.zeros((examples // STREAMS + 2, self.negatives), np.int32)
        decisions = np.zeros((PENDING, in_python(decision_slots)(1 + self.negatives)), np.int32)
        return NoiseWords(outputs, Constant(self.negatives), self._aliases, noise, decisions)

    @cached_property
    def _aliases(self) -> np.ndarray:
        return alias_table(np.exp(self.log_noise))


class NoiseWords(NamedTuple):
    outputs: Rows
    negatives: Constant
    aliases: np.ndarray
    noise: np.ndarray
    """A row for every `STREAMS` examples. Fetching noise rows is what training mostly waits on,
    and examples from unrelated places can share them at no cost in quality."""
    decisions: np.ndarray


@implements(begin, NoiseWords)
def _begin(loss: NoiseWords, examples: int, seed: int) -> None:
    for at in range((examples // STREAMS + 2) * loss.noise.shape[1]):
        poke(loss.noise, at, draw(loss.aliases, random_bits(seed + NOISE_DRAWS + at)))


@implements(look_ahead, NoiseWords)
def _look_ahead(loss: NoiseWords, index: int, target: int) -> None:
    negatives = value_of(loss.negatives)
    drawn, start = (
        index // STREAMS * negatives,
        index % PENDING * decision_slots(1 + value_of(loss.negatives)),
    )
    poke(loss.decisions, start, target + 1)
    for at in range(negatives):
        word = peek(loss.noise, drawn + at)
        poke(loss.decisions, start + slot_of(at + 1), -(word + 1) * (word != target))
    prefetch_row(loss.outputs, target)
    at = index % STREAMS  # each example of a group fetches its share of the next group's noise
    while at < negatives:
        prefetch_row(loss.outputs, peek(loss.noise, drawn + negatives + at))
        at += STREAMS


@implements(learn, NoiseWords)
def _learn(loss: NoiseWords, work: Workspace, count: int, step: Step) -> None:
    size = 1 + value_of(loss.negatives)
    start = step.number % PENDING * decision_slots(size)
    decide(loss.outputs, loss.decisions, start, size, work, count, step)
