"""From counts to probabilities: interpolated modified Kneser-Ney (Chen and Goodman 1998).

    P(w | h) = (a(h w) - D(a(h w))) / a(h ·) + γ(h) P(w | h without its first word)

a is the adjusted count, D a discount for a count of 1, 2, or 3 and more, and γ(h) the share that
the discounts took. Maximum likelihood is the same with plain counts and no discounts.
"""

from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import kernel
from wordvane.jit.memory import peek, poke

FALLBACK = (0.5, 1.0, 1.5)


class Discounts(NamedTuple):
    amounts: tuple[float, ...]
    is_fallback: bool = False


NO_DISCOUNTS = Discounts((0.0, 0.0, 0.0))


def estimate_discounts(counts: np.ndarray) -> Discounts:
    """Equation 26 of the paper. It needs a long tail, which tiny texts and characters lack."""
    seen = {count: int(np.count_nonzero(counts == count)) for count in range(1, 5)}
    if seen[1] and seen[2] and seen[3]:
        scale = seen[1] / (seen[1] + 2 * seen[2])
        amounts = tuple(k - (k + 1) * scale * seen[k + 1] / seen[k] for k in (1, 2, 3))
        if min(amounts) > 1e-9:
            return Discounts(amounts)
    return Discounts(FALLBACK, is_fallback=True)


@kernel
def interpolate(
    histories: np.ndarray,
    counts: np.ndarray,
    discounts: np.ndarray,
    raw_counts: np.ndarray,
    prune: int,
    starts: np.ndarray,
    backoffs: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Finds each history's n-grams and γ, and turns their shorter probabilities into their own.

    `discounts` is indexed by count. An n-gram seen at most `prune` times gives all it has to γ.
    """
    end = 0
    for history in range(len(backoffs)):
        start, total, freed = end, 0.0, 0.0
        while end < len(histories) and peek(histories, end) == history:
            count = peek(counts, end)
            total += count
            freed += peek(discounts, min(count, 3)) if peek(raw_counts, end) > prune else count
            end += 1
        poke(starts, history + 1, end)
        poke(backoffs, history, freed / total if total else 1)
        for at in range(start, end):
            own = peek(counts, at) - peek(discounts, min(peek(counts, at), 3))
            poke(probabilities, at, (own + freed * peek(probabilities, at)) / total)
