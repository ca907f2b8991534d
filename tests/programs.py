"""Running Python in another process, and a corpus whose structure a model must find."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

TOPIC_WORDS = 10


class _Options(dict):
    def __or__(self, changes):
        """Without the options of negative sampling, where another loss would refuse them."""
        options = {**self, **changes}
        if "negative" not in options.get("loss", "negative"):
            options.pop("negatives", None), options.pop("noise_exponent", None)
        return _Options(options)


# Each architecture, loss, width and number of negatives is compiled apart, so tests share these.
SMALL = _Options(
    {
        "architecture": "skipgram",
        "dim": 16,
        "window": 3,
        "negatives": 5,
        "epochs": 3,
        "min_count": 1,
        "subsample": 0,
        "learning_rate": 0.025,
        "add_output_vectors": False,
        "center": False,
        "threads": 1,
    }
)


def topic_text(sentences=1000, topics="abcd", seed=0):
    """Each sentence draws eight words from one topic: a0 to a9, or b0 to b9, and so on."""
    random = np.random.default_rng(seed)
    return [
        [f"{topic}{number}" for number in random.integers(TOPIC_WORDS, size=8)]
        for topic in random.choice(list(topics), sentences)
    ]


def topic_purity(vectors, topics="abcd"):
    """The share of nearest neighbours that are of a word's own topic."""
    words = [word for word in vectors.words if word[0] in topics]
    return np.mean([near.word[0] == word[0] for word in words for near in vectors.nearest(word, 5)])


def write_text(path, sentences):
    path.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences), "utf-8")
    return path


def flags(options):
    """Python's options as the command line spells them."""
    spelled = []
    for name, value in options.items():
        name = name.replace("_", "-")
        if isinstance(value, bool):
            spelled.append(f"--{name}" if value else f"--no-{name}")
        else:
            spelled.append(f"--{name}={value}")
    return spelled


def start_python(*arguments, **variables):
    """The tests' own modules can be imported there."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | variables
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def output_of(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out


def run_python(code, *arguments, **variables):
    return output_of(start_python("-c", code, *arguments, **variables))


def interrupt_second_epoch(model, epoch):
    if epoch.epoch == 2:
        raise KeyboardInterrupt


COMMUNITIES = 10


def walks(nodes, count, steps, *, directed=False):
    """Walks from every node. Node n is in community n % 10, as are most of its neighbours."""
    random, origins = np.random.default_rng(0), np.arange(nodes).repeat(4)
    inside = random.integers(nodes // COMMUNITIES, size=len(origins)) * COMMUNITIES
    anywhere = random.integers(nodes, size=len(origins))
    stays = random.random(len(origins)) < 0.85
    edges = np.c_[origins, np.where(stays, inside + origins % COMMUNITIES, anywhere)]
    edges = np.unique(edges if directed else np.r_[edges, edges[:, ::-1]], axis=0)
    starts = np.searchsorted(edges[:, 0], np.arange(nodes + 1))
    path = [np.concatenate([random.permutation(nodes) for _ in range(count)])]
    while len(path) < steps:
        path.append(edges[starts[path[-1]] + random.integers(np.diff(starts)[path[-1]]), 1])
    return np.array(path).T
