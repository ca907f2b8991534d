"""Negative sampling: tell the target from a few noise words."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import implements, inline, kernel
from wordvane.jit.lanes import Constant, value_of
from wordvane.jit.memory import address_of, peek, pick, poke, prefetch
from wordvane.jit.random import below, random_bits
from wordvane.network.kernels.rows import MatrixView, prefetch_bytes, prefetch_row, row_address
from wordvane.network.kernels.workspace import OUTPUTS, Workspace, list_decision, tiles_for
from wordvane.network.losses.base import (
    begin,
    list_decisions,
    log_normalized,
    prefetch_ahead,
    shared_decisions,
    target_ahead,
)
from wordvane.network.windows import STREAMS

NOISE_DRAWS = 1 << 60
UNSEEN = -30  # the log weight of a word that the text lacks, against the least likely other
GROUPS_AHEAD = 2  # between the prefetch of a noise row and its use
# A set of noise words serves `STREAMS` examples at once, and so many times again, every `PERIOD`
# turns. By then the streams have left those windows, and the rows are still in the cache.
PERIOD, REUSE = 16, 4
SCALE = 1 << 30
DRAWS_AHEAD = 64  # training pushes the table out of the cache


class NegativeSampling:
    name = "negative"
    group = STREAMS

    def __init__(self, counts: np.ndarray, negatives: int = 5, exponent: float = 0.75) -> None:
        self.negatives = negatives
        weights = exponent * np.log(np.maximum(counts, 1))
        self.log_noise = log_normalized(np.where(counts > 0, weights, weights.min() + UNSEEN))

    def log_probabilities(self, outputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        # The scores estimate log P(w | h) − log(K · noise(w)).
        return log_normalized(hidden @ outputs.T + self.log_noise)

    def untrained_loss(self, frequencies: np.ndarray) -> float:
        return (1 + self.negatives) * math.log(2)

    def for_kernel(self, outputs: MatrixView, examples: int) -> "NegativeKernel":
        noise = np.zeros((examples // STREAMS + 2 + GROUPS_AHEAD, self.negatives), np.int32)
        addresses = np.zeros_like(noise, np.intp)
        return NegativeKernel(outputs, Constant(self.negatives), self._aliases, noise, addresses)

    @cached_property
    def _aliases(self) -> np.ndarray:
        return alias_table(np.exp(self.log_noise))


class NegativeKernel(NamedTuple):
    outputs: MatrixView
    negatives: Constant
    aliases: np.ndarray
    noise: np.ndarray
    """A row of words for each set. Fetching noise rows is what training would mostly wait on, and
    examples whose windows are apart can share them at no cost in quality."""
    addresses: np.ndarray
    """Of those words' rows."""


@inline
def noise_set(turn: int) -> int:
    """The set of the examples from `STREAMS * turn` on."""
    return turn % PERIOD + turn // (PERIOD * REUSE) * PERIOD


@implements(begin, NegativeKernel)
def _begin(loss: NegativeKernel, examples: int, seed: int) -> None:
    turns = examples // STREAMS + 1
    count = min(turns, turns // REUSE + PERIOD) * value_of(loss.negatives)
    sample_aliases(loss.aliases, seed + NOISE_DRAWS, loss.noise, count)
    for at in range(count):
        poke(loss.addresses, at, row_address(loss.outputs, peek(loss.noise, at)))


@implements(list_decisions, NegativeKernel)
def _list_decisions(
    loss: NegativeKernel, work: Workspace, tile: int, index: int, target: int
) -> int:
    negatives: int = value_of(loss.negatives)
    drawn, own = noise_set(index // STREAMS) * negatives, row_address(loss.outputs, target)
    for at in range(negatives):
        noise = peek(loss.addresses, drawn + at)
        list_decision(work, tile, at, noise, -(noise != own))
    list_decision(work, tile, negatives, own, 1)
    for at in range(negatives + 1, tiles_for(negatives + 1) * OUTPUTS):
        list_decision(work, tile, at, address_of(work.zero_row), 0)
    return negatives + 1


@implements(shared_decisions, NegativeKernel)
def _shared_decisions(loss: NegativeKernel) -> int:
    return value_of(loss.negatives)  # type: ignore[no-any-return]


@implements(prefetch_ahead, NegativeKernel)
def _prefetch_ahead(loss: NegativeKernel, targets: np.ndarray, index: int, half: int) -> None:
    negatives, turn = value_of(loss.negatives), index // STREAMS + GROUPS_AHEAD
    if not half:
        prefetch_row(loss.outputs, target_ahead(targets, index))
    at = index % STREAMS + (1 - half) * STREAMS  # the examples of a group take turns
    while at < negatives and turn % (PERIOD * REUSE) < PERIOD:  # only before a set's first use
        noise = peek(loss.addresses, noise_set(turn) * negatives + at)
        prefetch_bytes(noise, value_of(loss.outputs.row_bytes))
        at += 2 * STREAMS


def alias_table(probabilities: np.ndarray) -> np.ndarray:
    """For each slot, the threshold under which it stands for itself, and its alias otherwise."""
    mass = probabilities * len(probabilities)
    aliases = np.arange(len(mass))
    # NumPy's default sort orders equal counts differently on each kind of processor.
    _pair_up(mass, np.argsort(mass, kind="stable"), aliases)
    return np.stack([np.minimum(mass, 1) * SCALE, aliases], axis=1).astype(np.int32)


@inline
def sample_aliases(table: np.ndarray, seed: int, drawn: np.ndarray, count: int) -> None:
    for at in range(count):
        prefetch(table, 2 * below(random_bits(seed + at + DRAWS_AHEAD), len(table)))
        bits = random_bits(seed + at)
        slot = below(bits, len(table))
        stays = np.intp(bits & np.uint64(SCALE - 1)) < peek(table, 2 * slot)
        poke(drawn, at, pick(stays, slot, peek(table, 2 * slot + 1)))


@kernel
def _pair_up(mass: np.ndarray, rising: np.ndarray, aliases: np.ndarray) -> None:
    """Fills each light slot from the heaviest, which is filled from the next once it is light."""
    low, high = 0, len(mass) - 1
    while low < high:
        if mass[rising[high]] < 1:
            light = rising[high]
            high -= 1
        else:
            light = rising[low]
            low += 1
        aliases[light] = rising[high]
        mass[rising[high]] -= 1 - mass[light]
