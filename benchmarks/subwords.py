"""Subwords beside fastText: time, size and quality; and the largest inputs.

    python benchmarks/subwords.py [JOB...] [--full] [--no-peer] [--seed N]

The jobs are `english`, `chinese`, `fit` (two million words of 300 dimensions; it needs 8 GB) and
`file` (a fastText file of 7 GB, which is sparse). The peer is the `fasttext` program. Its time is
that of reading and saving, plus five times one epoch; `--full` runs all five and scores the result.
"""

import argparse
import random
import struct
import subprocess
import time

import numpy as np
from harness import DATA, WORK, corpus, print_header, print_row, run_python

import wordvane
from wordvane.evaluation.datasets import read_set
from wordvane.evaluation.evaluate import spearman
from wordvane.machine import usable_cores

FASTTEXT_EPOCHS = 5
LARGE_WORDS, LARGE_DIM = 2_000_000, 300
LOOK_UP = """
import sys, wordvane
vectors = wordvane.load_vectors(sys.argv[1])
vectors[sys.argv[2]], vectors["unseenword"]
"""


def analogies(vectors, name):
    result = wordvane.evaluate(vectors, DATA / "eval" / name)
    semantic = [each for each in result.sections if each.covered and "gram" not in each.name]
    right = sum(each.score * each.covered for each in semantic)
    return f"{result.score:.1%}", f"{right / sum(each.covered for each in semantic):.1%}"


def has_vector(vectors, word):
    return word in vectors or vectors.is_composed(word)


def all_pairs(vectors, name):
    """Spearman's rho, where a pair with a word that has no vector counts as similarity 0."""
    pairs = read_set(DATA / "eval" / name, "utf-8")
    found = [
        vectors.similarity(*pair) if all(has_vector(vectors, word) for word in pair) else 0
        for pair in ([word.lower() for word in pair] for pair in pairs.words)
    ]
    return f"{spearman(np.array(found), np.array(pairs.scores)):.3f}"


def typos(vectors):
    """How often a long, frequent word is among the ten nearest to itself less an inner letter."""
    draw, found = random.Random(1), []
    for word in draw.sample([word for word in vectors.words[:10_000] if len(word) >= 8], 1000):
        at = draw.randrange(1, len(word) - 1)
        if (typo := word[:at] + word[at + 1 :]) not in vectors:
            found.append(has_vector(vectors, typo) and word in dict(vectors.nearest(typo)))
    return f"{np.mean(found):.2f}"


def english_scores(vectors):
    pairs = "wordsim353.tsv", "simlex999.txt", "rare_words.txt"
    similarities = [all_pairs(vectors, name) for name in pairs]
    return *analogies(vectors, "questions-words.txt"), *similarities, typos(vectors)


def chinese_scores(vectors):
    sets = "ca8_morphological.txt", "ca8_semantic.txt"
    return *(analogies(vectors, name)[0] for name in sets), all_pairs(vectors, "zh_wordsim240.txt")


def fasttext_seconds(kind, text, epochs):
    command = ["fasttext", kind, "-input", text, "-output", WORK / "fasttext", "-epoch", epochs]
    began = time.perf_counter()
    subprocess.run(
        [*map(str, command), "-thread", str(usable_cores()), "-verbose", "0"], check=True
    )
    return time.perf_counter() - began


def compare(text, tokenised, titles, score, options):
    def report(name, seconds, path, is_trained=True):
        scores = score(wordvane.load_vectors(path)) if is_trained else [""] * len(titles)
        timings.append(seconds)
        print_row(name, seconds, f"{seconds / timings[0]:.2f}×", path.stat().st_size / 1e6, *scores)

    timings, output = [], WORK / "subwords.wv"
    train = "-m", "wordvane", "train", text, "-o", output, "--overwrite", "--seed", options.seed
    run_python(*train, "--subwords", "--epochs", 1)  # so that every kernel is compiled
    print_header(text.stem, "seconds", "to the first", "MB", *titles)
    for flags in [], ["--subwords"]:
        report(" ".join(["wordvane", *flags]), run_python(*train, *flags).seconds, output)
    for kind in () if options.no_peer else ("skipgram", "cbow"):
        if options.full:
            seconds = fasttext_seconds(kind, tokenised(), FASTTEXT_EPOCHS)
        else:
            none, one = (fasttext_seconds(kind, tokenised(), epochs) for epochs in (0, 1))
            seconds = none + FASTTEXT_EPOCHS * (one - none)
        report(f"fastText {kind}", seconds, WORK / "fasttext.bin", options.full)
        for suffix in ".bin", ".vec":
            (WORK / "fasttext").with_suffix(suffix).unlink()


def english(options):
    text = corpus("en_wikipedia")
    titles = "analogies", "semantic", "WordSim-353", "SimLex-999", "rare words", "typos"
    compare(text, lambda: text, titles, english_scores, options)


def chinese(options):
    def segmented():
        if not (path := WORK / "zh_news-segmented.txt").exists():
            path.write_text("".join(" ".join(s) + "\n" for s in wordvane.prepare(text)), "utf-8")
        return path

    text, titles = corpus("zh_news"), ("CA8 morphological", "CA8 semantic", "wordsim-240")
    compare(text, segmented, titles, chinese_scores, options)


def many_words():
    """Halves of real words, joined at random, so that they share n-grams as words do."""
    with corpus("en_wikipedia").open(encoding="utf-8") as text:
        real = [word for word in dict.fromkeys(text.read(30_000_000).split()) if len(word) > 4]
    draw, words = random.Random(1), {}
    while len(words) < LARGE_WORDS:
        words[
            draw.choice(real)[: draw.randint(3, 6)] + draw.choice(real)[-draw.randint(2, 5) :]
        ] = 0
    return list(words)


def fit(_):
    words, source, output = many_words(), WORK / "large.wv", WORK / "large-subwords.wv"
    matrix = np.random.default_rng(0).standard_normal((len(words), LARGE_DIM), np.float32)
    wordvane.Vectors.watching(words, matrix).save(source)
    del matrix
    run = run_python("-m", "wordvane", "convert", source, "-o", output, "--subwords", "--overwrite")
    print_header(
        "convert --subwords", "seconds", "peak MB, the input's pages included", "in MB", "out MB"
    )
    sizes = [path.stat().st_size / 1e6 for path in (source, output)]
    print_row(f"{len(words):,} × {LARGE_DIM}", run.seconds, run.peak_megabytes, *sizes)
    source.unlink()
    output.unlink()


def file(_):
    words, path = many_words(), WORK / "sparse.bin"
    size, row_bytes = len(words), 4 * LARGE_DIM
    with path.open("wb") as sparse:  # the sizes and options of the Common Crawl models
        options = LARGE_DIM, 5, 1, 5, 10, 1, 2, 1, size, 5, 5, 100, 1e-5
        sparse.write(struct.pack("<2i12id3i2q", 793712314, 12, *options, size, size, 0, size, -1))
        sparse.writelines(word.encode() + struct.pack("<xqx", 5) for word in words)
        for rows in 2 * size, size:
            sparse.write(struct.pack("<x2q", rows, LARGE_DIM))
            sparse.seek(rows * row_bytes, 1)
        sparse.truncate()
    run = min(run_python("-c", LOOK_UP, path, words[-1]) for _ in range(3))
    print_header("fastText's file", "seconds, from Python's start", "peak MB")
    print_row(f"{path.stat().st_size / 1e9:.1f} GB", run.seconds, run.peak_megabytes)
    path.unlink()


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (english, chinese, fit, file)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(jobs))
    parser.add_argument("--full", action="store_true", help="train fastText to the end")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.jobs or jobs:
        jobs[name](arguments)
