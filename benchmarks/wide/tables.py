"""The vectors that the vectors, adapters and explorer topics share, in each tool's files."""

import importlib
import zipfile
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from harness import corpus
from wide.case import kept, warm

import wordvane

GENSIM, ADAPTER = "gensim", "wordvane.compat.gensim"
TOPICS = 500
ASKED = 20


class Table(NamedTuple):
    stem: str
    size: str
    name: str
    make: Callable[[], wordvane.Vectors | wordvane.Model]

    def file(self, suffix=".wv"):
        """`.kv` and `.model` are gensim's own files, and `.akv` is the adapter's."""

        def write(path):
            if suffix == ".wv":
                self.make().save(path)
            elif suffix == ".kv":
                self.vectors().to_gensim().save(str(path))
            elif suffix == ".model":
                self.word2vec(GENSIM).save(str(path))
            elif suffix == ".zip":
                with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                    archive.write(self.file(".bin"), "vectors.bin")
            elif suffix == ".akv":
                self.keyed(ADAPTER).save(path)
            else:
                self.vectors().save(path)

        return kept(self.stem + suffix, write)

    def vectors(self):
        return _vectors(self)

    def keyed(self, package):
        return _keyed(self, package)

    def word2vec(self, package, **options):
        """A model of these words, with random weights."""
        vectors = self.vectors()
        model = models(package).Word2Vec(vector_size=vectors.dim, workers=2, **options)
        model.build_vocab_from_freq(dict(zip(vectors, vectors.counts.tolist(), strict=True)))
        for matrix in model.wv.vectors, model.syn1neg, vars(model).get("syn1", model.syn1neg):
            matrix[:] = np.random.default_rng(0).normal(0, 0.1, matrix.shape)
        return model

    def words(self, count=ASKED):
        vectors = self.vectors()
        return vectors.words[7 :: len(vectors) // count][:count]


@lru_cache(1)
def _vectors(table):
    """In memory, as gensim's are, and not mapped."""
    mapped = wordvane.load_vectors(table.file())
    return wordvane.Vectors(mapped.words, mapped.matrix, mapped.counts)


@lru_cache(2)
def _keyed(table, package):
    vectors = table.vectors()
    keyed = models(package).KeyedVectors(vectors.dim)
    keyed.add_vectors(list(vectors), vectors.matrix)
    keyed.expandos["count"] = np.arange(len(vectors), 0, -1)
    return keyed


def models(package):
    return importlib.import_module(f"{package}.models")


def trained(name, dim, epochs, seed=1):
    options = {"architecture": "cbow", "window": 5, "min_count": 5, "seed": seed}
    return lambda: wordvane.train(corpus(name), dim=dim, epochs=epochs, **options)


def generated(count, dim, key):
    def make():
        random = np.random.default_rng(0)
        matrix = random.standard_normal((count, dim), np.float32)
        matrix += matrix[random.integers(TOPICS, size=count)]
        return wordvane.Vectors(map(key, range(count)), matrix / 4)

    return make


TINY = Table("tiny", "tiny", "1,900 × 32", trained("ptb.valid", 32, 20))
USUAL = Table("english", "usual", "76,000 × 50", trained("en_wikipedia", 50, 3))
MILLION = Table("million", "tenfold", "1,000,000 × 50", generated(1_000_000, 50, "w{}".format))
CHINESE = Table("chinese", "special", "60,000 Chinese × 200", trained("zh_news", 200, 3))
ITEMS = Table(
    "items", "special", "30,000 integers × 512", generated(30_000, 512, lambda row: 10**6 + 7 * row)
)
TABLES = (TINY, USUAL, MILLION, CHINESE, ITEMS)


@cache
def _loop(expression, names):
    return eval(f"lambda words, {', '.join(names)}: [{expression} for w in words]", {"np": np})


def each_word(expression, table, **names):
    """The mean time of an expression over some words `w`, with two more, `a` and `b`, and `few`.

    Its first runs are not timed, so that whatever a tool keeps between queries is ready.
    """
    words = table.words()
    names |= {"a": words[1], "b": words[2], "few": words[3:13]}
    loop, asked = _loop(expression, tuple(names)), words[13:]
    loop(asked * 2, **names)
    return warm(lambda: loop(asked, **names), budget=0.06, share=len(asked))


def agreement(ours, theirs):
    """How many answers are the same: rankings by their words, and numbers to four decimals."""

    def same(one, other):
        if isinstance(one, list) and one and isinstance(one[0], tuple):
            return [pair[0] for pair in one] == [pair[0] for pair in other]
        if isinstance(one, np.ndarray | np.floating | float):
            return np.allclose(one, other, rtol=1e-4, atol=1e-4)
        return one == other

    return f"{sum(map(same, ours, theirs))} of {min(len(ours), len(theirs))} answers the same"
