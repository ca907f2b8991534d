"""Makes small files in the current format, and records what they answer.

Run `python tests/saved_samples.py` once for each new format version. Earlier versions' folders
stay as they are: `test_saved_samples.py` shows that they still open.
"""

import contextlib
import json
import shutil
from pathlib import Path

from programs import SMALL, topic_text

import wordvane
from wordvane.storage.container import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved"
TEXT = [*topic_text(60, "ab"), ["雪橇", "a1", 7]]
OPTIONS = SMALL | {"loss": "hierarchical", "seed": 1, "final_learning_rate": 0.001}


def answers(folder):
    """For each question, words or names with a number each."""
    model, vectors, corpus, counts = (
        wordvane.load(folder / f"{name}.wv", verify=True)
        for name in ("model", "vectors", "corpus", "language-model")
    )
    asked = {
        "nearest": model.vectors.nearest("雪橇", len(model.vectors)),
        "context": model.predict_context("a1", None),
        "center": model.predict_center(["a1", 7], None),
        "history": [(epoch.epoch, epoch.loss) for epoch in model.history],
        "vector": enumerate(vectors[7].tolist()),
        "counts": zip(corpus.types, corpus.counts.tolist(), strict=True),
        "scores": [(text, counts.score(text).log10_probability) for text in ("a1 a2", "b1 yak")],
    }
    for name in "neural", "mix":
        asked[name] = wordvane.load(folder / f"{name}.wv", verify=True).predict_next(
            "a1 a2 b1 a3", None
        )
    return {name: {repr(key): value for key, value in pairs} for name, pairs in asked.items()}


def _interrupt(model, epoch):
    if epoch.epoch == 2:
        raise InterruptedError


def make_neural(folder):
    tiny = {"method": "neural", "dim": 4, "order": 5, "epochs": 20}
    wordvane.train_lm(TEXT[:-1], loss="hierarchical", **tiny).save(folder / "neural.wv")
    models = wordvane.train_lm(TEXT[:-1], **tiny), wordvane.train_lm(TEXT[:-1], order=2)
    wordvane.mix(models, weights=[2, 1]).save(folder / "mix.wv")


def make(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    corpus = wordvane.prepare(TEXT)
    corpus.save(folder / "corpus.wv")
    model = wordvane.train(corpus, **OPTIONS)
    model.save(folder / "model.wv")
    model.vectors.subset(["a1", "雪橇", 7]).save(folder / "vectors.wv")
    wordvane.train_lm(TEXT[:-1], order=3).save(folder / "language-model.wv")
    make_neural(folder)
    with contextlib.suppress(InterruptedError):
        saving = {"checkpoint": folder / "checkpoint.wv", "checkpoint_every": 0}
        wordvane.train(corpus, **OPTIONS, **saving, callback=_interrupt)
    recorded = {"options": OPTIONS, "answers": answers(folder)}
    (folder / "recorded.json").write_text(json.dumps(recorded, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    make(FOLDER / f"version-{FORMAT_VERSION}")
