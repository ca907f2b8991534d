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


def fitted_ngrams(word):
    is_chinese = any("\u4e00" <= character <= "\u9fff" for character in word)
    return set(ngrams(word, 1, 2) if is_chinese else ngrams(word, 3, 6))


def place(ngram):
    return ngram.startswith("<") + 2 * ngram.endswith(">")


def fit(words, matrix, counts, constants, script):
    """The ridge regression, solved exactly. Returns the new matrix and each n-gram's vector."""
    lengths = np.linalg.norm(matrix.astype(float), axis=1, keepdims=True)
    targets, blends = matrix / lengths, constants.blend_of(counts)[:, None]
    if len(words) >= constants.LEAST_WHITENED:
        centred = targets - np.average(targets, 0, counts**0.5)
        variances, axes = np.linalg.eigh(np.cov(targets.T, aweights=counts**0.5))
        targets = centred @ axes @ np.diag(variances**-script.whitening) @ axes.T
        targets /= np.linalg.norm(targets, axis=1, keepdims=True)
        usual = np.exp(
            np.polyval(np.polyfit(np.log(counts), np.log(lengths[:, 0]), 3), np.log(counts))
        )
        blends *= ((usual[:, None] / lengths) ** 3).clip(1 / 3, 3)
    of_words = list(map(fitted_ngrams, words))
    known = sorted(set().union(*of_words))
    has = np.array([[ngram in some for ngram in known] for some in of_words], float)
    places = list(map(place, known))
    variances = constants.VARIANCES[places] * has.sum(axis=0) ** constants.VARIANCE_POWER
    weights = constants.WEIGHTS[places] * has.sum(axis=0) ** constants.WEIGHT_POWER
    design = has / np.sqrt(has @ variances)[:, None]
    covariance = design * variances @ design.T + np.diag(constants.noise_of(counts, script))
    vectors = weights[:, None] * (design.T @ np.linalg.solve(covariance, targets))
    blended = targets + blends * (design @ vectors)
    blended *= lengths / np.linalg.norm(blended, axis=1, keepdims=True)
    return blended, dict(zip(known, vectors, strict=True))
