"""Vectors at 16, 8 and 4 bits beside float32: the time of a search, and the quality that is kept.

python benchmarks/small_files.py speed      # two minutes
python benchmarks/small_files.py quality    # trains two models first
"""

import sys
from functools import partial

import numpy as np
from harness import DATA, WORK, best_seconds, corpus, print_header, print_row, run_python
from wide.tables import generated

import wordvane

BITS = (None, 16, 8, 4)
SHAPES = ((70_000, 100), (200_000, 300))
SETS = {
    "en_wikipedia": ("questions-words.txt", "wordsim353.tsv", "simlex999.txt"),
    "zh_news": ("ca8_semantic.txt", "ca8_morphological.txt", "zh_wordsim240.txt"),
}
START = "import sys, wordvane; v = wordvane.load_vectors(sys.argv[1]); "
NEW_PROCESS = {
    "one query": "v.nearest('w7')",
    "20 queries": "[v.nearest(word) for word in v.words[:20]]",
    "100 queries": "[v.nearest(word) for word in v.words[:100]]",
    "1,000 queries": "[v.nearest(word) for word in v.words[:1000]]",
    "a batch of 1,000": "v.nearest_batch(v.words[:1000])",
}
WARM = {
    "nearest": lambda v: v.nearest("w777"),
    "3CosMul": lambda v: v.analogy("w1", "w2", "w3", method="multiplicative"),
    "similarities": lambda v: v.similarities("w777"),
    "a batch of 1,000": lambda v: v.nearest_batch(v.words[:1000]),
}


def files(vectors):
    paths = [WORK / f"small-{bits}.wv" for bits in BITS]
    for path, bits in zip(paths, BITS, strict=True):
        vectors.save(path, bits=bits)
    return paths


def speed():
    for count, dim in SHAPES:
        paths = files(generated(count, dim, "w{}".format)())
        print_header(f"{count:,} × {dim}", *(f"{bits or 32} bits" for bits in BITS))
        tables = list(map(wordvane.load_vectors, paths))
        for each in tables:
            each.prepare()
        for name, job in WARM.items():
            repeats = 3 if "batch" in name else 50
            times = (1e3 * best_seconds(partial(job, each), repeats) for each in tables)
            print_row(f"warm, {name}, ms", *times)
        for name, code in NEW_PROCESS.items():
            runs = [min(run_python("-c", START + code, path) for _ in range(2)) for path in paths]
            cells = (f"{run.seconds:.2f} s, {run.peak_megabytes:.0f} MB" for run in runs)
            print_row(f"new process, {name}", *cells)


def quality():
    for name, sets in SETS.items():
        print_header(name, "MB", *sets, "ten nearest kept")
        vectors = wordvane.train(corpus(name)).vectors
        words = vectors.words[:: len(vectors) // 1000]
        exact = [dict(found).keys() for found in vectors.nearest_batch(words)]
        for bits, path in zip(BITS, files(vectors), strict=True):
            stored = wordvane.load_vectors(path)
            scores = [100 * wordvane.evaluate(stored, DATA / "eval" / each).score for each in sets]
            found = map(dict, stored.nearest_batch(words))
            kept = np.mean([len(a & b.keys()) for a, b in zip(exact, found, strict=True)])
            print_row(f"{bits or 32} bits", path.stat().st_size / 1e6, *scores, f"{kept / 10:.1%}")


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    for part in sys.argv[1:] or ("speed", "quality"):
        {"speed": speed, "quality": quality}[part]()
