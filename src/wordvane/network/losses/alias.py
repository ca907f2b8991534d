"""Walker's alias method: a draw from any distribution in one look-up."""

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.memory import peek, pick, poke, prefetch
from wordvane.jit.random import below, random_bits

SCALE = 1 << 30
DRAWS_AHEAD = 64  # training pushes the table out of the cache


def alias_table(probabilities: np.ndarray) -> np.ndarray:
    """For each slot, the threshold under which it stands for itself, and its alias otherwise."""
    mass = probabilities * len(probabilities)
    aliases = np.arange(len(mass))
    _pair_up(mass, np.argsort(mass), aliases)
    return np.stack([np.minimum(mass, 1) * SCALE, aliases], axis=1).astype(np.int32)


@inline
def draw_many(table: np.ndarray, seed: int, drawn: np.ndarray, count: int) -> None:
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
