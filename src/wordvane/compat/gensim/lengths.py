"""Vectors at length 1. gensim's users refresh its norms by hand; these follow every change."""

from typing import Any

import numpy as np

from wordvane.compat.gensim.table import Table
from wordvane.vectors.directions import LEAST_SQUARE, at_length_one

# Measuring one vector alone takes about as long as measuring this many together.
ROWS_PER_LOOKUP = 32


class Lengths(Table):
    def get_vector(self, key: Any, norm: bool = False) -> np.ndarray:
        row = self.get_index(key)
        vector: np.ndarray = self._rows[row]
        if not norm:
            return vector
        if self._lengths is None:
            self._lookups += 1
            if self._lookups * ROWS_PER_LOOKUP < len(self) or self._index.may_change:
                return at_length_one(vector)
            self._lengths = np.where(self.norms**2 > LEAST_SQUARE, self.norms, 0)
        return vector / length if (length := self._lengths[row]) else at_length_one(vector)

    word_vec = get_vector

    @property
    def norms(self) -> np.ndarray:
        return self._index.learnt("norms", lambda rows: np.sqrt(np.vecdot(rows, rows)))  # type: ignore[no-any-return]

    @norms.setter
    def norms(self, stale: object) -> None:
        """Programs reset them after an edit, which is not needed here."""

    def fill_norms(self, force: bool = False) -> None:
        """There is never anything to refresh."""

    def get_normed_vectors(self) -> np.ndarray:
        lengths = self.norms
        return self._rows / np.where(lengths > 0, lengths, 1)[:, None]  # type: ignore[no-any-return]

    def unit_normalize_all(self) -> None:
        self._edit()[:] = self.get_normed_vectors()

    def init_sims(self, replace: bool = False) -> None:
        if replace:
            self.unit_normalize_all()
