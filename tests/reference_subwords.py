"""Subwords in plain Python and NumPy, for the fast code to be held to."""

import numpy as np


def ngrams(word, shortest, longest):
    marked = f"<{word}>"
    return [
        marked[start:end]
        for start in range(len(marked))
        for end in range(start + max(shortest, 1), min(start + longest, len(marked)) + 1)
        if end - start > 1 or 0 < start < len(marked) - 1
    ]


def fasttext_buckets(word, shortest, longest, buckets):
    found = []
    for ngram in ngrams(word, shortest, longest):
        value = 2166136261
        for byte in np.frombuffer(ngram.encode(), np.int8).tolist():
            value = (value ^ byte % 2**32) * 16777619 % 2**32
        found.append(value % buckets)
    return found
