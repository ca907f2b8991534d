"""Training on English Wikipedia beside gensim: speed, peak memory and quality.

    python benchmarks/training.py [JOB...]

The jobs are `speed` (9 minutes), `quality` (4, and 45 more the first time, for gensim), `whole`,
`defaults`, `threads`, `deterministic` and `softmax`.
"""

import json
import logging
import sys

import numpy as np
from harness import WORK, best_seconds, corpus, print_header, print_row, run_python
from scores import CHINESE, ENGLISH, scores, shown
from threadpoolctl import threadpool_limits

import wordvane

SEEDS = (1, 2, 3)
MODELS = [
    (architecture, loss, dim)
    for loss, dim in (("negative", 100), ("hierarchical", 100), ("negative", 300))
    for architecture in ("skipgram", "cbow")
]

# gensim in `corpus_file` mode, its fastest. It prints the words a second of its epochs alone.
GENSIM = """
import json, sys, time
from gensim.models import Word2Vec
text, output, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
model = Word2Vec(**options)
model.build_vocab(corpus_file=text)
began = time.perf_counter()
model.train(corpus_file=text, total_words=model.corpus_total_words, epochs=model.epochs)
print(model.epochs * model.corpus_total_words / (time.perf_counter() - began))
model.wv.save_word2vec_format(output, binary=True)
"""
# Our whole command, which prints the same figure.
COMMAND = """
import logging
from wordvane.cli.main import main
class Speed(logging.Handler):
    def emit(self, record):
        if hasattr(record, "words_per_second"):
            print(record.words_per_second)
logging.getLogger("wordvane").addHandler(Speed())
main()
"""


def classic(architecture, loss="negative", dim=100):
    """The settings that both sides share. Our vectors are then the plain input rows too."""
    return {
        "architecture": architecture,
        "loss": loss,
        "dim": dim,
        "window": 5,
        **({"negatives": 5} if loss == "negative" else {}),
        "min_count": 5,
        "subsample": 1e-3,
        "epochs": 5,
        "learning_rate": 0.025 if architecture == "skipgram" else 0.05,
        "add_output_vectors": False,
        "center": False,
    }


def run_gensim(text, output, **options):
    return run_python("-c", GENSIM, text, output, json.dumps(options))


def gensim_options(options):
    """Settings like those of `classic`, in gensim's words."""
    is_tree = options["loss"] == "hierarchical"
    return {
        "sg": int(options["architecture"] == "skipgram"),
        "hs": int(is_tree),
        "negative": options.get("negatives", 0),
        "vector_size": options["dim"],
        "window": options["window"],
        "min_count": options["min_count"],
        "sample": options["subsample"],
        "epochs": options["epochs"],
        "alpha": options["learning_rate"],
        "workers": options["threads"],
    }


def run_gensim_as(options, output, threads, seed=1):
    named = gensim_options(options | {"threads": threads})
    return run_gensim(corpus("en_wikipedia"), output, **named, seed=seed)


def as_flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def run_ours(text, **options):
    """The whole command; the model is left in WORK/ours.wv."""
    output = "-o", WORK / "ours.wv", "--overwrite"
    return run_python("-c", COMMAND, "train", text, *output, *as_flags(options))


def measure_ours(**options):
    run = run_ours(corpus("en_wikipedia"), **options)
    return run, scores(WORK / "ours.wv")


def warm_up(**options):
    run_ours(corpus("ptb.valid"), **options | {"epochs": 1})


def millions(run):
    return float(run.output) / 1e6


def speed():
    """One epoch on each side, on one thread and on two."""
    sides = "gensim", "wordvane", "Ratio"
    titles = (f"{side} on {threads}" for threads in (1, 2) for side in sides)
    print_header("Model", *titles, "gensim, MB", "wordvane, MB")
    for model in MODELS:
        options, cells = classic(*model) | {"epochs": 1}, []
        warm_up(**options)
        for count in 1, 2:
            peer = run_gensim_as(options, WORK / "gensim.bin", count)
            ours = run_ours(corpus("en_wikipedia"), **options, threads=count)
            cells += [millions(peer), millions(ours), millions(ours) / millions(peer)]
        print_row(", ".join(map(str, model)), *cells, peer.peak_megabytes, ours.peak_megabytes)


def quality():
    """The mean of three seeds. gensim is slow, so its vectors are kept."""
    print_header("Model", "gensim", "wordvane")
    for model in MODELS:
        options, theirs = classic(*model), []
        for seed in SEEDS:
            saved = WORK / f"gensim-{'-'.join(map(str, model))}-{seed}.bin"
            if not saved.exists():
                run_gensim_as(options, saved, 2, seed)
            theirs.append(scores(saved))
        ours = [measure_ours(**options, threads=2, seed=seed)[1] for seed in SEEDS]
        print_row(", ".join(map(str, model)), *(shown(np.mean(x, axis=0)) for x in (theirs, ours)))


def whole():
    """Five epochs, from the start of the process to its end."""
    print_header("Model", "gensim, s", "Quality", "wordvane, s", "Quality")
    for model in MODELS[:2]:
        options = classic(*model)
        warm_up(**options)
        peer = run_gensim_as(options, WORK / "gensim.bin", 2)
        run, ours = measure_ours(**options, threads=2)
        theirs = shown(scores(WORK / "gensim.bin"))
        print_row(", ".join(map(str, model)), peer.seconds, theirs, run.seconds, shown(ours))


def threads():
    """Quality with far more threads than this machine may have cores."""
    print_header("Model", "2 threads", "16 threads", "64 threads")
    for model in MODELS[:4]:
        results = [measure_ours(**classic(*model), threads=count)[1] for count in (2, 16, 64)]
        print_row(", ".join(map(str, model)), *map(shown, results))


def deterministic():
    print_header(
        "Model", "Speed kept on 2", "Free on 2", "Deterministic on 2", "Deterministic on 8"
    )
    for name, options in {
        "skipgram": classic("skipgram"),
        "cbow": classic("cbow"),
        "defaults": {},
    }.items():
        warm_up(**options, threads=2, deterministic=True)
        (free, plain), (fixed, on_two), (_, on_eight) = (
            measure_ours(**options, threads=count, deterministic=is_fixed)
            for count, is_fixed in ((2, False), (2, True), (8, True))
        )
        print_row(
            name, f"{millions(fixed) / millions(free):.0%}", *map(shown, (plain, on_two, on_eight))
        )


def softmax():
    """A whole epoch on the Penn Treebank, against its three matrix products at a batch of 512."""
    print_header("Architecture", "Threads", "Bare products, s", "Epoch, s", "Share of their speed")
    text, speeds = wordvane.prepare(corpus("ptb.train")), []
    listener = logging.Handler()
    listener.emit = lambda record: speeds.append(getattr(record, "words_per_second", None))
    logging.getLogger("wordvane").addHandler(listener)
    logging.getLogger("wordvane").setLevel(logging.INFO)
    for architecture, count in ("cbow", 1), ("cbow", 2), ("skipgram", 2):
        options = classic(architecture, "softmax") | {"epochs": 1, "threads": count}
        wordvane.train(corpus("ptb.valid"), **options | {"max_vocabulary": 100})
        model = wordvane.train(text, **options)
        seconds, report = text.tokens / speeds[-1], model.report
        outputs, hidden = np.array(model.output_vectors), np.array(model.input_vectors[:512])

        def products(outputs=outputs, hidden=hidden):
            logits = hidden @ outputs.T
            return logits @ outputs, logits.T @ hidden

        with threadpool_limits(count):
            batches = report.tokens * (1 - report.rare_share) * report.kept_share / 512
            bare = best_seconds(products, 20) * batches
        print_row(architecture, count, bare, seconds, f"{bare / seconds:.0%}")


def defaults():
    """Both sides with no options, on two threads. gensim is given our tokens."""
    print_header("Corpus", "gensim, s", "wordvane, s", "MB", "gensim's quality", "Ours")
    warm_up()
    for name in "en_wikipedia", "en_novels", "zh_news", "zh_peoples_daily":
        sets = CHINESE if name.startswith("zh") else ENGLISH
        wordvane.prepare(corpus(name)).save(WORK / "tokens.txt")
        peer = run_gensim(WORK / "tokens.txt", WORK / "gensim.bin", workers=2)
        ours = run_ours(corpus(name), threads=2)
        quality = (shown(scores(WORK / file, sets), sets) for file in ("gensim.bin", "ours.wv"))
        print_row(name, peer.seconds, ours.seconds, ours.peak_megabytes, *quality)


JOBS = {
    job.__name__: job for job in (speed, quality, whole, defaults, threads, deterministic, softmax)
}

if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        JOBS[name]()
