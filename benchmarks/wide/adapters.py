"""The same calls on gensim's KeyedVectors and Word2Vec, and on the adapter's."""

from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec

from harness import DATA, WORK, corpus
from wide.case import PYTHON, Case, kept, process, warm
from wide.tables import (
    ADAPTER,
    CHINESE,
    GENSIM,
    ITEMS,
    MILLION,
    TINY,
    USUAL,
    agreement,
    each_word,
    models,
)

import wordvane

SEARCHES = ["wv.most_similar(w)", "wv.most_similar_cosmul([w, a], [b])"]
CALLS = [
    "wv[w]",
    "w in wv",
    "wv[few]",
    "wv.get_vector(w, norm=True)",
    "wv.similarity(w, a)",
    "wv.n_similarity(few, few[:3])",
    "wv.get_mean_vector(few)",
    "wv.doesnt_match(few)",
    "wv.most_similar_to_given(w, few)",
    "wv.distances(w, few)",
    "wv.distances(w)",
    "wv.rank(w, a)",
    "wv.most_similar([w, a], [b])",
    "wv.most_similar(w, restrict_vocab=1000)",
    "wv.most_similar(w, topn=None)",
    "wv.similar_by_vector(wv[w])",
]
MODEL_CALLS = ["model.predict_output_word(few)", "model.score([few])", "model.score([few] * 100)"]
OPENING = """
from {package}.models import Word2Vec
print(Word2Vec.load({model!r}).wv.most_similar("the"))
"""
TRAINING = """
from {package}.models import Word2Vec
lines = [line.split() for line, _ in zip(open({text!r}, encoding="utf-8"), range(100))]
print(Word2Vec(lines, min_count=1).wv.most_similar("the"))
"""
HOLDING = """
from {package}.models import KeyedVectors
wv = KeyedVectors.load_word2vec_format({binary!r}, binary=True)
matrix = wv.vectors
print([wv.most_similar(word) for word in wv.index_to_key[:300]])
"""


def cases():
    for table in TINY, USUAL, MILLION, CHINESE, ITEMS:
        searches = SEARCHES[:1] if table is ITEMS else SEARCHES  # gensim's cosmul takes no ids
        for call in searches + CALLS * (table is USUAL):
            yield both(f"`{call}`", table, partial(keyed_call, table, call), agreement=agreement)
        held = partial(holding, table)
        yield both("`most_similar`, holding `wv.vectors`", table, held, agreement=agreement)
        if table is USUAL:
            yield from whole_tables(table)
    for table, kind in (
        (USUAL, "Word2Vec"),
        (USUAL, "FastText"),
        (USUAL, "Phrases"),
        (USUAL, "KeyedVectors"),
        (MILLION, "KeyedVectors"),
    ):
        yield both(f"`{kind}.load` of gensim's file", table, partial(loading, table, kind))
    yield both("`simple_preprocess`", USUAL, preprocessing, "3,400 lines", agreement=agreement)
    yield both("`glove2word2vec`", USUAL, adding_a_header, "5,000 × 50", agreement=agreement)
    distances = partial(keyed_call, USUAL, "wv.wmdistance(few, [w, a, b])")
    compared = both("`wv.wmdistance`", USUAL, distances, agreement=agreement)
    yield compared if find_spec("ot") else replace(compared, peer="", theirs=None)  # it needs POT
    yield both("a script that opens gensim's `.model`", USUAL, partial(whole_script, OPENING))
    yield both("`Word2Vec(lists)`", TINY, partial(training, 100), name="100 sentences")
    skipgram = partial(training, None, sg=1, vector_size=50, epochs=1, min_count=5, workers=2)
    yield both("`Word2Vec(lists, sg=1)`", USUAL, skipgram, name="0.9 M words, 1 epoch")
    yield both("a script that trains", TINY, partial(whole_script, TRAINING), name="100 sentences")
    yield both(
        "a script that holds `wv.vectors` for 300 queries", USUAL, partial(whole_script, HOLDING)
    )


def both(feature, table, timing, name=None, **figures):
    ours, theirs = partial(timing, ADAPTER), partial(timing, GENSIM)
    return Case(feature, "adapter", table.size, name or table.name, ours, GENSIM, theirs, **figures)


@cache
def load_kernels():
    """As a process that has trained, or has asked many queries, has done."""
    wordvane.load_vectors(TINY.file()).prepare()


def keyed_call(table, call, package):
    load_kernels()
    return each_word(call, table, wv=table.keyed(package))


def holding(table, package):
    load_kernels()
    wv = table.keyed(package)
    return each_word("wv.most_similar(w)", table, wv=wv, matrix=wv.vectors)


def whole_tables(table):
    out = WORK / "wide" / "out"

    def saved(package):
        return str(table.file(".kv" if package == GENSIM else ".akv"))

    def timed(job, package):
        wv, files = table.keyed(package), (table.file(".bin"), saved(package))
        return warm(lambda: job(wv, *files), budget=0.15)

    def add_one_by_one(wv, *_):
        grown = type(wv)(wv.vector_size)
        for word in wv.index_to_key[:5000]:
            grown[word] = wv[word]

    jobs = {
        "load_word2vec_format": lambda wv, binary, _: wv.load_word2vec_format(binary, binary=True),
        "save_word2vec_format": lambda wv, *_: wv.save_word2vec_format(f"{out}.bin", binary=True),
        "load": lambda wv, _, own: wv.load(own),
        "save": lambda wv, *_: wv.save(f"{out}.kv"),
        "add_vectors": lambda wv, *_: type(wv)(wv.vector_size).add_vectors(
            wv.index_to_key, wv.vectors
        ),
        "wv[word] = vector for 5,000 new words": add_one_by_one,
        "vectors_for_all": lambda wv, *_: wv.vectors_for_all(wv.index_to_key[::10]),
        "get_normed_vectors": lambda wv, *_: wv.get_normed_vectors(),
        "evaluate_word_pairs": lambda wv, *_: wv.evaluate_word_pairs(
            DATA / "eval" / "wordsim353.tsv"
        ),
        "evaluate_word_analogies": lambda wv, *_: wv.evaluate_word_analogies(
            DATA / "eval" / "questions-words.txt", restrict_vocab=5000
        ),
    }
    for name, job in jobs.items():
        yield both(name, table, partial(timed, job))
    for call in MODEL_CALLS:
        yield both(f"`{call}`", table, partial(model_call, table, call))


@cache
def model_of(table, package):
    return table.word2vec(package, hs=1)


def model_call(table, call, package):
    return each_word(call, table, model=model_of(table, package))


def training(count, package, **options):
    lines = list(map(str.split, corpus("ptb.train").read_text("utf-8").splitlines()[:count]))
    train = partial(models(package).Word2Vec, **{"min_count": 1} | options)
    train(lines[:100])
    return warm(partial(train, lines), budget=0.2)


def loading(table, kind, package):
    def write(path):
        if kind == "Phrases":
            made = models(GENSIM).Phrases(models(GENSIM).word2vec.LineSentence(corpus("ptb.train")))
        else:
            made, vectors = models(GENSIM).FastText(vector_size=50, bucket=200_000), table.vectors()
            made.build_vocab_from_freq(dict(zip(vectors, vectors.counts.tolist(), strict=True)))
        made.save(str(path))

    suffix = {"Word2Vec": ".model", "KeyedVectors": ".kv"}.get(kind)
    path = table.file(suffix) if suffix else kept(f"gensim.{kind}", write)
    return warm(partial(getattr(models(package), kind).load, str(path)), warm_up=True)


def preprocessing(package):
    split = import_module(f"{package}.utils").simple_preprocess
    lines = corpus("ptb.valid").read_text("utf-8").splitlines()
    return warm(lambda: list(map(split, lines)))


def adding_a_header(package):
    def write(path):
        path.write_bytes(b"".join(USUAL.file(".vec").read_bytes().splitlines(True)[1:5001]))

    convert = import_module(f"{package}.scripts.glove2word2vec").glove2word2vec
    return warm(partial(convert, str(kept("glove.txt", write)), str(WORK / "wide" / "out.txt")))


def whole_script(script, package):
    files = {"text": str(corpus("ptb.valid")), "binary": str(USUAL.file(".bin"))}
    files["model"] = str(USUAL.file(".model"))
    command = *PYTHON, script.format(package=package, **files)
    return process(*command, budget=1, warm_up=package == ADAPTER)
