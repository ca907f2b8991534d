"""The same calls on gensim and KenLM, and on wordvane's adapters.

python benchmarks/adapters.py [training] [script] [queries] [phrases] [kenlm] [--epochs N]
"""

import argparse
import importlib
import time
import timeit
from itertools import islice

import numpy as np
from harness import DATA, WORK, best_seconds, corpus, print_header, print_row, run_python

import wordvane
from wordvane.machine import usable_cores

GENSIMS = ("wordvane.compat.gensim", "gensim")
SCRIPT = """
from {package}.models import Word2Vec
model = Word2Vec([line.split() for line, _ in zip(open({path!r}), range(100))])
print(model.wv.most_similar("the"))
"""
QUERIES = [
    "wv['w50']",
    "'w50' in wv",
    "wv[few]",
    "wv.get_vector('w50', norm=True)",
    "wv.similarity('w50', 'w60')",
    "wv.n_similarity(few, few[:3])",
    "wv.get_mean_vector(few)",
    "wv.doesnt_match(few)",
    "wv.most_similar_to_given('w50', few)",
    "wv.distances('w50', few)",
    "wv.distances('w50')",
    "wv.rank('w50', 'w60')",
    "wv.most_similar('w50')",
    "wv.most_similar(['w50', 'w60'], ['w70'])",
    "wv.most_similar('w50', restrict_vocab=1000)",
    "wv.most_similar('w50', topn=None)",
    "wv.most_similar_cosmul(['w50', 'w60'], ['w70'])",
    "wv.most_similar([wv.vectors[50]])",
    "model.predict_output_word(few)",
    "model.score([few])",
    "model.score([few] * 1000)",
]


def gensims():
    return [importlib.import_module(f"{package}.models") for package in GENSIMS]


def token_lists(name, lines=None):
    with corpus(name).open(encoding="utf-8") as file:
        return [line.split() for line in islice(file, lines)]


def timed(job, *arguments, **options):
    began = time.perf_counter()
    return job(*arguments, **options), time.perf_counter() - began


def compare_calls(title, calls, scopes):
    print_header(title, "µs", "peer", "ratio")
    for call in calls:
        times = []
        for scope in scopes:
            time.sleep(0.15)  # BLAS threads spin for a while after the call before
            timer = timeit.Timer(call, globals=scope)
            number = int(0.02 / min(timer.repeat(5, 1))) + 1
            times.append(min(timer.repeat(3, number)) / number * 1e6)
        print_row(f"`{call}`", *times, times[1] / times[0])


def training(arguments):
    sentences, rows = token_lists("en_wikipedia"), []
    print_header("Word2Vec(lists, sg=1)", "epochs", "seconds", "analogies", "WordSim-353")
    for package, models in zip(GENSIMS, gensims(), strict=True):
        models.Word2Vec(sentences[:200], sg=1, epochs=1)  # fills the compile cache
        options = {"sg": 1, "epochs": arguments.epochs, "workers": usable_cores()}
        model, seconds = timed(models.Word2Vec, sentences, **options)
        vectors, sets = (
            wordvane.Vectors.from_gensim(model),
            ("questions-words.txt", "wordsim353.tsv"),
        )
        scores = (f"{wordvane.evaluate(vectors, DATA / 'eval' / name).score:.3f}" for name in sets)
        print_row(package, arguments.epochs, seconds, *scores)
        rows.append(seconds)
    print_row("ratio", "", rows[1] / rows[0], "", "")


def script(_):
    print_header("A script on 100 sentences", "seconds", "MB")
    for package in GENSIMS:
        code = SCRIPT.format(package=package, path=str(corpus("en_wikipedia")))
        print_row(package, *min(run_python("-c", code) for _ in range(3))[:2])


def queries(_):
    counts, scopes = {f"w{rank}": 10**7 // (rank + 1) for rank in range(70_000)}, []
    for models in gensims():
        model = models.Word2Vec(hs=1, workers=usable_cores())
        model.build_vocab_from_freq(counts)
        for matrix in model.wv.vectors, model.syn1, model.syn1neg:
            matrix[:] = np.random.default_rng(0).normal(0, 0.1, matrix.shape)
        scopes.append({"model": model, "wv": model.wv, "few": list(counts)[100:1100:100]})
    compare_calls("70,000 × 100", QUERIES, scopes)


def phrases(_):
    sentences = token_lists("ptb.train")
    print_header("Phrases on the Penn Treebank: seconds", "learn and freeze", "apply", "phrases")
    for package, models in zip(GENSIMS, gensims(), strict=True):
        frozen = models.Phrases(sentences).freeze()
        learning = best_seconds(lambda kind=models.Phrases: kind(sentences).freeze(), 2)
        applying = best_seconds(lambda frozen=frozen: list(frozen[sentences]), 2)
        print_row(package, learning, applying, len(frozen.phrasegrams))


def kenlm(_):
    path, scopes = WORK / "ptb.arpa", []
    wordvane.train_lm(corpus("ptb.train"), order=5).save(path)
    lines = list(map(" ".join, token_lists("ptb.test", 1000)))
    print_header("Opening order 5 ARPA", "seconds", "log10 probability")
    for package in "wordvane.compat.kenlm", "kenlm":
        module = importlib.import_module(package)
        module.Model(str(path))
        model, seconds = timed(module.Model, str(path))
        print_row(package, seconds, sum(map(model.score, lines)))
        model.BeginSentenceWrite(start := module.State())
        scopes.append({"lm": model, "lines": lines, "start": start, "out": module.State()})
    calls = ["[lm.score(line) for line in lines]", "[list(lm.full_scores(line)) for line in lines]"]
    compare_calls("1,000 lines", [*calls, "lm.BaseScore(start, 'the', out)"], scopes)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (training, script, queries, phrases, kenlm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
