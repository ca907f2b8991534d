"""What a neural model reads from a stream: each predicted word, and the history before it."""

import numpy as np

from wordvane.lm.markers import NO_CONTEXT, START


def is_predicted(rows: np.ndarray) -> np.ndarray:
    return (rows != START) & (rows != NO_CONTEXT)  # type: ignore[no-any-return]


def histories_at(stream: np.ndarray, places: np.ndarray, reach: int) -> np.ndarray:
    """The rows before each place, the nearest first, back to `<s>`; then -1."""
    rows = stream.take(places[:, None] - np.arange(1, reach + 1), mode="clip")
    rows[:, 1:][np.logical_or.accumulate(~is_predicted(rows[:, :-1]), axis=1)] = NO_CONTEXT
    return rows  # type: ignore[no-any-return]


class Shuffle:
    """Each epoch's batches, with no list of all examples in memory.

    The stream is cut into one stripe for each place in a batch. Every stripe is read in the same
    random order, each from a start of its own.
    """

    def __init__(self, stream: np.ndarray, batch_size: int, seed: int) -> None:
        self.steps = -(-len(stream) // batch_size)
        self._stream, self._seed = stream, seed
        self._stripes = np.arange(0, len(stream), self.steps)
        self._epoch = -1, self._stripes, self._stripes

    def places(self, epoch: int, step: int) -> np.ndarray:
        drawn, order, starts = self._epoch
        if drawn != epoch:
            random = np.random.default_rng([self._seed, epoch])
            order = random.permutation(self.steps)
            starts = random.integers(self.steps, size=len(self._stripes))
            self._epoch = epoch, order, starts
        places = self._stripes + (starts + order[step]) % self.steps
        places = places[places < len(self._stream)]
        return places[is_predicted(self._stream[places])]  # type: ignore[no-any-return]
