"""A matrix at 16, 8 or 4 bits a number, which reads like a float32 array.

A number is its row's scale times an integer code. The codes lie in panels of 32 rows, in the order
that the search kernels read them (`jit/int8_filter.py`), so a mapped file is its own index.
"""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wordvane.parallel import spans
from wordvane.storage.container import Record, require_intact

PANEL = 32
CODE_BIAS = 128
SIGN_BITS = np.uint32(0x80808080).view(np.int32)
RESIDUAL_STEPS = 256
BLOCK_NUMBERS = 1 << 19
# The codes that 4 bits choose among: a Lloyd-Max quantiser for normal numbers, when each row may
# choose its scale and that scale's sign. It has a fifth less error than even steps have.
LEVELS = np.array([-107, -82, -64, -49, -36, -23, -12, 0, 11, 22, 34, 46, 60, 76, 97, 127])


def panel_layout(rows: int, dim: int, bits: int) -> tuple[tuple[int, int, int], type[np.integer]]:
    return (-(-rows // PANEL), -(-dim // 4), PANEL), np.uint16 if bits == 4 else np.int32


@dataclass(frozen=True, eq=False)
class QuantizedMatrix:
    """Indexing gives float32 rows, so whatever reads a block at a time never expands it all."""

    bits: int
    dim: int
    panels: np.ndarray
    """Item `[r // 32, q, r % 32]` holds columns 4q to 4q + 3 of row r, from its low end: a byte
    for each, the code plus 128, or at 4 bits a nibble, the code's position in `LEVELS`."""
    scales: np.ndarray
    steps: np.ndarray
    """Each row's scale divided by its norm; 0 for a row of zeros."""
    errors: np.ndarray
    """How far `step * codes` is from each unit row. Empty if the codes are all there is."""
    residuals: np.ndarray
    """At 16 bits, an int8 row of 256ths to add to each row's 8-bit codes. Otherwise empty."""

    def __post_init__(self) -> None:
        rows, extra = len(self.scales), len(self.scales) * (self.bits == 16)
        expected: list[Any] = [
            (self.panels, *panel_layout(rows, self.dim, self.bits)[::-1]),
            (self.scales, "f4", (rows,)),
            (self.steps, "f4", (rows,)),
            (self.errors, "f4", (rows if len(self.errors) else extra,)),
            (self.residuals, "i1", (extra, self.dim)),
        ]
        fits = all(each.dtype == kind and each.shape == shape for each, kind, shape in expected)
        if self.bits not in (4, 8, 16) or self.dim < 1 or not fits:  # kernels trust these
            raise ValueError(f"its arrays are not {rows:,} rows of {self.dim} at {self.bits} bits")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.dim

    @property
    def dtype(self) -> np.dtype[np.float32]:
        return np.dtype(np.float32)

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, ids: Any) -> np.ndarray:
        """One row, a slice of rows, or the rows of an array of ids of any shape."""
        if isinstance(ids, list):
            ids = np.array(ids, np.intp)
        numbers = self._signed(self._quads(ids))[..., : self.dim].astype(np.float32)
        if self.bits == 16:
            numbers += self.residuals[ids].astype(np.float32) / RESIDUAL_STEPS
        numbers *= self.scales[ids, None]
        return numbers

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        require_intact(self.panels)
        whole = np.empty(self.shape, dtype or np.float32)
        for span in spans(len(self), self._block_rows):
            whole[span] = self[span]
        return whole

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        if other.ndim == 1:
            query = np.zeros(4 * self.panels.shape[1], np.float32)
            query[: self.dim] = other
            return self._code_products(query)[: len(self)] * self.scales  # type: ignore[no-any-return]
        products = np.empty((len(self), other.shape[1]), np.result_type(np.float32, other))
        for span in spans(len(self), self._block_rows):
            np.matmul(self[span], other, out=products[span])
        return products

    def _code_products(self, query: np.ndarray) -> np.ndarray:
        """Of every row of every panel, with a query that is padded to whole quads.

        To put the codes into rows would take longer than to multiply all four bytes of each item
        by all four numbers of its quad, and keep the diagonal.
        """
        quads, products = query.reshape(-1, 4).T, np.empty((len(self.panels), PANEL), np.float32)
        # One for all blocks: malloc would return a new one's pages to the system every time.
        scratch = np.empty((self._block_rows // PANEL, quads.shape[1], 4 * PANEL), np.float32)
        for span in spans(len(self.panels), len(scratch)):
            items, codes = self.panels[span], scratch[: span.stop - span.start]
            codes[...] = self._signed(items) if self.bits == 4 else items.view(np.uint8)
            np.einsum("pbrb->pr", (quads @ codes).reshape(-1, 4, PANEL, 4), out=products[span])
        if self.bits > 4:
            products -= CODE_BIAS * query.sum()
        flat, rows = products.reshape(-1), scratch.reshape(self._block_rows, -1)[:, : self.dim]
        for span in spans(len(self.residuals), len(rows)):
            (fine := rows[: span.stop - span.start])[...] = self.residuals[span]
            flat[span] += fine @ (query[: self.dim] / RESIDUAL_STEPS)
        return flat

    @property
    def norms(self) -> np.ndarray:
        return np.divide(self.scales, self.steps, np.zeros_like(self.scales), where=self.steps != 0)  # type: ignore[no-any-return]

    def without_residuals(self) -> Self:
        """The 8-bit codes alone. The steps and errors still refer to the whole rows."""
        return dataclasses.replace(self, bits=8, residuals=self.residuals[:0])

    def between(self, first: int, end: int) -> Self:
        """A view of some rows, from the start of a panel."""
        return self._with(self.panels[first // PANEL : -(-end // PANEL)], slice(first, end))

    def subset(self, ids: np.ndarray) -> Self:
        """A copy of some rows, with the same codes."""
        require_intact(self.panels)
        quads = np.pad(self._quads(ids), ((0, -len(ids) % PANEL), (0, 0)))
        return self._with(quads.reshape(-1, PANEL, quads.shape[1]).swapaxes(1, 2).copy(), ids)

    def _with(self, panels: np.ndarray, rows: slice | np.ndarray) -> Self:
        arrays = self.scales, self.steps, self.errors, self.residuals
        kept = (each[rows] if len(each) else each for each in arrays)
        return type(self)(self.bits, self.dim, panels, *kept)

    @property
    def _block_rows(self) -> int:
        return (BLOCK_NUMBERS // self.dim // PANEL + 1) * PANEL

    def _quads(self, ids: Any) -> np.ndarray:
        if isinstance(ids, slice):
            start, stop, step = ids.indices(len(self))
            if step == 1:
                panels = self.panels[start // PANEL : -(-stop // PANEL)]
                rows = panels.swapaxes(1, 2).reshape(-1, panels.shape[1])
                return np.ascontiguousarray(rows[start % PANEL :][: max(stop - start, 0)])
            ids = np.arange(start, stop, step)
        panel, place = divmod(ids + (ids < 0) * len(self), PANEL)
        return np.ascontiguousarray(self.panels[panel, :, place])

    def _signed(self, items: np.ndarray) -> np.ndarray:
        """The four codes of each item."""
        signed: np.ndarray = _level_quads().take(items) if self.bits == 4 else items ^ SIGN_BITS
        return signed.view(np.int8)


@functools.cache
def _level_quads() -> np.ndarray:
    """The four int8 codes of every uint16, as an int32."""
    levels = LEVELS.astype(np.uint8).astype(np.uint32)
    pairs = np.add.outer(levels << 8, levels).ravel()
    return np.add.outer(pairs << 16, pairs).ravel().view(np.int32)  # type: ignore[no-any-return]


Matrix = np.ndarray | QuantizedMatrix
"""How vectors are stored. Code that takes either keeps to `shape`, `len`, `[ids]` and `@`."""


def first_rows(matrix: Matrix, count: int | None) -> Matrix:
    """`matrix[:count]`, still as it is stored."""
    if isinstance(matrix, np.ndarray):
        return matrix[:count]
    if count is None or count >= len(matrix):
        return matrix
    return matrix.between(0, count)


def bits_of(matrix: Matrix) -> int:
    return 8 * matrix.itemsize if isinstance(matrix, np.ndarray) else matrix.bits


def stored_array(matrix: Matrix) -> np.ndarray:
    """An array that leads back to the matrix's file, if it is mapped from one."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.panels


def nonzero_rows(matrix: Matrix) -> np.ndarray:
    return np.asarray(matrix.any(axis=1) if isinstance(matrix, np.ndarray) else matrix.steps != 0)


def with_matrix(record: Record, matrix: Matrix) -> Record:
    """The record, with a matrix that `matrix_of` reads back."""
    if isinstance(matrix, np.ndarray):
        return dataclasses.replace(record, arrays={"matrix": matrix, **record.arrays})
    arrays = {name: each for name, each in vars(matrix).items() if isinstance(each, np.ndarray)}
    part = Record("quantized-matrix", {"bits": matrix.bits, "dim": matrix.dim}, arrays)
    return dataclasses.replace(record, parts={"matrix": part, **record.parts})


def matrix_of(record: Record) -> Matrix:
    if (part := record.parts.get("matrix")) is None:
        return record.arrays["matrix"]
    return QuantizedMatrix(part.values["bits"], part.values["dim"], **part.arrays)
