"""Makes small files of every kind in the current format, and records all that they hold.

Run `python tests/saved_samples.py` once for each new format version. Earlier versions' folders
stay as they are: `test_saved_samples.py` shows that they still open.
"""

import contextlib
import json
import shutil
import zlib
from pathlib import Path

import numpy as np
from kenlm_samples import FOLDER as KENLM_FILES
from programs import SMALL, topic_text
from reference_ngrams import levels_of

import wordvane
from wordvane.compat.gensim import models as gensim
from wordvane.compat.gensim.models.phrases import FrozenPhrases
from wordvane.storage.container import FORMAT_VERSION
from wordvane.storage.keys import KeyTable
from wordvane.vectors.subwords.ngrams import HashedNgrams, Subwords

FOLDER = Path(__file__).parent / "saved"
TEXT = [*topic_text(60, "ab"), ["雪橇", "a1", 7]]
PROSE = [
    "The Bank of Elm Town opens at nine. Ferry pilots don’t write C++, oddly.",
    "A ferry leaves the Bank of Elm Town, and pilots wave!",
    "Oddly, no ferry waits at the café by Elm Town.",
] * 3 + ["Otters wait."]
SEGMENTED = ["渡船 九 点 开 。", "我们 等 渡船 。", "我们 九 点 喝 茶 。"] * 2 + ["渡船 等 茶 。"]
CUTTING = {
    "split_sentences": True,
    "stop_words": ["oddly"],
    "user_words": ["C++"],
    "phrases": 2,
    "phrase_min_count": 6,
    "connector_words": ["of"],
}
RARE = ["otters", "wait"]
QUERY = "Oddly, the Bank of Elm Town's C++ ferry waits. 我们九点等渡船。"
OPTIONS = SMALL | {"loss": "hierarchical", "seed": 1, "final_learning_rate": 0.001}
NEURAL = {"method": "neural", "dim": 4, "order": 5, "epochs": 20, "threads": 1}
RESUMED = {"checkpoint.wv": ("train", OPTIONS), "neural-checkpoint.wv": ("train_lm", NEURAL)}


def make(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    corpus, prose = wordvane.prepare(TEXT), wordvane.prepare(PROSE, **CUTTING)
    model, counts = wordvane.train(corpus, **OPTIONS), wordvane.train_lm(TEXT, order=3)
    derived = {"architecture": "positional", "add_output_vectors": True, "center": True}
    neural = wordvane.train_lm(corpus, **NEURAL)
    made = {
        "corpus.wv": corpus,
        "prose-corpus.wv": prose,
        "model.wv": model,
        "positional-model.wv": wordvane.train(prose, **SMALL | derived | {"min_count": 2}),
        "softmax-model.wv": wordvane.train(SEGMENTED, **SMALL | {"loss": "softmax"}),
        "vectors.wv": model.vectors.subset(["a1", "雪橇", 7]),
        "bare-vectors.wv": wordvane.Vectors(["7", 7, "route 66"], np.eye(3, 2) + 0.5),
        **{f"vectors-{bits}-bits.wv": model.vectors._rounded(bits, 1) for bits in (16, 8, 4)},
        "language-model.wv": counts,
        "pruned-mle.wv": wordvane.train_lm(SEGMENTED, method="mle", order=3, prune=[0, 0, 1]),
        "quantised.wv": wordvane.train_lm(TEXT, order=3, bits=4),
        "characters.arpa": wordvane.train_lm(SEGMENTED, tokenizer="characters", order=2),
        "neural.wv": wordvane.train_lm(corpus, **NEURAL, loss="hierarchical"),
        "textbook-neural.wv": wordvane.train_lm(SEGMENTED, **NEURAL, history="sum"),
        "mix.wv": wordvane.mix([neural, counts], weights=[2, 1]),
        "kenlm.wv": wordvane.load(KENLM_FILES / "probing_2.klm"),
        **_subwords(),
        **_adapters(),
    }
    for name, each in made.items():
        each.save(folder / name)
    resumed = {name: _interrupted(corpus, folder / name, *how) for name, how in RESUMED.items()}
    # From the objects as they were made, so that a loss in saving would show too.
    lines = [f'"{name}": {_json(content(each))}' for name, each in made.items()]
    lines.append(f'"resumed": {_json(resumed)}')
    (folder / "recorded.json").write_bytes(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def _subwords():
    buckets = Subwords(HashedNgrams(2, 3, 5), np.arange(10, dtype=np.float32).reshape(5, 2))
    keys, matrix = KeyTable.from_keys(["ferry", "渡船"]), np.eye(2, dtype=np.float32)
    return {
        "subword-model.wv": wordvane.train(PROSE + SEGMENTED, subwords=True, **SMALL),
        "hashed-subwords.wv": wordvane.Vectors.sharing(keys, matrix, subwords=buckets),
    }


def _adapters():
    sentences = [line.lower().split() for line in PROSE]
    phrases = gensim.Phrases(sentences, min_count=2, threshold=2, connector_words=["of"])
    model = gensim.Word2Vec(TEXT, vector_size=16, min_count=1, sg=1, epochs=2, workers=1)
    table = gensim.KeyedVectors(2)
    table.add_vectors(["otter", 7], np.eye(2))
    table.set_vecattr("otter", "habitat", "river")
    return {
        f"{type(each).__name__}.gensim": each for each in (phrases, phrases.freeze(), model, table)
    }


def _interrupted(corpus, checkpoint, train, options):
    """Stops a run in its second epoch. Returns how to resume it, and the first epoch's loss."""
    losses = []

    def interrupt(model, epoch):
        losses.append(epoch.loss)
        if epoch.epoch == 2:
            raise InterruptedError

    with contextlib.suppress(InterruptedError):
        saving = {"checkpoint": checkpoint, "checkpoint_every": 0}
        getattr(wordvane, train)(corpus, **options, **saving, callback=interrupt)
    return train, options, losses[0]


def _json(value):
    return json.dumps(
        value, ensure_ascii=False, separators=(",", ":"), default=lambda x: x.tolist()
    )


def opened(path):
    if path.suffix == ".gensim":
        return getattr(gensim, path.stem, FrozenPhrases).load(path)
    return wordvane.load(path, verify=True)


def content(held):
    """Everything that a loaded object holds, and some answers that follow from it, as JSON."""
    reader = next(READERS[kind.__name__] for kind in type(held).__mro__ if kind.__name__ in READERS)
    return json.loads(_json(reader(held)))


def _exactly(matrix):
    return [*matrix.shape, f"{zlib.crc32(matrix.astype('<f4').tobytes()):08x}"]


def _rounded(numbers):
    return np.round(np.asarray(numbers, float), 6)


def _tokenizer(tokenizer, known):
    stop_words = [word for word in CUTTING["stop_words"] if word in tokenizer.stop_words]
    lists = stop_words, tokenizer.user_words, tokenizer.cased_words
    return {
        "name": tokenizer.name,
        "lists": list(map(sorted, lists)),
        "phrases": [list(each) for each in tokenizer.phrases],
        "query": tokenizer.tokenize(QUERY, known),
    }


def _corpus(corpus):
    return {
        "sentences": list(corpus),
        "counts": list(zip(corpus.types, corpus.counts, strict=True)),
        "skipped_rows": corpus.skipped_rows,
        "tokenizer": _tokenizer(corpus.tokenizer, corpus.types),
    }


def _vectors(vectors):
    return {
        "rows": [(word, vectors.row(word)) for word in vectors.words],
        "matrix": _exactly(vectors.matrix),
        "counts": vectors.counts,
        "composed": vectors.subwords and _rounded(vectors[["ferries", "渡口"]]),
        "tokenizer": vectors.tokenizer and _tokenizer(vectors.tokenizer, vectors.words),
    }


def _word_model(model):
    words, vocabulary = model.vectors.words, model.state.vocabulary
    return {
        "description": model.describe(),
        "vectors": _vectors(model.vectors),
        "matrices": {
            name: _exactly(each) for name, each in model.state.parameters.to_arrays().items()
        },
        "rare": [(word, count) for word in RARE if (count := vocabulary.rare_count(word))],
        "context": _rounded(model.context_probabilities(words[1])),
        "center": _rounded(model.center_probabilities(words[:3])),
    }


def _language_model(model):
    words = list(model.words)
    # Of the ARPA file, only what that format holds.
    is_arpa = model.vocabulary.tokenizer.name == "characters"
    held = {
        "description": None if is_arpa else model.describe(),
        "words": words,
        "tokenizer": _tokenizer(model.vocabulary.tokenizer, model.words),
        "scores": _rounded([part.log10_probability for part in model.per_token(words[3:] * 2)]),
        "next": _rounded(sorted(each.probability for each in model.predict_next(words[3:7], None))),
    }
    for level, ngrams in levels_of(model.trie) if hasattr(model, "trie") else ():
        held[f"order {ngrams.shape[1]}"] = list(map(_exactly, (ngrams, *level)))
    return held


def _keyed_vectors(table):
    columns = {name: column[: len(table)] for name, column in table.expandos.items()}
    return {"keys": table.index_to_key, "matrix": _exactly(table.vectors), "attributes": columns}


def _word2vec(model):
    options = {name: getattr(model, name) for name in ("sg", "window", "alpha", "corpus_count")}
    return _keyed_vectors(model.wv) | options | {"syn1neg": _exactly(model.syn1neg)}


def _frozen_phrases(model):
    options = {name: getattr(model, name) for name in ("min_count", "threshold", "delimiter")}
    return options | {"scores": model.phrasegrams, "joined": model[PROSE[1].lower().split()]}


READERS = {
    "Corpus": _corpus,
    "Vectors": _vectors,
    "Model": _word_model,
    "LanguageModel": _language_model,
    "KeyedVectors": _keyed_vectors,
    "Word2Vec": _word2vec,
    "FrozenPhrases": _frozen_phrases,
    "Phrases": lambda model: _frozen_phrases(model.freeze()) | {"vocab": dict(model.vocab)},
}

if __name__ == "__main__":
    make(FOLDER / f"version-{FORMAT_VERSION}")
