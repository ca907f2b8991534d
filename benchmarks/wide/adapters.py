"""The same calls on gensim's KeyedVectors and Word2Vec, and on the adapter's."""

from functools import cache, partial

import numpy as np
from harness import DATA, WORK, corpus
from wide.case import PYTHON, Case, process, warm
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
SCRIPTS = {
    "a script that trains on 100 sentences": """
from {package}.models import Word2Vec
lines = [line.split() for line, _ in zip(open({text!r}, encoding="utf-8"), range(100))]
print(Word2Vec(lines, min_count=1).wv.most_similar("the"))
""",
    "a script that holds wv.vectors for 300 queries": """
from {package}.models import KeyedVectors
wv = KeyedVectors.load_word2vec_format({binary!r}, binary=True)
matrix = wv.vectors
print([wv.most_similar(word) for word in wv.index_to_key[:300]])
""",
}


def cases():
    for table in TINY, USUAL, MILLION, CHINESE, ITEMS:
        for call in SEARCHES + CALLS * (table is USUAL):
            yield both(f"`{call}`", table, partial(keyed_call, table, call), agreement=agreement)
        held = partial(holding, table)
        yield both("`most_similar`, holding `wv.vectors`", table, held, agreement=agreement)
        if table is USUAL:
            yield from whole_tables(table)
    yield both("`Word2Vec` on 100 sentences", TINY, small_training, name="2,000 words")
    for feature, script in SCRIPTS.items():
        table, name = (TINY, "2,000 words") if "Word2Vec" in script else (USUAL, None)
        yield both(feature, table, partial(whole_script, script), name=name)


def both(feature, table, timing, name=None, **figures):
    ours, theirs = partial(timing, ADAPTER), partial(timing, GENSIM)
    return Case(feature, "adapter", table.size, name or table.name, ours, GENSIM, theirs, **figures)


@cache
def load_kernels():
    """As a process that has trained, or has asked many queries, has done."""
    TINY.file()
    import wordvane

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
        return warm(lambda: job(wv, *files), budget=0.2)

    def add_one_by_one(wv, *_):
        grown = type(wv)(wv.vector_size)
        for word in wv.index_to_key[:500]:
            grown[word] = wv[word]

    jobs = {
        "load_word2vec_format": lambda wv, binary, _: wv.load_word2vec_format(binary, binary=True),
        "save_word2vec_format": lambda wv, *_: wv.save_word2vec_format(f"{out}.bin", binary=True),
        "load": lambda wv, _, own: wv.load(own),
        "save": lambda wv, *_: wv.save(f"{out}.kv"),
        "add_vectors": lambda wv, *_: type(wv)(wv.vector_size).add_vectors(
            wv.index_to_key, wv.vectors
        ),
        "wv[word] = vector": add_one_by_one,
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
        yield both(f"`{name}`", table, partial(timed, job))
    for call in MODEL_CALLS:
        yield both(f"`{call}`", table, partial(model_call, table, call))


@cache
def model_of(table, package):
    vectors, model = table.vectors(), models(package).Word2Vec(vector_size=50, hs=1, workers=2)
    model.build_vocab_from_freq(dict(zip(vectors, vectors.counts.tolist(), strict=True)))
    for matrix in model.wv.vectors, model.syn1, model.syn1neg:
        matrix[:] = np.random.default_rng(0).normal(0, 0.1, matrix.shape)
    return model


def model_call(table, call, package):
    return each_word(call, table, model=model_of(table, package))


def small_training(package):
    lines = corpus("ptb.valid").read_text("utf-8").splitlines()[:100]
    job = partial(models(package).Word2Vec, list(map(str.split, lines)), min_count=1)
    return warm(job, budget=0.1, warm_up=True)


def whole_script(script, package):
    files = {"text": str(corpus("ptb.valid")), "binary": str(USUAL.file(".bin"))}
    return process(*PYTHON, script.format(package=package, **files), budget=1)
