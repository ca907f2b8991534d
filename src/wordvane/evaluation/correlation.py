"""Correlations, and how likely they are by chance."""

import math

import numpy as np

INTEGRATION_POINTS = 4001
# Past this many standard deviations the integrand below adds nothing to a float64.
TAIL = 10


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    """NaN if either side does not vary."""
    if len(first) < 2 or not np.ptp(first) or not np.ptp(second):
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    return pearson(_ranks(first), _ranks(second))


def p_value(correlation: float, pairs: int) -> float:
    """The two-sided t-test. By chance, the arcsine of a correlation has the density cosⁿ⁻³."""
    if pairs < 3 or math.isnan(correlation):
        return math.nan

    def mass_above(angle: float) -> float:
        end = min(math.pi / 2, angle + TAIL / math.sqrt(pairs - 2))
        angles = np.linspace(angle, end, INTEGRATION_POINTS)
        return float(np.trapezoid(np.cos(angles) ** (pairs - 3), angles))

    return mass_above(math.asin(abs(correlation))) / mass_above(0)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2
