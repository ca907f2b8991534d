"""Where a plot's labels go so that none overlap. The page does the same, in labels.js."""

import numpy as np

SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (0.8, 1), (0.8, -1), (-0.8, 1), (-0.8, -1)])


def label_offsets(
    dots: np.ndarray, sizes: np.ndarray, page: np.ndarray, radius: float
) -> np.ndarray:
    """From each dot to the centre of its label, or NaN where there is no room.

    Labels are served in order. Each takes the free side that hides the fewest other dots.
    """
    offsets = np.full(dots.shape, np.nan)
    centres, halves = np.empty((2, 0, 2))
    for at in np.flatnonzero((sizes < page).all(axis=1)):
        dot, half = dots[at], sizes[at] / 2
        if _overlaps(dot[None], centres, halves).any():
            continue
        choices = dot + SIDES * (half + radius + 1)
        hidden = _overlaps(choices, dots, half + radius)
        is_free = ~_overlaps(choices, centres, half + halves).any(axis=1)
        is_free &= ~hidden[:, np.isfinite(offsets[:, 0])].any(axis=1)
        is_free &= ((choices >= half) & (choices <= page - half)).all(axis=1)
        if is_free.any():
            centre = choices[np.where(is_free, hidden.sum(axis=1), np.inf).argmin()]
            offsets[at] = centre - dot
            centres, halves = np.vstack([centres, centre]), np.vstack([halves, half])
    return offsets


def _overlaps(some: np.ndarray, others: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """For each pair of centres, whether they are within `reach` along both axes."""
    return (np.abs(some[:, None] - others) < reach).all(axis=2)  # type: ignore[no-any-return]
