"""How the changes that several learners made to one row become one change."""

import numpy as np

from wordvane.jit.compile import inline, kernel
from wordvane.jit.lanes import FLOAT_BYTES, REGISTER_BYTES, fma, load, store, total, zeros
from wordvane.jit.memory import address_of

CAUTION = 1.0


@inline
def merge_row(merged: int, own: int, base: int, row_bytes: int, caution: float) -> None:
    overlap = size = zeros(0)
    for offset in range(0, row_bytes, REGISTER_BYTES):
        start = load(base, offset)
        change = load(own, offset) - start
        overlap = fma(change, load(merged, offset) - start, overlap)
        size = fma(change, change, size)
    length = total(size)
    if length != 0:
        weight = min(
            max(np.float32(1) - caution * total(overlap) / length, np.float32(0)), np.float32(1)
        )
        for offset in range(0, row_bytes, REGISTER_BYTES):
            change = load(own, offset) - load(base, offset)
            store(merged, offset, fma(change, weight, load(merged, offset)))


@inline
def copy_row(source: int, destination: int, row_bytes: int) -> None:
    for offset in range(0, row_bytes, REGISTER_BYTES):
        store(destination, offset, load(source, offset))


@inline
def refresh(shared: np.ndarray, own: np.ndarray, base: np.ndarray) -> None:
    for offset in range(0, base.size * FLOAT_BYTES, REGISTER_BYTES):
        value = load(address_of(shared), offset)
        store(address_of(own), offset, value)
        store(address_of(base), offset, value)


@inline
def publish(shared: np.ndarray, own: np.ndarray, base: np.ndarray, caution: float) -> None:
    row_bytes = shared.shape[1] * FLOAT_BYTES
    for at in range(0, len(base) * row_bytes, row_bytes):
        merge_row(
            address_of(shared) + at, address_of(own) + at, address_of(base) + at, row_bytes, caution
        )


@kernel
def merge_replicas(
    shared: np.ndarray,
    replicas: np.ndarray,
    start: int,
    stop: int,
    first: int,
    base: np.ndarray,
    caution: float,
) -> None:
    row_bytes = shared.shape[1] * FLOAT_BYTES
    for row in range(start, stop):
        merged = address_of(shared) + row * row_bytes
        copy_row(merged, address_of(base), row_bytes)
        for turn in range(len(replicas)):
            own = replicas[(first + turn) % len(replicas)] + row * row_bytes
            merge_row(merged, own, address_of(base), row_bytes, caution)
        for replica in replicas:
            copy_row(merged, replica + row * row_bytes, row_bytes)
