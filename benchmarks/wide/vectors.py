"""Files, queries, evaluation and comparison, in Python and on the command line."""

import ast
import zipfile
from functools import partial

import numpy as np
import rapidfuzz
from harness import DATA, WORK
from wide.case import AVX2, PYTHON, WORDVANE, Case, process, warm
from wide.tables import (
    CHINESE,
    GENSIM,
    ITEMS,
    MILLION,
    TABLES,
    TINY,
    USUAL,
    Table,
    agreement,
    each_word,
    models,
    trained,
)

import wordvane

# gensim handles text at an even, slow pace, so it is timed on about this many numbers.
PEER_NUMBERS = 300_000
SEARCHES = {
    "nearest": ("v.nearest(w)", "v.most_similar(w)"),
    "analogy": ("v.analogy(a, b, w)", "v.most_similar([b, w], [a])"),
    "3CosMul": (
        "v.analogy(a, b, w, method='multiplicative')",
        "v.most_similar_cosmul([b, w], [a])",
    ),
    "similarities": ("v.similarities(w)", "v.most_similar(w, topn=None)"),
}
SMALL_QUERIES = {
    "nearest 100": ("v.nearest(w, 100)", "v.most_similar(w, topn=100)"),
    "nearest in the top": ("v.nearest(w, top=1000)", "v.most_similar(w, restrict_vocab=1000)"),
    "nearest among ten": ("v.nearest(w, 1, among=few)[0][0]", "v.most_similar_to_given(w, few)"),
    "one vector": ("v[w]", "v[w]"),
    "ten vectors": ("v[few]", "v[few]"),
    "similarity": ("v.similarity(w, a)", "v.similarity(w, a)"),
    "odd one out": ("v.odd_one_out(few)", "v.doesnt_match(few)"),
}
SETS = {
    TINY: ("questions-words.txt", "wordsim353.tsv"),
    USUAL: ("questions-words.txt", "simlex999.txt"),
    CHINESE: ("ca8_semantic.txt", "zh_wordsim240.txt"),
}
RETRAINED = Table("english-again", "usual", "", trained("en_wikipedia", 50, 3, seed=2))

OUR_START = "import sys, wordvane; v = wordvane.load_vectors(sys.argv[1]); "
THEIR_IMPORT = "import sys; from gensim.models import KeyedVectors as K; "
THEIR_START = THEIR_IMPORT + "v = K.load(sys.argv[1], mmap='r'); "
THEIR_PREDICTION = """
import sys
from gensim.models import Word2Vec
print(Word2Vec.load(sys.argv[1], mmap="r").predict_output_word(["of", "united", "states"]))
"""
# What a user of gensim writes for `compare`.
THEIR_COMPARISON = """
from scipy.linalg import orthogonal_procrustes
words = [word for word in first.index_to_key if word in second][:top]
one, other = (each.vectors_for_all(words) for each in (first, second))
a, b = one.get_normed_vectors(), other.get_normed_vectors()
moved = ((a @ orthogonal_procrustes(a, b)[0]) * b).sum(axis=1)
near = [[{word for word, _ in v.most_similar(w)} for v in (one, other)] for w in words]
overlap = sum(len(x & y) for x, y in near) / 10 / len(words)
"""


def cases():
    for table in TABLES:
        yield from files(table)
        yield from queries(table)
        yield from new_processes(table)
        if table in SETS:
            yield from evaluation(table)
    yield from whole_tables()
    for case in queries(CHINESE):
        if case.feature in ("nearest", "3CosMul", "1,000 queries in a batch"):
            yield Case(**vars(case) | {"input": f"{case.input}, AVX2", "environment": AVX2})
    yield from cold_starts()


def python(feature, table, ours, theirs=None, peer=GENSIM, **figures):
    peer = peer if theirs else ""
    return Case(feature, "Python", table.size, table.name, ours, peer, theirs, **figures)


def files(table):
    """The adapter reads and writes with the same code; its topic times what it adds."""
    out = WORK / "wide" / "out"

    def their_rows():
        return min(len(table.vectors()), PEER_NUMBERS // table.vectors().dim)

    def their_load(suffix):
        limit = their_rows() if suffix == ".vec" else len(table.vectors())
        load, path = models(GENSIM).KeyedVectors.load_word2vec_format, table.file(suffix)
        job = partial(load, path, binary=suffix == ".bin", limit=limit)
        return warm(job, budget=0.2, share=limit / len(table.vectors()))

    def their_save(suffix):
        keyed = whole = table.keyed(GENSIM)
        if suffix == ".vec":
            keyed = whole.vectors_for_all(whole.index_to_key[: their_rows()], copy_vecattrs=True)
        job = partial(keyed.save_word2vec_format, out.with_suffix(suffix), binary=suffix == ".bin")
        return warm(job, budget=0.2, share=len(keyed) / len(whole))

    def their_own_load(suffix):
        load, path = models(GENSIM).KeyedVectors.load, str(table.file(suffix))
        return warm(lambda: getattr(loaded := load(path, mmap="r"), "wv", loaded), budget=0.2)

    def their_unzip():
        load, path = models(GENSIM).KeyedVectors.load_word2vec_format, table.file(".zip")
        with zipfile.ZipFile(path) as archive:
            return warm(lambda: load(archive.extract("vectors.bin", out.parent), binary=True))

    def load(suffix, **options):
        job = partial(wordvane.load_vectors, table.file(suffix), **options)
        return warm(job, budget=0.2, warm_up=table is not MILLION)

    def save(suffix):
        table.vectors().subset(top=1).save(out.with_suffix(suffix))  # loads what the format needs
        return warm(partial(table.vectors().save, out.with_suffix(suffix)), budget=0.2)

    def same(ours, theirs):
        is_equal = np.array_equal(ours.matrix[: len(theirs)], theirs.vectors)
        return "the same numbers" if is_equal else "OTHER NUMBERS"

    for kind, suffix in ("text", ".vec"), ("binary", ".bin"):
        saves, loads = (
            (partial(ours, suffix), partial(theirs, suffix))
            for ours, theirs in ((save, their_save), (load, their_load))
        )
        yield python(f"save {kind}", table, *saves)
        yield python(f"load {kind}", table, *loads, agreement=same)
    yield python(
        "save its own file",
        table,
        partial(save, ".wv"),
        lambda: warm(partial(table.keyed(GENSIM).save, str(out.with_suffix(".kv"))), budget=0.2),
    )
    yield python(
        "open its own file",
        table,
        partial(load, ".wv"),
        lambda: warm(partial(models(GENSIM).KeyedVectors.load, str(table.file(".kv"))), budget=0.2),
    )
    yield python(
        "map its own file unchecked",
        table,
        partial(load, ".wv", verify=False),
        lambda: warm(
            partial(models(GENSIM).KeyedVectors.load, str(table.file(".kv")), mmap="r"), budget=0.2
        ),
    )
    if table is USUAL:
        for suffix in ".kv", ".model":
            sides = partial(load, suffix), partial(their_own_load, suffix)
            yield python(f"open gensim's {suffix}", table, *sides, agreement=same)
        sides = partial(load, ".zip"), their_unzip
        yield python("load binary from a zip", table, *sides, agreement=same)
        yield python("save Parquet", table, partial(save, ".parquet"))
        yield python("load Parquet", table, partial(load, ".parquet"))


def queries(table):
    def ready():
        table.vectors().prepare()
        return table.vectors()

    def ours(expression):
        return each_word(expression, table, v=ready())

    def theirs(expression):
        return each_word(expression, table, v=table.keyed(GENSIM))

    def batch():
        return warm(partial(ready().nearest_batch, table.words(1000)), budget=0.1, warm_up=True)

    def their_batch():
        keyed, words = table.keyed(GENSIM), table.words(1000)[:20]
        return warm(lambda: list(map(keyed.most_similar, words)), budget=0.1, share=0.02)

    for feature, (one, other) in (SEARCHES | (SMALL_QUERIES if table is USUAL else {})).items():
        if feature == "3CosMul" and table is ITEMS:  # gensim's takes no integer keys
            continue
        yield python(
            feature, table, partial(ours, one), partial(theirs, other), agreement=agreement
        )
    if table is not ITEMS:
        sides = (partial(suggestions, table, is_peer) for is_peer in (False, True))
        yield python("suggestions for a typo", table, *sides, "RapidFuzz", quality=str)
    yield python("1,000 queries in a batch", table, batch, their_batch, agreement=agreement)


def suggestions(table, is_peer):
    def ours(typo):
        try:
            vectors.row(typo)
        except wordvane.UnknownWordError as error:
            return error.suggestions

    def theirs(typo):
        found = rapidfuzz.process.extract(typo, words, scorer=distance, score_cutoff=2)
        return [word for word, *_ in found]

    vectors, distance = table.vectors(), rapidfuzz.distance.OSA.distance
    words, meant = list(vectors), sorted(table.words(), key=len)[-5:]
    typos, suggest = [word[:-1] + "qz" for word in meant], theirs if is_peer else ours
    timing = warm(lambda: list(map(suggest, typos)), warm_up=True, share=len(typos))
    offered = sum(map(list.__contains__, timing.result, meant))
    return timing._replace(result=f"{offered} of {len(meant)} offered")


def new_processes(table):
    """Each tool starts from its own mapped file, unless the job names a format."""

    def whole(feature, interface, ours, script, suffix=".kv", **figures):
        def theirs():
            code = script() if callable(script) else script
            return process(*PYTHON, code, table.file(suffix), *table.words(3), budget=0.3)

        def timed():
            return process(*ours(), budget=0.3, warm_up=table is not MILLION)

        return Case(feature, interface, table.size, table.name, timed, GENSIM, theirs, **figures)

    def command(name, suffix, *rest, words=0):
        return lambda: (*WORDVANE, name, table.file(suffix), *table.words(3)[:words], *rest)

    def same_words(ours, theirs):
        shown = [line.split("\t")[0] for line in ours.splitlines()]
        return agreement([shown], [[str(word) for word, _ in ast.literal_eval(theirs)]])

    word = "int(sys.argv[2])" if table is ITEMS else "sys.argv[2]"
    ask, out = f"print(v.most_similar({word}))", WORK / "wide" / "out"
    nearest = command("nearest", ".wv", words=1)
    yield whole("nearest", "command line", nearest, THEIR_START + ask, agreement=same_words)
    if table in (USUAL, MILLION):
        read = THEIR_IMPORT + "v = K.load_word2vec_format(sys.argv[1], binary=True); "
        nearest = command("nearest", ".bin", words=1)
        yield whole("nearest in a binary file", "command line", nearest, read + ask, ".bin")
    if table in (TINY, USUAL):
        convert = command("convert", ".bin", "-o", out.with_suffix(".vec"))
        script = THEIR_IMPORT + "v = K.load_word2vec_format(sys.argv[1], binary=True); "
        script += f"v.save_word2vec_format({str(out.with_suffix('.txt'))!r})"
        yield whole("convert binary to text", "command line", convert, script, ".bin")
    for count in {USUAL: (200, 2000), MILLION: (20,), CHINESE: (200,)}.get(table, ()):
        ours = OUR_START + f"[v.nearest(w) for w in v.words[:{count}]]"
        yield whole(
            f"{count:,} queries in a new process",
            "Python",
            lambda ours=ours: (*PYTHON, ours, table.file()),
            THEIR_START + f"[v.most_similar(w) for w in v.index_to_key[:{count}]]",
        )
    if table is USUAL:
        analogy = command("analogy", ".wv", words=3)
        script = THEIR_START + "print(v.most_similar(sys.argv[3:], sys.argv[2]))"
        yield whole("analogy", "command line", analogy, script, agreement=same_words)
        predict = command("predict", ".wv", "of", "_", "united", "states")
        yield whole("predict", "command line", predict, THEIR_PREDICTION, ".model")
        yield whole(
            "compare",
            "command line",
            lambda: (*WORDVANE, "compare", table.file(), RETRAINED.file(), "--top", 5000),
            lambda: (
                THEIR_START
                + f"first, second, top = v, K.load({str(RETRAINED.file('.kv'))!r}), 5000\n"
                + THEIR_COMPARISON
            ),
        )
        for suffix in ".kv", ".model":
            script = THEIR_START.replace("); ", "); v = getattr(v, 'wv', v); ") + ask
            sides = command("nearest", suffix, words=1), script, suffix
            yield whole(
                f"nearest in gensim's {suffix}", "command line", *sides, agreement=same_words
            )
        yield whole("info", "command line", command("info", ".wv"), THEIR_START + "print(v)")
        pairs = DATA / "eval" / "wordsim353.tsv"
        script = THEIR_START + f"print(v.evaluate_word_pairs({str(pairs)!r}))"
        yield whole("word pairs", "command line", command("evaluate", ".wv", pairs), script)


def evaluation(table):
    questions, pairs = (DATA / "eval" / name for name in SETS[table])

    def ours(path, **options):
        return warm(lambda: wordvane.evaluate(table.vectors(), path, **options).score, budget=0.1)

    def their_analogies():
        score = table.keyed(GENSIM).evaluate_word_analogies
        return warm(lambda: score(questions, restrict_vocab=30_000)[0], budget=0.1)

    def their_pairs():
        return warm(lambda: table.keyed(GENSIM).evaluate_word_pairs(pairs)[1][0], budget=0.1)

    shown = "{:.4f}".format
    yield python("analogy set", table, partial(ours, questions), their_analogies, quality=shown)
    yield python("word pairs", table, partial(ours, pairs), their_pairs, quality=shown)


def whole_tables():
    def texts():
        words = np.array(USUAL.vectors().words[:20_000], object)
        return words[np.random.default_rng(0).zipf(1.2, (2000, 20)) % len(words)].tolist()

    def sentences():
        return warm(partial(USUAL.vectors().sentence_vectors, texts()), budget=0.1)

    def their_sentences():
        mean, lists = USUAL.keyed(GENSIM).get_mean_vector, texts()
        return warm(lambda: [mean(each, pre_normalize=False) for each in lists], budget=0.1)

    def same_means(ours, theirs):
        return agreement(ours.matrix, theirs)

    def points():
        return USUAL.keyed(GENSIM).get_normed_vectors()[:20_000]

    def their_classes():
        from sklearn.cluster import KMeans

        return warm(partial(KMeans(100, random_state=0).fit_predict, points()), budget=0.1)

    def closeness(classes):
        np.add.at(sums := np.zeros((100, points().shape[1])), classes, points())
        return f"cosine {np.linalg.norm(sums, axis=1).sum() / len(classes):.3f}"

    def classes():
        return warm(partial(USUAL.vectors().classes, 100, top=20_000), budget=0.1)

    def comparison():
        sides = USUAL.vectors(), wordvane.load_vectors(RETRAINED.file())
        return warm(lambda: wordvane.compare(*sides, top=5000).overlap, budget=0.1)

    def their_comparison():
        second = wordvane.load_vectors(RETRAINED.file()).to_gensim()
        scope = {"first": USUAL.keyed(GENSIM), "second": second, "top": 5000}
        return warm(lambda: exec(THEIR_COMPARISON, scope) or scope["overlap"], budget=0)

    yield python("2,000 sentence vectors", USUAL, sentences, their_sentences, agreement=same_means)
    yield python("100 classes", USUAL, classes, their_classes, "scikit-learn", quality=closeness)
    yield python("compare", USUAL, comparison, their_comparison, quality="{:.3f}".format)
    yield python(
        "complete", USUAL, lambda: each_word("v.complete(w[:3])", USUAL, v=USUAL.vectors())
    )
    yield python(
        "approximate nearest",
        TINY,
        lambda: each_word("v.nearest(w, approximate=True)", TINY, v=TINY.vectors()),
    )
    yield python("to_embedding", USUAL, lambda: warm(USUAL.vectors().to_embedding, budget=0.1))


def cold_starts():
    """The first run after installing, which compiles. It has no peer: gensim ships compiled."""
    out = WORK / "wide" / "out"
    queries = OUR_START + "v.prepare(); v.nearest_batch(v.words[:100])"
    commands = {
        ("read text", "command line"): lambda: (*WORDVANE, "info", USUAL.file(".vec")),
        ("write text", "command line"): lambda: (
            *WORDVANE,
            *("convert", USUAL.file(), "-o", out.with_suffix(".vec")),
        ),
        ("many queries", "Python"): lambda: (*PYTHON, queries, USUAL.file()),
    }
    for job, command in commands.items():
        timed = lambda command=command: process(*command(), budget=0, cold=True)  # noqa: E731
        yield Case(*job, "special", f"{USUAL.name}, cold compile cache", timed)
