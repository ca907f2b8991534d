"""Small files beside float32, pickles, and the jobs that take glue code with gensim."""

import csv
import operator
import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from harness import WORK, corpus
from wide.case import PYTHON, WORDVANE, Case, kept, process, warm
from wide.tables import CHINESE, GENSIM, MILLION, TINY, USUAL, agreement, each_word, models
from wide.texts import wikipedia

import wordvane

OUT = WORK / "wide" / "out"
OUR_TABLE = WORK / "wide" / "neighbours.csv"
THEIR_TABLE = """
import csv, sys
from gensim.models import KeyedVectors
v = KeyedVectors.load(sys.argv[1], mmap="r")
words = open(sys.argv[3], encoding="utf-8").read().split() if sys.argv[3:] else v.index_to_key
with open(sys.argv[2], "w", encoding="utf-8", newline="") as file:
    csv.writer(file).writerows(
        (word, rank, *found) for word in words for rank, found in enumerate(v.most_similar(word), 1)
    )
"""
THEIR_UPDATE = """
import sys
from gensim.models import Word2Vec
model = Word2Vec.load(sys.argv[1])
model.build_vocab(corpus_file=sys.argv[2], update=True)
model.train(corpus_file=sys.argv[2], total_words=model.corpus_total_words, epochs=5)
model.save(sys.argv[3])
"""
THEIR_PCA = """
import sys
from gensim.models import KeyedVectors
from sklearn.decomposition import PCA
v = KeyedVectors.load(sys.argv[1], mmap="r")
v.vectors, v.vector_size = PCA(25).fit_transform(v.vectors), 25
v.save(sys.argv[2])
"""


def cases():
    for table in USUAL, CHINESE, MILLION:
        for bits in 16, 8, 4:
            yield from small_files(table, bits)
    yield from jobs()
    for table in USUAL, MILLION:
        yield from pickles(table)


def stored(table, bits):
    return kept(f"{table.stem}-{bits}.wv", lambda path: table.vectors().save(path, bits=bits))


def small_files(table, bits):
    def nearest(bits):
        return each_word("v.nearest(w)", table, v=prepared(bits))

    def batch(bits):
        return warm(partial(prepared(bits).nearest_batch, table.words(200)))

    def command(bits):
        timing = process(*WORDVANE, "nearest", stored(table, bits), table.words()[0])
        return timing._replace(result=[list(map(str.split, timing.result.splitlines()))])

    def convert(bits):
        flags, output = [f"--bits={bits}"] if bits else [], OUT.with_suffix(".wv")
        arguments = "convert", table.file(".bin"), *flags, "-o", output, "--overwrite"
        timing = process(*WORDVANE, *arguments, budget=0.1, warm_up=table is USUAL)
        return timing._replace(result=f"{output.stat().st_size / 1e6:.1f} MB")

    def prepared(bits):
        vectors = wordvane.load_vectors(stored(table, bits))
        vectors.prepare()
        return vectors

    for name, job in ("nearest", nearest), ("200 queries", batch), ("nearest", command):
        interface = "command line" if job is command else "Python"
        sides = partial(job, bits), "float32", partial(job, None)
        feature = f"{name} at {bits} bits"
        yield Case(feature, interface, table.size, table.name, *sides, agreement=same_neighbours)
    sides = partial(convert, bits), "float32", partial(convert, None)
    feature = f"convert to {bits} bits"
    yield Case(feature, "command line", table.size, table.name, *sides, quality=str)


def same_neighbours(ours, theirs):
    pairs = zip(ours, theirs, strict=True)
    shares = [len(dict(one).keys() & dict(other).keys()) / len(other) for one, other in pairs]
    return f"{np.mean(shares):.0%} of the neighbours the same"


def pickles(table):
    def opened(is_peer):
        if is_peer:
            return models(GENSIM).KeyedVectors.load(str(table.file(".kv")), mmap="r")
        return wordvane.load_vectors(table.file())

    def in_pool(is_peer):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            task = partial(pool.submit, operator.getitem, opened(is_peer), table.words()[0])
            return warm(lambda: [task().result()], warm_up=True)

    def round_trip(is_peer):
        def job():
            with OUT.with_suffix(".pickle").open("w+b") as file:
                pickle.dump(vectors, file)
                file.seek(0)
                return [pickle.load(file)[word]]

        vectors, word = opened(is_peer), table.words()[0]
        return warm(job)

    for feature, job in ("send to a worker process", in_pool), ("pickle and unpickle", round_trip):
        sides = partial(job, False), GENSIM, partial(job, True)
        yield Case(feature, "Python", table.size, table.name, *sides, agreement=agreement)


def jobs():
    def queries():
        return kept(
            "queries.txt", lambda path: path.write_text("\n".join(USUAL.words(2000)), "utf-8")
        )

    def table(source, *arguments):
        command = *WORDVANE, "nearest", source.file(), *arguments, "-o", OUR_TABLE, "--overwrite"
        return process(*command)._replace(result=OUR_TABLE)

    def their_table(source, *arguments):
        output = OUT.with_suffix(".csv")
        timing = process(*PYTHON, THEIR_TABLE, source.file(".kv"), output, *arguments)
        return timing._replace(result=output)

    def same_rows(*paths):
        ours, theirs = (
            {tuple(row[:3]) for row in csv.reader(path.read_text("utf-8-sig").splitlines())}
            for path in paths
        )
        return f"{len(ours & theirs):,} of {len(theirs):,} rows the same"

    def update():
        arguments = USUAL.file(), corpus("ptb.train"), "--epochs=5", "-o", OUT.with_suffix(".wv")
        return process(*WORDVANE, "update", *arguments, "--overwrite", warm_up=True)

    def their_update():
        model = USUAL.file(".model")
        return process(*PYTHON, THEIR_UPDATE, model, corpus("ptb.train"), OUT.with_suffix(".model"))

    def texts():
        return wikipedia(0.2).splitlines()

    def transform():
        from wordvane.compat.sklearn import SentenceVectorizer

        return warm(partial(SentenceVectorizer(USUAL.vectors()).fit_transform, texts()))

    def their_transform():
        mean, lines = USUAL.keyed(GENSIM).get_mean_vector, texts()
        return warm(lambda: [mean(line.split(), pre_normalize=False) for line in lines])

    def pca():
        vectors = USUAL.vectors()
        return warm(lambda: vectors.reduced(25).matrix)

    def pca_command():
        output = OUT.with_suffix(".wv")
        timing = process(
            *WORDVANE, "convert", USUAL.file(), "--dim=25", "-o", output, "--overwrite"
        )
        return timing._replace(result=wordvane.load_vectors(output).matrix)

    def their_pca_script():
        timing = process(*PYTHON, THEIR_PCA, USUAL.file(".kv"), output := OUT.with_suffix(".kv"))
        return timing._replace(result=wordvane.load_vectors(output).matrix)

    def variance_kept(matrix):
        whole = USUAL.vectors().matrix.var(axis=0, dtype=float).sum()
        return f"{matrix.var(axis=0, dtype=float).sum() / whole:.1%} of the variance"

    def their_pca():
        from sklearn.decomposition import PCA

        return warm(partial(PCA(25).fit_transform, USUAL.vectors().matrix))

    def case(feature, interface, source, ours, theirs, peer=GENSIM, **figures):
        return Case(feature, interface, source.size, source.name, ours, peer, theirs, **figures)

    yield case(
        "table for 2,000 queries",
        "command line",
        USUAL,
        lambda: table(USUAL, "--queries", queries()),
        lambda: their_table(USUAL, queries()),
        agreement=same_rows,
    )
    sides = partial(table, TINY, "--all"), partial(their_table, TINY)
    yield case("table for every word", "command line", TINY, *sides, agreement=same_rows)
    yield case("update", "command line", USUAL, update, their_update)
    yield case("transformer", "Python", USUAL, transform, their_transform, agreement=agreement)
    sides = pca, their_pca, "scikit-learn"
    yield case("PCA to 25 dimensions", "Python", USUAL, *sides, quality=variance_kept)
    sides = pca_command, their_pca_script, "gensim and scikit-learn"
    yield case("PCA to 25 dimensions", "command line", USUAL, *sides, quality=variance_kept)
