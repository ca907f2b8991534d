"""Subwords and fastText's files, beside gensim's FastText and, if it is on PATH, fastText."""

import random
import shutil
from functools import cache, partial

import numpy as np
from harness import WORK
from training import as_flags, classic, gensim_options
from wide import training
from wide.case import WORDVANE, Case, kept, process, warm
from wide.tables import ADAPTER, GENSIM, USUAL, agreement, each_word, models

import wordvane

HAS_FASTTEXT = shutil.which("fasttext") is not None
# A tenth of the peers' default, which would have them spend most of their time on empty buckets.
BUCKETS = 200_000
EPOCHS, THREADS = 3, 2
FILE_WORDS = 20_000
TYPO = "langauges"
OUT = WORK / "wide" / "subwords"


def cases():
    yield from trained()
    yield from fitted()
    yield from files()


def typos_found(vectors):
    """How often a long word is among the ten nearest to itself less an inner letter."""
    if hasattr(vectors, "index_to_key"):
        words, nearest = vectors.index_to_key, vectors.most_similar
    else:
        vectors = (
            vectors if isinstance(vectors, wordvane.Vectors) else wordvane.load_vectors(vectors)
        )
        words, nearest = vectors.words, vectors.nearest
    draw, known = random.Random(0), set(words)
    long = sorted(word for word in words[:5000] if len(word) >= 8 and word.isalpha())
    cuts = ((word, draw.randrange(1, len(word) - 1)) for word in draw.sample(long, 100))
    typos = {word[:at] + word[at + 1 :]: word for word, at in cuts}
    found = [word in dict(nearest(typo)) for typo, word in typos.items() if typo not in known]
    return f"{np.mean(found):.0%} of typos found"


def trained():
    text = partial(training.text, training.USUAL)
    options = classic("cbow") | {"epochs": EPOCHS, "threads": THREADS}
    options |= {"tokenizer": "whitespace", "subwords": True}

    def in_python():
        path = text()
        wordvane.train(training.text(training.TINY), **options | {"min_count": 1})
        return warm(lambda: wordvane.train(path, **options).vectors, budget=0)

    def command():
        arguments = "train", text(), *as_flags(options), "--overwrite", "-o", OUT.with_suffix(".wv")
        return process(*WORDVANE, *arguments, budget=0)._replace(result=OUT.with_suffix(".wv"))

    @cache
    def by_gensims_names(package):
        named = gensim_options(options) | {"bucket": BUCKETS}
        job = partial(models(package).FastText, corpus_file=str(text()), **named)
        return warm(lambda: job().wv, budget=0)

    def program():
        flags = "-epoch", EPOCHS, "-thread", THREADS, "-bucket", BUCKETS, "-t", options["subsample"]
        timing = process("fasttext", "cbow", "-input", text(), "-output", OUT, *flags, budget=0)
        return timing._replace(result=OUT.with_suffix(".bin"))

    case = partial(Case, "train with subwords", size="usual", input=training.USUAL)
    gensim = {"peer": GENSIM, "theirs": partial(by_gensims_names, GENSIM), "quality": typos_found}
    yield case("Python", ours=in_python, **gensim)
    yield case("adapter", ours=partial(by_gensims_names, ADAPTER), **gensim)
    if HAS_FASTTEXT:
        yield case(
            "command line", ours=command, peer="fastText", theirs=program, quality=typos_found
        )


def fitted():
    """No peer can add subwords to vectors that are already trained."""

    def command():
        output = OUT.with_suffix(".wv")
        arguments = "convert", USUAL.file(), "--subwords", "-o", output, "--overwrite"
        return process(*WORDVANE, *arguments, budget=0)._replace(result=output)

    in_python = lambda: warm(USUAL.vectors().with_subwords, budget=0, warm_up=True)  # noqa: E731
    for interface, job in ("Python", in_python), ("command line", command):
        yield Case("fit subwords", interface, "usual", USUAL.name, job, quality=typos_found)


def fasttext_file():
    """The words of the usual table, with random weights."""

    def write(path):
        vectors = USUAL.vectors().subset(top=FILE_WORDS)
        model = models(GENSIM).FastText(vector_size=vectors.dim, bucket=BUCKETS, min_count=1)
        model.build_vocab_from_freq(dict(zip(vectors, vectors.counts.tolist(), strict=True)))
        model.corpus_total_words = int(vectors.counts.sum())
        models(GENSIM).fasttext.save_facebook_model(model, str(path))

    return str(kept("fasttext.bin", write))


def files():
    def opening(load):
        path = fasttext_file()
        return warm(lambda: [load(path)[TYPO]])

    def composing(vectors):
        return each_word("v[w + 'zed']", USUAL, v=vectors())

    def nearest():
        return process(*WORDVANE, "nearest", fasttext_file(), TYPO, warm_up=True)

    def their_nearest():
        query = kept("typo.txt", lambda path: path.write_text(TYPO + "\n", "utf-8"))
        return process("fasttext", "nn", fasttext_file(), input=query)

    def same_words(ours, theirs):
        words = {line.split("\t")[0] for line in ours.splitlines()}
        return f"{len(words & set(theirs.split()))} of 10 words the same"

    def case(feature, interface, ours, theirs, peer=GENSIM, agreement=agreement):
        name = f"{FILE_WORDS:,} words and {BUCKETS:,} buckets × 50"
        return Case(feature, interface, "usual", name, ours, peer, theirs, agreement=agreement)

    def loader(package):
        return lambda path: models(package).fasttext.load_facebook_vectors(path)

    their_opening = cache(partial(opening, loader(GENSIM)))
    their_composing = partial(composing, cache(lambda: loader(GENSIM)(fasttext_file())))
    for interface, load in ("Python", wordvane.load_vectors), ("adapter", loader(ADAPTER)):
        yield case("open fastText's file", interface, partial(opening, load), their_opening)
        ours = partial(composing, lambda load=load: load(fasttext_file()))
        yield case("an unknown word's vector", interface, ours, their_composing)
    if HAS_FASTTEXT:
        sides = nearest, their_nearest, "fastText", same_words
        yield case("nearest to a typo in fastText's file", "command line", *sides)
