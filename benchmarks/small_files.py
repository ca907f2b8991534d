"""Vectors at 16, 8 and 4 bits beside float32: the time of a search, and the quality that is kept.

python benchmarks/small_files.py speed      # three minutes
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
OPEN = "import sys, time, wordvane; v = wordvane.load_vectors(sys.argv[1]); "
NEW_PROCESS = {
    "5 queries": "[v.nearest(word) for word in v.words[:5]]",
    "20 queries": "[v.nearest(word) for word in v.words[:20]]",
    "100 queries": "[v.nearest(word) for word in v.words[:100]]",
    "1,000 queries": "[v.nearest(word) for word in v.words[:1000]]",
    "a batch of 10": "v.nearest_batch(v.words[:10])",
    "a batch of 1,000": "v.nearest_batch(v.words[:1000])",
}
SECOND_QUERY = """v.nearest("w1"); began = time.perf_counter()
v.nearest("w2"); print(time.perf_counter() - began)"""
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


def print_ratios(name, measure, contenders, repeats=3):
    """The contenders take turns, so that a change in the machine's load reaches them all."""
    best = np.min([list(map(measure, contenders)) for _ in range(repeats)], axis=0).tolist()
    print_row(name, 1e3 * best[0], *(f"{each / best[0]:.2f}×" for each in best[1:]))


def process_seconds(code, path):
    return run_python("-c", OPEN + code, path).seconds


def command(path):
    return run_python("-m", "wordvane", "nearest", path, "w7")


def second_query_seconds(path):
    return float(run_python("-c", OPEN + SECOND_QUERY, path).output)


def speed():
    for count, dim in SHAPES:
        paths = files(generated(count, dim, "w{}".format)())
        print_header(f"{count:,} × {dim}", "float32, ms", *(f"{bits} bits" for bits in BITS[1:]))
        tables = list(map(wordvane.load_vectors, paths))
        for each in tables:
            each.prepare()
        for name, job in WARM.items():
            repeats = 1 if "batch" in name else 20
            calls = [partial(job, each) for each in tables]
            print_ratios(f"warm, {name}", partial(best_seconds, repeats=repeats), calls)
        print_ratios("cold, the second query alone", second_query_seconds, paths)
        print_ratios("`wordvane nearest`", lambda path: command(path).seconds, paths)
        for name, code in NEW_PROCESS.items():
            print_ratios(f"whole process, {name}", partial(process_seconds, code), paths)
        print_row("`wordvane nearest`, peak MB", *(command(path).peak_megabytes for path in paths))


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
