"""The quality figures that stand beside every speed."""

import numpy as np
from harness import DATA

import wordvane

ENGLISH = ("questions-words.txt", "wordsim353.tsv", "simlex999.txt")
CHINESE = ("ca8_semantic.txt", "ca8_morphological.txt", "zh_wordsim240.txt")


def scores(vectors, sets=ENGLISH):
    """Analogies among the 30,000 most frequent words, and Spearman's rho for word pairs."""
    return np.array([wordvane.evaluate(vectors, DATA / "eval" / name).score for name in sets])


def shown(values, sets=ENGLISH):
    is_analogy = [name.startswith(("questions", "ca8")) for name in sets]
    cells = zip(values, is_analogy, strict=True)
    return " / ".join(f"{value:.1%}" if share else f"{value:.3f}" for value, share in cells)
