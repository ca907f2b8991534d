"""Adding keys to KeyedVectors, choosing some of them and putting them in order."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, filterfalse
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wordvane.compat.errors import BadValueError
from wordvane.compat.gensim.table import KEY_TYPES, Table
from wordvane.errors import WordvaneError
from wordvane.vectors.arguments import as_matrix, distinct_keys


class Rearranging(Table):
    def __setitem__(self, keys: Any, weights: ArrayLike) -> None:
        self.add_vectors(keys, weights, replace=True)

    def add_vectors(
        self,
        keys: Any,
        weights: ArrayLike,
        extras: Mapping[str, Sequence[Any]] | None = None,
        replace: bool = False,
    ) -> None:
        """Keys that are already here keep their vectors and attributes, unless `replace`."""
        if isinstance(keys, KEY_TYPES):
            keys, weights = [keys], np.reshape(weights, (1, -1))
        keys, given = self._checked(keys, weights)
        known = self.key_to_index
        is_old = list(map(known.__contains__, keys))
        added = list(filterfalse(known.__contains__, keys)) if any(is_old) else keys
        if replace and len(added) < len(keys):
            self._edit()[[known[key] for key in compress(keys, is_old)]] = given[is_old]
        if added:
            fresh = given if len(added) == len(keys) else given[np.logical_not(is_old)]
            first = self._checked_length()
            self._hold(self._index.grown(fresh))
            known.update(zip(added, range(first, first + len(added)), strict=True))
            self.index_to_key += added
            self.allocate_vecattrs()
        for name, values in (extras or {}).items():
            column = np.asarray(values)
            self.allocate_vecattrs(
                [name], [column.dtype if column.dtype.kind in "biuf" else object]
            )
            rows = np.array([known[key] for key in keys], np.intp)
            is_set = np.logical_not(is_old) | bool(replace)
            self.expandos[name][rows[is_set]] = column[is_set]

    def add_vector(self, key: Any, vector: ArrayLike) -> int:
        """Sets one vector, in the next row that `count` reserved if there is one."""
        row = len(self.key_to_index)
        if key not in self.key_to_index and row < len(self) and self.index_to_key[row] is None:
            self._edit()[row] = self._checked([key], np.reshape(vector, (1, -1)))[1]
            self.index_to_key[row], self.key_to_index[key] = key, row
        else:
            self[key] = vector
        return self.key_to_index[key]

    def sort_by_descending_frequency(self) -> None:
        self._become(self, np.argsort(-self.expandos["count"], kind="stable"))

    def vectors_for_all(
        self, keys: Iterable[Any], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> Self:
        """A new table of those keys that are here. No vector is ever inferred."""
        chosen = type(self)(self.vector_size)
        rows = dict.fromkeys(self.get_index(key) for key in keys if key in self)
        chosen._become(self, np.fromiter(rows, np.intp))
        for column in () if copy_vecattrs else chosen.expandos.values():
            column[:] = 0
        return chosen

    def _checked(self, keys: Iterable[Any], weights: ArrayLike) -> tuple[list[Any], np.ndarray]:
        try:  # not `raised_as`, which would take longer than the check
            listed = distinct_keys(keys)
            return listed, as_matrix(weights, listed, self.vector_size, self._rows.dtype)
        except WordvaneError as error:
            raise BadValueError(str(error)) from error

    def _become(self, source: Table, rows: np.ndarray) -> None:
        source.allocate_vecattrs()
        self.expandos = {name: column[rows] for name, column in source.expandos.items()}
        keys = list(map(source.index_to_key.__getitem__, rows.tolist()))
        self._fill(keys, source._rows[rows])
