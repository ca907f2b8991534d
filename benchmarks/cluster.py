"""Ray workers against one process, on Wikipedia: python benchmarks/cluster.py [PART...]

speed       two one-thread workers against one thread: the median of five runs each, in turn
killed      two threads; two workers on two nodes; and the same with one killed in mid-run
eight       eight workers on four nodes
seeds       one thread, 2 and 8 workers in this process: the mean of three seeds, on two corpora
many        4 and 32 workers, in this process
models      CBOW and hierarchical softmax with 2 and 8 workers, in this process
rounds      whether quality follows the length of a round or the number of rounds, in this process
projection  the bytes that a formula expects, here and for 100 billion words

Workers of one thread learn the same bytes in this process as under Ray; the tests check that.
"""

import contextlib
import logging
import statistics
import sys
import threading
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil
from harness import corpus, print_header, print_row
from scores import CHINESE, ENGLISH, scores, shown

import wordvane
from wordvane.network.losses.negative import REUSE
from wordvane.network.windows import STREAMS, keep_probabilities
from wordvane.training.cpu.merge import BETWEEN_MACHINES
from wordvane.training.distributed import stepper

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback_ray import loopback_cluster

RECIPE = {
    "architecture": "skipgram",
    "window": 5,
    "negatives": 5,
    "subsample": 1e-3,
    "epochs": 5,
    "threads": 1,
}
LINK_BYTES = 10e9 / 8 * 0.7  # a second; the rest is allowed for protocols and pauses
EXCHANGE_SECONDS = 0.01
MACHINE_WORDS = 30e6  # a second: 32 threads at 300 dimensions, assumed


class Result(NamedTuple):
    model: wordvane.Model
    speed: float


class Figures(logging.Handler):
    """Keeps what training reports beside its notes."""

    words_per_second = bytes_per_word = rounds = losses = 0

    def emit(self, record):
        for name in vars(record).keys() & {"words_per_second", "bytes_per_word", "rounds"}:
            setattr(self, name, getattr(record, name))
        self.losses += "was lost" in record.getMessage()


def run(title, **options):
    log, figures = logging.getLogger("wordvane"), Figures()
    log.setLevel(logging.INFO)
    log.addHandler(figures)
    model = wordvane.train(corpus("en_wikipedia"), **RECIPE | options)
    log.removeHandler(figures)
    traffic = figures.rounds, float(figures.bytes_per_word), figures.losses
    print_row(title, figures.words_per_second / 1e6, *traffic, shown(scores(model.vectors)))
    return Result(model, figures.words_per_second)


def header():
    print_header("Run", "M words/s", "Rounds", "Bytes a word", "Deaths", "Quality")


def kill_a_worker():
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "".join(child.cmdline()).startswith("ray::Worker"):
                child.kill()
                return


def speeds_in_turn():
    alone, local = run("one thread"), run("2 workers in this process", workers=2)
    with loopback_cluster(2, 1) as cluster:
        apart = run("2 workers on 2 nodes", workers=2, ray_address=cluster.address)
    return alone.speed, local.speed, apart.speed


def speed():
    header()
    turns = [speeds_in_turn() for _ in range(5)]
    alone, local, apart = map(statistics.median, zip(*turns, strict=True))
    print(f"\nMedians, two workers over one thread: {local / alone:.2f} and {apart / alone:.2f}")


def killed():
    def kill_soon(model, epoch):
        if epoch.epoch == 2:
            threading.Timer(0.7, kill_a_worker).start()

    header()
    run("two threads", threads=2)
    with loopback_cluster(2, 1) as cluster:
        options = {"workers": 2, "ray_address": cluster.address}
        whole = run("2 workers on 2 nodes", **options).model
        mended = run("the same, one killed", callback=kill_soon, **options).model
    print(f"\nThe same bytes: {np.array_equal(whole.input_vectors, mended.input_vectors)}")


def eight():
    header()
    with loopback_cluster(4, 2) as cluster:
        run("8 workers on 4 nodes", workers=8, ray_address=cluster.address)


def seeds():
    print_header("Corpus", "Workers", "Quality")
    for name, sets in ("en_wikipedia", ENGLISH), ("zh_news", CHINESE):
        for workers in (None, 2, 8):
            options = RECIPE | {"workers": workers}
            runs = (wordvane.train(corpus(name), seed=seed, **options) for seed in (7, 8, 9))
            mean = np.mean([scores(model.vectors, sets) for model in runs], axis=0)
            print_row(name, workers or "one thread", shown(mean, sets))


def many():
    header()
    for workers in (4, 32):
        run(f"{workers} workers", workers=workers)


def models():
    header()
    for model in ({"architecture": "cbow"}, {"loss": "hierarchical", "negatives": None}):
        for workers in (None, 2, 8):
            run(f"{next(iter(model.values()))}, workers {workers}", workers=workers, **model)


def rounds():
    """Both runs of eight workers have rounds of the same length."""
    header()
    fewer = BETWEEN_MACHINES._replace(fewest_rounds=BETWEEN_MACHINES.fewest_rounds // 4)
    with mock.patch.object(stepper, "BETWEEN_MACHINES", fewer):
        run("5 epochs, 8 workers", workers=8)
    run("20 epochs, 8 workers", workers=8, epochs=20)
    run("20 epochs, one thread", epochs=20)


def expected_traffic(counts, subsample, dim, epochs, workers, threads):
    """Skip-gram's rounds and bytes in a run, if words fell at random. The warm-up is left out."""
    per_epoch = stepper.rounds_per_epoch(int(counts.sum()), epochs, workers, threads)
    inputs, noise = counts * keep_probabilities(counts, subsample), counts**0.75
    draws = inputs.sum() * RECIPE["negatives"] / (STREAMS * REUSE)
    outputs = inputs + noise / noise.sum() * draws
    schedule = BETWEEN_MACHINES.for_replicas(workers)
    merges = [min(schedule.rows(step), len(counts)) for step in range(1, per_epoch)]
    last_merged, rows_sent = np.zeros(len(counts)), 0.0
    for step, rows in enumerate([*merges, len(counts)], 1):
        share, last_merged[:rows] = (step - last_merged[:rows]) / per_epoch, step
        for touches in (inputs[:rows] * share, outputs[:rows] * share):
            by_one, by_any = -np.expm1(-touches / workers), -np.expm1(-touches)
            rows_sent += (workers - 1) * (by_one.sum() + by_any.sum())
    return per_epoch * epochs, rows_sent * epochs * (4 + 2 * dim)


def projection():
    counts = np.sort(wordvane.prepare(corpus("en_wikipedia")).counts)[::-1]
    print_header("Workers on Wikipedia", "Expected bytes a word")
    for workers in (2, 4, 8, 32):
        _, size = expected_traffic(counts[counts >= 5], 1e-3, 100, 5, workers, 1)
        print_row(workers, float(size / (5 * counts.sum())))

    zipf, machines, epochs = 1 / np.arange(1, 3_000_001), 32, 3
    titles = "Rounds", "Bytes a word", "GB a machine", "Training s", "Exchange s", "Speed-up"
    print_header("Billion words", *titles)
    for words in (1e9, 1e10, 1e11):
        count, size = expected_traffic(zipf / zipf.sum() * words, 1e-4, 300, epochs, machines, 32)
        alone, each = words * epochs / MACHINE_WORDS, float(size / machines)
        exchange = each / LINK_BYTES + 2 * count * EXCHANGE_SECONDS
        traffic = count, float(size / (words * epochs)), each / 1e9
        seconds = alone / machines, exchange
        print_row(int(words / 1e9), *traffic, *seconds, alone / sum(seconds))


if __name__ == "__main__":
    every = speed, killed, eight, seeds, many, models, rounds, projection
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
