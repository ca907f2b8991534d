"""Count language models' quality and growth: `python benchmarks/language_models.py [JOB...]`.

Times beside KenLM are in wide/language_models.py.
"""

import random
import sys
import time

from generated import generated_corpus
from harness import WORK, corpus, print_header, print_row, run_python

import wordvane

WIKIPEDIA_TOKENS = 17_000_000


def train(path, output, *options):
    return run_python("-m", "wordvane", "lm", "train", path, "-o", output, *options)


def lines_of(name):
    return corpus(name).read_text("utf-8").splitlines()


def scaling():
    """Order 5 from text to a saved model, in a fresh process. It needs about 12 GB of memory."""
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


JOBS = pruning, chinese, scaling

if __name__ == "__main__":
    for job in JOBS:
        if job.__name__ in sys.argv or len(sys.argv) == 1:
            job()
