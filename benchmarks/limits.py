"""One thread's training against what the processor can do at all.

    python benchmarks/limits.py

The floor under the time of a word is its multiply-adds, padding included, at the peak rate. Beside
it stands what its row updates would cost if all were in the second-level cache, or all in memory.
"""

import numpy as np
from harness import best_seconds, corpus, print_header, print_row
from training import MODELS, classic, millions, run_ours, warm_up

import wordvane
from wordvane.jit.compile import kernel
from wordvane.jit.lanes import REGISTER_BYTES, WIDTH, Constant, add_to, fma, load, store
from wordvane.jit.memory import address_of
from wordvane.network.kernels.rows import (
    MatrixView,
    padded_width,
    padded_zeros,
    prefetch_row,
    row_address,
)
from wordvane.network.losses.huffman import depths, huffman_tree
from wordvane.network.windows import STREAMS, keep_probabilities

CHAINS, TURNS = 12, 10_000_000
CACHE_BYTES, MEMORY_BYTES, UPDATES, AHEAD = 400_000, 1_000_000_000, 1_000_000, 8


@kernel
def multiply_and_add(values, size):
    sums, factor = load(address_of(values), size), load(address_of(values), 0)
    for _ in range(TURNS):
        sums = fma(sums, factor, factor)
    store(address_of(values), size, sums)


@kernel
def update_rows(rows, order):
    change = load(address_of(rows.shared), rows.row_bytes)
    for at in range(len(order) - AHEAD):
        prefetch_row(rows, order[at + AHEAD])
        add_to(row_address(rows, order[at]), rows.row_bytes, change)


def multiply_add_seconds():
    """For one register."""
    values, size = padded_zeros(1, CHAINS * WIDTH), Constant(CHAINS * REGISTER_BYTES)
    return best_seconds(lambda: multiply_and_add(values, size)) / (CHAINS * TURNS)


def update_seconds(dim, size):
    """For one row, drawn at random from a matrix of so many bytes."""
    rows = MatrixView.of(padded_zeros(size // (4 * padded_width(dim)), dim))
    order = np.random.default_rng(0).integers(len(rows.shared), size=UPDATES)
    return best_seconds(lambda: update_rows(rows, order)) / UPDATES


def work_of_a_word(text, options):
    """The expected pairs of a hidden row and an output row, and the rows updated."""
    counts = np.sort(text.counts[text.counts >= options["min_count"]])[::-1].astype(np.int64)
    kept = counts * keep_probabilities(counts, options["subsample"])
    # A reach of r loses r(r + 1) context words at a sentence's ends.
    reaches = np.arange(1, options["window"] + 1)
    context = (2 * reaches - reaches * (reaches + 1) * text.sentences / kept.sum()).mean()
    is_skipgram = options["architecture"] == "skipgram"
    if options["loss"] == "hierarchical":
        outputs = written = kept @ depths(huffman_tree(counts)) / kept.sum()
    else:
        outputs = 1 + options["negatives"]
        written = outputs if is_skipgram else 1 + options["negatives"] / STREAMS
    pairs = outputs * (context if is_skipgram else 1)
    return np.array([pairs, (context if is_skipgram else 1) + written]) * kept.sum() / text.tokens


if __name__ == "__main__":
    peak, text = multiply_add_seconds(), wordvane.prepare(corpus("en_wikipedia"))
    print(f"Peak: {WIDTH / peak / 1e9:.0f} billion multiply-adds a second")
    floors = "multiply-adds", "updates in cache", "updates in memory"
    print_header("Model", "ns a word", *(f"{floor}, ns" for floor in floors))
    for model in MODELS:
        options = classic(*model) | {"epochs": 1, "threads": 1}
        warm_up(**options)
        measured = 1e3 / millions(run_ours(corpus("en_wikipedia"), **options))
        (pairs, rows), dim = work_of_a_word(text, options).tolist(), options["dim"]
        # Each pair takes one product for its score and one for each gradient.
        arithmetic = 3 * pairs * padded_width(dim) / WIDTH * peak
        updates = (rows * update_seconds(dim, size) for size in (CACHE_BYTES, MEMORY_BYTES))
        seconds = arithmetic, *updates
        print_row(", ".join(map(str, model)), measured, *(each * 1e9 for each in seconds))
