"""Count language models' quality and growth: `python benchmarks/language_models.py [JOB...]`.

Times beside KenLM with all the memory that it wants are in wide/language_models.py. `limits` and
`billion` run only when they are named.
"""

import random
import sys
import time

from generated import generated_corpus
from harness import WORK, best_seconds, corpus, print_header, print_row, run_program, run_python

import wordvane

WIKIPEDIA_TOKENS = 17_000_000


def lm(command, path, output, *options):
    return run_python("-m", "wordvane", "lm", command, path, "-o", output, *options)


def train(path, output, *options):
    return lm("train", path, output, *options)


def lines_of(name):
    return corpus(name).read_text("utf-8").splitlines()


def scaling():
    """Order 5 from text to a saved model, in a fresh process."""
    print_header("corpus", "n-grams", "seconds", "peak MB", "file MB")
    output = WORK / "scaling-lm.wv"
    train(corpus("ptb.valid"), output)  # fills the compile cache
    for name, path in {
        "en_wikipedia": corpus("en_wikipedia"),
        "generated, 1×": generated_corpus(WIKIPEDIA_TOKENS),
        "generated, 10×": generated_corpus(10 * WIKIPEDIA_TOKENS),
    }.items():
        run = train(path, output)
        ngrams, size = sum(wordvane.load(output).trie.counts), output.stat().st_size / 1e6
        print_row(name, f"{ngrams:,}", run.seconds, run.peak_megabytes, size)
        output.unlink()


def beside_kenlm():
    """Order 5 from text to a model that can be queried, within 500 MB; then its size and speed.

    KenLM's `lmplz` and `build_binary` must be on the path.
    """
    import kenlm

    text, options = corpus("en_wikipedia"), ("--memory", "500M")
    arpa, trie = WORK / "bounded.arpa", WORK / "bounded.trie"
    exact, small = WORK / "bounded.wv", WORK / "bounded-8.wv"
    train(corpus("ptb.valid"), small, "--memory", "230M", "--bits", 8)  # fills the compile cache
    # KenLM's -S leaves out its vocabulary and the program itself.
    room, bits = ("-S", "420M", "-T", f"{WORK}/"), ("-q", 8, "-b", 8, "-a", 64)
    counting = run_program("lmplz", "-o", 5, *room, "--text", text, "--arpa", arpa)
    building = run_program("build_binary", *room, *bits, "trie", arpa, trie)
    arpa.unlink()
    runs = {
        "lmplz, build_binary -q 8 -b 8 -a 64 trie": (trie, [counting, building]),
        "wordvane": (exact, [train(text, exact, *options)]),
        "wordvane --bits 8": (small, [train(text, small, *options, "--bits", 8)]),
    }
    ngrams, lines = sum(wordvane.load(exact).trie.counts), lines_of("en_novels")
    tokens = sum(len(line.split()) + 1 for line in lines)

    def scoring(path):
        if path == trie:
            score = kenlm.Model(str(path)).score
            return lambda: sum(map(score, lines))
        score = wordvane.load(path, tokenizer="whitespace").score
        return lambda: score(lines, threads=1).log10_probabilities.sum()

    titles = "bytes an n-gram", "perplexity", "scoring on one thread, s"
    print_header("program", "seconds", "peak MB", *titles)
    for name, (path, steps) in runs.items():
        seconds, peak = sum(s.seconds for s in steps), max(s.peak_megabytes for s in steps)
        total = scoring(path)
        perplexity = f"{10 ** (-total() / tokens):.2f}"
        size, speed = path.stat().st_size / ngrams, f"{best_seconds(total, 5):.3f}"
        print_row(name, seconds, peak, size, perplexity, speed)
        path.unlink()


def limits(memory="320M"):
    """Each job's peak beside a limit that is below the size of the model."""
    model, arpa, output = WORK / "limit.wv", WORK / "limit.arpa", WORK / "limit-output.wv"
    print_header("job", "limit", "seconds", "peak MB")
    for name, arguments in {
        "train": ("train", corpus("en_wikipedia"), model),
        "convert to ARPA": ("convert", model, arpa),
        "convert from ARPA": ("convert", arpa, output),
        "quantise": ("convert", model, output, "--bits", 8),
        "prune": ("prune", model, output),
    }.items():
        run = lm(*arguments, "--memory", memory)
        print_row(name, memory, run.seconds, run.peak_megabytes)
    for path in model, arpa, output:
        path.unlink()


def billion(sizes=(10**8, 10**9), options=("--order", 3, "--memory", "4G")):
    """From generated text to a saved model. The billion needs about 40 GB of disk."""
    output = WORK / "billion-lm.wv"
    train(corpus("ptb.valid"), output, "--memory", "230M")
    print_header("tokens", "words", "n-grams", "seconds", "peak MB", "file MB")
    for tokens in sizes:
        run = train(generated_corpus(tokens), output, *options)
        counts, size = wordvane.load(output).trie.counts, output.stat().st_size / 1e6
        numbers = map("{:,}".format, (tokens, counts[0], sum(counts)))
        print_row(*numbers, run.seconds, run.peak_megabytes, size)
        output.unlink()


def pruning():
    model = wordvane.train_lm(corpus("ptb.train"))
    print_header("threshold", "n-grams", "test perplexity", "seconds")
    for threshold in 0, 1e-8, 1e-7, 1e-6:
        began = time.perf_counter()
        pruned = model.prune(threshold)
        seconds, result = time.perf_counter() - began, pruned.perplexity(corpus("ptb.test"))
        ngrams = sum(pruned.trie.counts)
        print_row(str(threshold), f"{ngrams:,}", f"{result.perplexity:.1f}", seconds)


def chinese(variants=({}, {"tokenizer": "characters"}), every=1):
    """How often a held-out sentence of raw Chinese beats a shuffle of its own words."""
    lines, shuffle = lines_of("zh_news"), random.Random(0).sample
    sentences = [each + "。" for line in lines[::50] for each in line.split("。")[:-1]]
    titles = "sentences", "preferred, %", "牛奶 in order", "牛奶 scrambled"
    print_header("model", "tokenizer", "training, s", *titles)
    for options in variants:
        text, began = (line for at, line in enumerate(lines) if at % 50), time.perf_counter()
        model = wordvane.train_lm(text, **options)
        seconds = time.perf_counter() - began
        real = [each for each in map(model.vocabulary.tokens_of, sentences) if len(each) > 5]
        real = real[::every]
        shuffled = [[*shuffle(each[:-1], len(each) - 1), each[-1]] for each in real]
        wins = model.score(real).log10_probabilities > model.score(shuffled).log10_probabilities
        pair = model.score(["小明打翻了桌上的牛奶", "小明牛奶打翻的桌上了"]).log10_probabilities
        name = model.vocabulary.tokenizer.name
        print_row(
            model, name, seconds, f"{len(real):,}", f"{100 * wins.mean():.2f}", *pair.tolist()
        )


USUAL_JOBS = pruning, chinese, scaling, beside_kenlm

if __name__ == "__main__":
    jobs = {job.__name__: job for job in (*USUAL_JOBS, limits, billion)}
    for job in [jobs[name] for name in sys.argv[1:]] or USUAL_JOBS:
        job()
