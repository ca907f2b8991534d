"""Training on a GPU beside our own path on the processor: speed, whole time and quality.

With no corpus it trains on English Wikipedia, and `products` on the Penn Treebank. Quality needs
the test sets in `WORDVANE_DATA`. It needs the `gpu` extra, and no peer.
"""

import argparse
import platform

import numpy as np
from harness import WORK, corpus, print_header, print_row, run_python
from scores import scores, shown
from training import COMMAND, SEEDS, classic, millions, run_ours

import wordvane
from wordvane.machine import usable_cores

MODELS = [
    (architecture, loss, dim)
    for loss, dim in (("negative", 128), ("hierarchical", 128), ("negative", 300))
    for architecture in ("skipgram", "cbow")
]
THREADS = 1, 2, 4, 8, 16
FIGURES = "M words/s", "whole command, s", "quality"
DESCRIBE_GPU = """
import torch, triton
name = torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU"
print(f"{name}, torch {torch.__version__}, Triton {triton.__version__}")
"""


def quality():
    try:
        scored = scores(WORK / "ours.wv")
    except wordvane.WordvaneError:  # the test sets are missing
        return None
    return None if np.isnan(scored).all() else scored


def measure(text, seeds=SEEDS[:1], **options):
    """The mean cells and scores of some runs, after a shorter one that fills the compile caches."""
    run_ours(text, **options | {"epochs": 1})
    runs = [(run_ours(text, **options, seed=seed), quality()) for seed in seeds]
    times = np.mean([(millions(run), run.seconds) for run, _ in runs], axis=0).tolist()
    if runs[0][1] is None:
        return [*times, "none"], None
    scored = np.mean([scored for _, scored in runs], axis=0)
    return [*times, shown(scored)], scored


def models(text, changes):
    sides = [f"{side}: {figure}" for side in ("GPU", "CPU") for figure in FIGURES]
    print_header("Model", "Seeds", *sides, "Speed ratio", "Analogies, points over the CPU")
    for model in MODELS:
        # The first is the one to judge by, and one seed moves the analogies by a point or two.
        seeds, options = SEEDS if model == MODELS[0] else SEEDS[:1], classic(*model) | changes
        (gpu, on_gpu), (cpu, on_cpu) = (
            measure(text or corpus("en_wikipedia"), seeds, **options, device=device)
            for device in ("cuda", "cpu")
        )
        gap = "none" if on_gpu is None else f"{100 * (on_gpu[0] - on_cpu[0]):+.1f}"
        print_row(", ".join(map(str, model)), len(seeds), *gpu, *cpu, gpu[0] / cpu[0], gap)


def threads(text, changes):
    print_header(f"CPU threads: {', '.join(map(str, MODELS[0]))}", *FIGURES)
    for count in THREADS:
        options = classic(*MODELS[0]) | changes
        print_row(count, *measure(text or corpus("en_wikipedia"), **options, threads=count)[0])


def products(text, changes):
    """One epoch of the models that use the device's matrix products, and its loss."""
    print_header("Model", "Device", "Words a second", "Whole command, s", "Loss")
    output = WORK / "ours.wv"
    common = text or corpus("ptb.train"), "-o", output, "--epochs=1", "--max-vocabulary=10000"
    for command in "train --loss=softmax", "lm train --method=neural":
        for device in "cuda", "cpu":
            arguments = "-c", COMMAND, *command.split(), *common, f"--device={device}"
            run_python(*arguments)
            run = run_python(*arguments)
            loss = f"{wordvane.load(output).history[-1].loss:.4f}"
            print_row(command, device, float(run.output.split()[0]), run.seconds, loss)


JOBS = {job.__name__: job for job in (models, threads, products)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--epochs", type=int, default=5)
    given = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    print(f"{run_python('-c', DESCRIBE_GPU).output}; {usable_cores()} {platform.machine()} cores")
    for name in given.jobs:
        JOBS[name](given.corpus, {"epochs": given.epochs})
