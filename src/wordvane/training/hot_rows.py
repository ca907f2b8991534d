"""A thread's own copies of the most used rows, which would otherwise bounce between processors."""

from typing import NamedTuple

import numpy as np

from wordvane.jit.compile import inline
from wordvane.jit.constant import value_of
from wordvane.jit.lanes import REGISTER_BYTES, load, store
from wordvane.jit.memory import address_of
from wordvane.network.rows import Rows, padded_copy, prefetch_bytes
from wordvane.training.merge import ONE, merge_row

ROWS_AHEAD = 4  # the shared rows were last written by another processor


class HotRows(NamedTuple):
    rows: Rows
    base: np.ndarray
    """What the copies started from."""

    @classmethod
    def of(cls, rows: Rows) -> "HotRows":
        return cls(rows, padded_copy(rows.own))


@inline
def exchange(hot: HotRows, blank: np.ndarray) -> None:
    """Merges what the copies have learned into the shared rows, and starts them from the result.

    `blank` is a row of zeros.
    """
    row_bytes = value_of(hot.rows.row_bytes)
    for at in range(0, len(hot.base) * row_bytes, row_bytes):
        shared, own = address_of(hot.rows.shared) + at, address_of(hot.rows.own) + at
        base = address_of(hot.base) + at
        prefetch_bytes(shared + ROWS_AHEAD * row_bytes, row_bytes)
        merge_row(shared, own, base, row_bytes, address_of(blank), ONE)
        for offset in range(0, row_bytes, REGISTER_BYTES):
            merged = load(shared, offset)
            store(own, offset, merged)
            store(base, offset, merged)
