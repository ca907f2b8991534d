"""Neural language models: `python benchmarks/neural.py [JOB...]`."""

import sys
import time

import language_models
from harness import WORK, corpus, print_header, print_row

import wordvane

DIM = 128  # what the Penn Treebank gets


def treebank_rows(*variants):
    """Each model from the command line, alone and mixed with Kneser-Ney by the validation set."""
    text, valid, test = (corpus(f"ptb.{part}") for part in ("train", "valid", "test"))
    counted, output = wordvane.train_lm(text, order=5), WORK / "neural-lm.wv"
    print_header("options", "seconds", "peak MB", "valid", "test", "µs a token", "weight", "mixed")
    for options in variants:
        flags = " ".join(f"--{name} {value}" for name, value in options.items())
        arguments = "--method", "neural", *flags.split()
        wordvane.train_lm(["fills the compile cache"], method="neural", dim=DIM, **options)
        run = language_models.train(text, output, *arguments, "--validation", valid)
        model = wordvane.load(output)
        on_valid, began = model.perplexity(valid).perplexity, time.perf_counter()
        on_test = model.perplexity(test)
        scoring = 1e6 * (time.perf_counter() - began) / on_test.tokens
        mixed = wordvane.mix([model, counted], validation=valid)
        figures = on_valid, on_test.perplexity, mixed.perplexity(test).perplexity
        shown = [f"{figure:.1f}" for figure in figures]
        cost = run.seconds, run.peak_megabytes
        print_row(flags or "none", *cost, *shown[:2], scoring, mixed.weights[0], shown[2])


def treebank():
    treebank_rows({})


def variants():
    treebank_rows({"epochs": 1, "dropout": 0}, {"loss": "negative"}, {"loss": "hierarchical"})


def textbook():
    treebank_rows({"history": "sum", "epochs": 1}, {"history": "sum"})


def chinese():
    language_models.chinese([{"method": "neural"}, {}], every=5)


if __name__ == "__main__":
    for job in treebank, variants, textbook, chinese:
        if job.__name__ in sys.argv or len(sys.argv) == 1:
            job()
