"""Small files beside float32, and the jobs that take glue code with gensim."""

from functools import partial

from harness import WORK, corpus
from wide.case import PYTHON, WORDVANE, Case, kept, process, warm
from wide.tables import CHINESE, GENSIM, MILLION, TINY, USUAL, agreement, each_word

import wordvane

OUT = WORK / "wide" / "out"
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


def cases():
    for table in USUAL, CHINESE, MILLION:
        for bits in 16, 8, 4:
            yield from small_files(table, bits)
    yield from jobs()


def stored(table, bits):
    return kept(f"{table.stem}-{bits}.wv", lambda path: table.vectors().save(path, bits=bits))


def small_files(table, bits):
    def nearest(bits):
        return each_word("v.nearest(w)", table, v=prepared(bits))

    def batch(bits):
        return warm(partial(prepared(bits).nearest_batch, table.words(200)))

    def command(bits):
        return process(*WORDVANE, "nearest", stored(table, bits), table.words()[0])

    def prepared(bits):
        vectors = wordvane.load_vectors(stored(table, bits))
        vectors.prepare()
        return vectors

    for name, job in ("nearest", nearest), ("200 queries", batch), ("nearest", command):
        interface = "command line" if job is command else "Python"
        sides = partial(job, bits), "float32", partial(job, None)
        yield Case(f"{name} at {bits} bits", interface, table.size, table.name, *sides)


def jobs():
    def queries():
        return kept(
            "queries.txt", lambda path: path.write_text("\n".join(USUAL.words(2000)), "utf-8")
        )

    def table(source, *arguments):
        return process(*WORDVANE, "nearest", source.file(), *arguments, "-o", csv, "--overwrite")

    def their_table(source, *arguments):
        return process(*PYTHON, THEIR_TABLE, source.file(".kv"), csv, *arguments)

    def update():
        arguments = USUAL.file(), corpus("ptb.train"), "--epochs=5", "-o", OUT.with_suffix(".wv")
        return process(*WORDVANE, "update", *arguments, "--overwrite", warm_up=True)

    def their_update():
        model = USUAL.file(".model")
        return process(*PYTHON, THEIR_UPDATE, model, corpus("ptb.train"), OUT.with_suffix(".model"))

    def texts():
        return corpus("ptb.valid").read_text("utf-8").splitlines()

    def transform():
        from wordvane.compat.sklearn import SentenceVectorizer

        return warm(partial(SentenceVectorizer(TINY.vectors()).fit_transform, texts()))

    def their_transform():
        mean, lines = TINY.keyed(GENSIM).get_mean_vector, texts()
        return warm(lambda: [mean(line.split(), pre_normalize=False) for line in lines])

    def their_pca():
        from sklearn.decomposition import PCA

        return warm(partial(PCA(25).fit_transform, USUAL.vectors().matrix))

    def case(feature, interface, source, ours, theirs, peer=GENSIM, **figures):
        return Case(feature, interface, source.size, source.name, ours, peer, theirs, **figures)

    csv = OUT.with_suffix(".csv")
    yield case(
        "table for 2,000 queries",
        "command line",
        USUAL,
        lambda: table(USUAL, "--queries", queries()),
        lambda: their_table(USUAL, queries()),
    )
    sides = partial(table, TINY, "--all"), partial(their_table, TINY)
    yield case("table for every word", "command line", TINY, *sides)
    yield case("update", "command line", USUAL, update, their_update)
    yield case("transformer", "Python", TINY, transform, their_transform, agreement=agreement)
    reduce = lambda: warm(partial(USUAL.vectors().reduced, 25))  # noqa: E731
    yield case("PCA to 25 dimensions", "Python", USUAL, reduce, their_pca, "scikit-learn")
