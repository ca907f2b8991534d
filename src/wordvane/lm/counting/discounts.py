"""The discounts of modified Kneser-Ney, for counts of 1, 2, and 3 or more."""

from collections.abc import Sequence
from typing import NamedTuple

FALLBACK = (0.5, 1.0, 1.5)


class Discounts(NamedTuple):
    amounts: tuple[float, ...]
    is_fallback: bool = False


NO_DISCOUNTS = Discounts((0.0, 0.0, 0.0))


def estimate_discounts(seen: Sequence[int], fallback: tuple[float, ...] = FALLBACK) -> Discounts:
    """Equation 26 of Chen and Goodman (1998), where `seen[k]` n-grams have the adjusted count k.

    It needs a long tail, which tiny texts and characters lack.
    """
    if seen[1] and seen[2] and seen[3]:
        scale = seen[1] / (seen[1] + 2 * seen[2])
        amounts = tuple(k - (k + 1) * scale * seen[k + 1] / seen[k] for k in (1, 2, 3))
        if min(amounts) > 1e-9:
            return Discounts(amounts)
    return Discounts(fallback, is_fallback=True)
