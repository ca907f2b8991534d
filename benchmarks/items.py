"""The defaults on item sequences and graph walks, beside gensim's.

    python benchmarks/items.py [JOB...]

`tuned` has the sets that the defaults were chosen on, and `unseen` others; each takes 5 minutes,
and 2 once gensim's scores are cached. A set's name is a job too. `log` times a log of ten million
rows beside pandas. Scores are the mean of three seeds, on one thread; `--once` takes one seed.
"""

import json
import sys
from functools import partial

import numpy as np
from harness import WORK, best_seconds, print_header, print_row
from sequences import baskets, community_walks, digit_walks, movielens, sessions

import wordvane

TUNED = {
    "movielens": movielens,
    "short-walks": partial(community_walks, 10_000, 20, 8, 5, 20),
    "hub-walks": partial(community_walks, 1500, 10, 16, 10, 80, inside=0.6, hubs=0.8),
    "weak-walks": partial(community_walks, 1200, 6, 10, 10, 40, inside=0.45),
    "digit-walks": partial(digit_walks, 8, 40),
    "baskets": partial(baskets, 5000, 100, 60_000, 6, 0.8),
    "dense-baskets": partial(baskets, 1200, 40, 100_000, 6, 1.0),
    "sessions": partial(sessions, 10_000, 100, 80_000, 8, 1.0),
    "few-sessions": partial(sessions, 2000, 40, 10_000, 6, 0.7),
    "dense-sessions": partial(sessions, 1200, 6, 70_000, 8, 0.8, linked=0.4),
    "long-tail-sessions": partial(sessions, 30_000, 600, 60_000, 8, 1.1),
}
UNSEEN = {
    "node2vec-walks": partial(community_walks, 1400, 28, 6, 10, 80, inside=0.75, returning=0.25),
    "small-graph-walks": partial(community_walks, 300, 5, 8, 10, 80, inside=0.7, hubs=0.5),
    "directed-walks": partial(community_walks, 3000, 30, 12, 5, 30, hubs=0.6, directed=True),
    "many-community-walks": partial(community_walks, 4000, 200, 10, 10, 10, inside=0.65),
    "small-baskets": partial(baskets, 3000, 30, 90_000, 3, 0.6),
    "large-baskets": partial(baskets, 8000, 50, 15_000, 25, 1.0),
    "zipf-sessions": partial(sessions, 6000, 20, 20_000, 20, 1.2, linked=0.1, revisits=0.2),
    "linked-sessions": partial(sessions, 4000, 80, 40_000, 10, 0.9, linked=0.6, revisits=0),
}
LOG_ROWS = 10_000_000


def scored(sequences, keys, matrix):
    unit = np.zeros((sequences.items, matrix.shape[1]), np.float32)
    unit[np.array(keys, int)] = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    return [score(unit) for score in sequences.scores.values()]


def gensim_scores(name, sequences, sg, seed):
    from gensim.models import Word2Vec

    cached = WORK / f"items-{name}-{sg}-{seed}.json"
    if not cached.exists():
        sentences = [list(map(str, sentence)) for sentence in sequences.sentences]
        vectors = Word2Vec(sentences, sg=sg, seed=seed, workers=1).wv
        WORK.mkdir(exist_ok=True)
        cached.write_text(json.dumps(scored(sequences, vectors.index_to_key, vectors.vectors)))
    return json.loads(cached.read_text())


def compare(name, seeds):
    sequences = (TUNED | UNSEEN)[name]()
    corpus = wordvane.prepare(sequences.sentences)
    results = [[gensim_scores(name, sequences, sg, seed) for seed in seeds] for sg in (0, 1)]
    chosen = []
    for architecture in "cbow", "skipgram":
        train = partial(wordvane.train, corpus, architecture=architecture, threads=1)
        models = [train(seed=seed) for seed in seeds]
        results.append([scored(sequences, m.vectors.words[:], m.vectors.matrix) for m in models])
        chosen.append(f"{models[0].settings.epochs} × {models[0].settings.learning_rate}")
    cells = [" / ".join(f"{score:.3f}" for score in each) for each in np.mean(results, axis=1)]
    print_row(name, " / ".join(sequences.scores), *cells, ", ".join(chosen))


def log():
    import pandas as pd

    random = np.random.default_rng(0)
    times = pd.to_datetime(random.integers(1.6e9, 1.7e9, LOG_ROWS), unit="s")
    users, items = random.integers(500_000, size=LOG_ROWS), random.zipf(1.2, LOG_ROWS) % 100_000
    frame = pd.DataFrame({"user": users, "item": items, "time": times})
    WORK.mkdir(exist_ok=True)
    if not (WORK / "log.csv").exists():
        frame.to_parquet(WORK / "log.parquet")
        frame.to_csv(WORK / "log.csv", index=False)

    def with_pandas(read):
        read().sort_values("time", kind="stable").groupby("user")["item"].agg(list).tolist()

    print_header("Ten million events, seconds", "pandas, to lists", "wordvane, to a corpus")
    for title, source, read in [
        ("CSV", WORK / "log.csv", partial(pd.read_csv, WORK / "log.csv", parse_dates=["time"])),
        ("Parquet", WORK / "log.parquet", partial(pd.read_parquet, WORK / "log.parquet")),
        ("DataFrame", frame, lambda: frame),
    ]:
        ours = partial(wordvane.prepare, source, column="item", group_by="user", order_by="time")
        print_row(title, best_seconds(partial(with_pandas, read), 1), best_seconds(ours, 1))


if __name__ == "__main__":
    jobs = [job for job in sys.argv[1:] if job != "--once"] or ["tuned", "unseen", "log"]
    groups = {"tuned": TUNED, "unseen": UNSEEN, "log": []}
    if names := [name for job in jobs for name in groups.get(job, [job])]:
        peers = "gensim CBOW", "gensim skip-gram"
        print_header("Set", "Scores", *peers, "CBOW", "Skip-gram", "Epochs × rate")
    for name in names:
        compare(name, [1] if "--once" in sys.argv else [1, 2, 3])
    if "log" in jobs:
        log()
