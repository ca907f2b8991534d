"""Approximate search through faiss: a graph proposes rows, and their cosines are exact."""

import os
import sys
from typing import Any

import numpy as np

from wordvane.errors import import_optional
from wordvane.parallel import spans
from wordvane.storage.quantized import Matrix, nonzero_rows
from wordvane.vectors.cosine import unit
from wordvane.vectors.search.brute_force import Matches, rank
from wordvane.vectors.search.exact import Index

LINKS = 24
BUILD_EFFORT = 64
SEARCH_EFFORT = 96
BLOCK_ROWS = 1 << 15


def _after_fork() -> None:
    """OpenMP would wait for ever for its threads, which a fork does not copy."""
    if faiss := sys.modules.get("faiss"):
        faiss.omp_set_num_threads(1)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def approximate_nearest(index: Index, queries: np.ndarray, k: int) -> list[Matches]:
    faiss = import_optional("faiss", extra="approximate")
    graph, rows = index.cached("graph", _graph)
    if not (k := min(k, len(rows))) or not len(queries):
        return [([], []) for _ in queries]
    effort = faiss.SearchParametersHNSW(efSearch=max(SEARCH_EFFORT, 2 * k))
    _, found = graph.search(queries.astype(np.float32), k, params=effort)
    return [
        rank(index.matrix, rows[nodes[nodes >= 0]], query, k)
        for nodes, query in zip(found, queries, strict=True)
    ]


def _graph(matrix: Matrix) -> tuple[Any, np.ndarray]:
    """An HNSW graph of the rows that are not zeros, and the row of each node."""
    faiss = import_optional("faiss", extra="approximate")
    half = faiss.ScalarQuantizer.QT_fp16
    graph = faiss.IndexHNSWSQ(matrix.shape[1], half, LINKS, faiss.METRIC_INNER_PRODUCT)
    graph.hnsw.efConstruction = BUILD_EFFORT
    rows = np.flatnonzero(nonzero_rows(matrix))
    for span in spans(len(rows), BLOCK_ROWS):
        block = unit(matrix[rows[span]]).astype(np.float32)
        if not graph.is_trained:
            graph.train(block)
        graph.add(block)
    return graph, rows
