"""Fewer dimensions by principal component analysis."""

import numpy as np

from wordvane.parallel import spans
from wordvane.storage.quantized import Matrix
from wordvane.vectors.cosine import unit

# The first rows are the most frequent words, whose vectors are the best known.
SAMPLE_ROWS = 100_000
BLOCK_ROWS = 4096


def principal_axes(matrix: Matrix, count: int) -> tuple[np.ndarray, float]:
    """The axes as columns, the most important first, and the share of the variance along them.

    Rows count at unit length, as they do in a cosine.
    """
    rows, dim = min(len(matrix), SAMPLE_ROWS), matrix.shape[1]
    products, total, used = np.zeros((dim, dim)), np.zeros(dim), 0
    for span in spans(rows, BLOCK_ROWS):
        block = unit(matrix[span])
        products += block.T @ block
        total, used = total + block.sum(axis=0), used + int(block.any(axis=1).sum())
    variances, axes = np.linalg.eigh(products - np.outer(total, total) / max(used, 1))
    variances, axes = variances[::-1].clip(0), axes[:, ::-1][:, :count]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])  # the same on any machine
    share = variances[:count].sum() / variances.sum() if variances.any() else 1
    return axes.astype(np.float32), float(share)
