"""Files and queries on 200,000 × 300 vectors, memory, and approximate search.

python benchmarks/vectors.py [files] [queries] [open] [approximate]
"""

import sys
import time
from functools import cache, partial

import numpy as np
from gensim.models import KeyedVectors
from harness import WORK, best_seconds, corpus, print_header, print_row, run_python

import wordvane

# Named in full, so that the table that is timed does not change with the defaults.
TRAINING = {"architecture": "skipgram", "dim": 100, "window": 5, "epochs": 5, "min_count": 5}
FRESH = """
import sys, time
from wordvane import load_vectors
path = sys.argv[1]
{setup}
began = time.perf_counter()
{statement}
print(time.perf_counter() - began)
"""


def random_vectors(count, dim):
    matrix = np.random.default_rng(0).standard_normal((count, dim), np.float32) / 4
    return wordvane.Vectors([f"w{row}" for row in range(count)], matrix)


@cache
def trained_vectors():
    if not (path := WORK / "vectors-en_wikipedia.bin").exists():
        wordvane.train(corpus("en_wikipedia"), **TRAINING).vectors.save(path)
    return wordvane.load_vectors(path)


def header(vectors):
    print_header(f"{len(vectors):,} × {vectors.dim}", "gensim, ms", "wordvane, ms", "ratio", "same")


def race(job, peer, ours, same=lambda theirs, ours: "", *, peer_repeats=3, peer_share=1.0):
    """`peer_share` is how much of a long, even job gensim is timed on."""
    results = {}
    their_seconds = best_seconds(lambda: results.update(theirs=peer()), peer_repeats) / peer_share
    time.sleep(0.2)  # BLAS's threads spin for a while after their last job
    our_seconds = best_seconds(lambda: results.update(ours=ours()))
    ratio = f"{their_seconds / our_seconds:.1f}×"
    print_row(job, 1e3 * their_seconds, 1e3 * our_seconds, ratio, same(**results))
    return their_seconds


def fresh_load(job, path, their_seconds):
    """As the first thing that a process does, with whatever it has to load for that."""
    script = FRESH.format(setup="", statement="load_vectors(path)")
    seconds = min(float(run_python("-c", script, path).output) for _ in range(2))
    ratio = f"{their_seconds / seconds:.1f}×"
    print_row(f"{job}, in a new process", 1e3 * their_seconds, 1e3 * seconds, ratio, "")


def same_table(theirs, ours):
    return theirs.index_to_key == list(ours) and np.array_equal(theirs.vectors, ours.matrix)


def same_neighbours(theirs, ours):
    pairs = list(zip(theirs, ours, strict=False))
    return f"{np.mean([list(dict(one)) == list(dict(other)) for one, other in pairs]):.1%}"


def files(vectors):
    peer = vectors.to_gensim()
    peer.expandos["count"] = np.arange(len(peer), 0, -1)
    for name, binary in ("text", False), ("binary", True):
        theirs, ours = (WORK / f"{who}.{'bin' if binary else 'vec'}" for who in ("theirs", "ours"))
        repeats = 3 if binary else 1
        save = partial(peer.save_word2vec_format, theirs, binary=binary)
        race(f"save {name}", save, partial(vectors.save, ours), peer_repeats=repeats)
        load = partial(KeyedVectors.load_word2vec_format, ours, binary=binary)
        our_load = partial(wordvane.load_vectors, ours)
        their_seconds = race(f"load {name}", load, our_load, same_table, peer_repeats=repeats)
        fresh_load(f"load {name}", ours, their_seconds)
        theirs.unlink()
        ours.unlink()


def queries(vectors):
    peer, words = vectors.to_gensim(), vectors.words[:: len(vectors) // 1000][:1000]
    some = words[:200]

    def gensim_nearest():
        return [peer.most_similar(word) for word in some]

    def nearest():
        return [vectors.nearest(word) for word in some]

    race("200 queries, one at a time", gensim_nearest, nearest, same_neighbours)
    batch = partial(vectors.nearest_batch, words)
    race("1,000 queries in a batch", gensim_nearest, batch, same_neighbours, peer_share=0.2)
    held = vectors.edit()
    race("200 queries while `edit()` is held", gensim_nearest, nearest, same_neighbours)
    del held


def opening():
    print_header("open and look one word up", "reader", "ms", "peak MB")
    ours, theirs = WORK / "open.wv", WORK / "open.kv"
    for count in 200_000, 2_000_000:
        vectors = random_vectors(count, 100)
        vectors.save(ours)
        vectors.to_gensim().save(str(theirs))
        gensim = "from gensim.models import KeyedVectors"
        for reader, setup, load, path in [
            ("gensim", gensim, "KeyedVectors.load(path)", theirs),
            ("gensim, mmap", gensim, "KeyedVectors.load(path, mmap='r')", theirs),
            ("wordvane", "", "load_vectors(path)", ours),
            ("wordvane, verify=False", "", "load_vectors(path, verify=False)", ours),
        ]:
            script = FRESH.format(setup=setup, statement=f"{load}['w1234'].sum()")
            run = run_python("-c", script, path)
            print_row(f"{count:,} × 100", reader, 1e3 * float(run.output), run.peak_megabytes)
    for path in WORK.glob("open.*"):
        path.unlink()


def approximate(vectors):
    words = vectors.words[:: len(vectors) // 1000][:1000]
    print_header("search", "first query, s", "1,000 singly, ms", "in a batch, ms", "recall at 10")
    exact = vectors.nearest_batch(words)
    for name, rough in ("exact", False), ("approximate", True):
        nearest = partial(vectors.nearest, approximate=rough)
        batch = partial(vectors.nearest_batch, words, approximate=rough)
        first = best_seconds(partial(nearest, words[0]), 1)
        singly = best_seconds(lambda nearest=nearest: list(map(nearest, words)))
        recall = np.mean([len({*a} & {*b}) / 10 for a, b in zip(exact, batch(), strict=True)])
        print_row(name, first, 1e3 * singly, 1e3 * best_seconds(batch), f"{recall:.1%}")


def main(topics):
    WORK.mkdir(exist_ok=True)
    if large := [topic for topic in (files, queries) if topic.__name__ in topics]:
        header(vectors := random_vectors(200_000, 300))
        for topic in large:
            topic(vectors)
    if "open" in topics:
        opening()
    if "approximate" in topics:
        approximate(trained_vectors())


if __name__ == "__main__":
    main(sys.argv[1:] or ["files", "queries", "open", "approximate"])
