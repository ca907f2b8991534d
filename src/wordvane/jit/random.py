"""Random numbers as a function of a counter, so that no draw depends on the order of threads."""

import numpy as np

from wordvane.jit.compile import inline


@inline
def random_bits(counter: int | np.integer) -> np.uint64:
    """64 well-mixed bits: the output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def below(bits: np.uint64, bound: int) -> int:
    """A uniform integer in [0, bound), from the upper half of `bits`."""
    return np.intp(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]
