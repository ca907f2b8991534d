"""Training word vectors beside gensim, from the file to the vectors, at equal settings.

These texts are too small or too odd for published test sets, so quality is that of twins: some
words are spelled in two ways at random, and the figure is the share of them that have their other
spelling among their ten nearest words.
"""

import json
import random
from collections import Counter
from functools import cache, partial

from harness import WORK, corpus
from training import GENSIM, as_flags, classic, gensim_options
from wide.case import AVX2, PYTHON, WORDVANE, Case, kept, process, warm

import wordvane
from wordvane.compat.gensim import Word2Vec

THREADS = 2
TWIN_RANKS = slice(100, 1100)
TWIN_MARK = "0000000"  # digits, so that an item id stays one


def with_twins(lines):
    counts = Counter(token for line in lines for token in line)
    twinned = {token for token, _ in counts.most_common()[TWIN_RANKS]}
    coin = random.Random(0).random
    return [[t + TWIN_MARK if t in twinned and coin() < 0.5 else t for t in line] for line in lines]


def tokens_of(name):
    cut = kept(f"tokens-{name}.txt", wordvane.prepare(corpus(name)).save)
    return with_twins([line.split() for line in cut.read_text("utf-8").splitlines()])


def novels():
    return tokens_of("en_novels")


def in_threes():
    return [line[at : at + 3] for line in novels() for at in range(0, len(line), 3)]


def as_ids():
    ids = {}
    return with_twins(
        [
            [str(ids.setdefault(token.removesuffix(TWIN_MARK), len(ids) + 1)) for token in line]
            for line in novels()
        ]
    )


def with_a_million_words():
    return [*novels(), *([f"w{start + at}" for at in range(20)] for start in range(0, 10**6, 20))]


TINY, USUAL, TENFOLD = "200 lines", "0.75 M words", "7.6 M words of Chinese"
ONE_LINE = "one 100 MB line"
TEXTS = {
    TINY: lambda: novels()[:200],
    USUAL: novels,
    TENFOLD: lambda: tokens_of("zh_news"),
    "three-word lines": in_threes,
    ONE_LINE: lambda: [[token for line in tokens_of("en_wikipedia") for token in line]],
    "a million words": with_a_million_words,
    "item ids": as_ids,
}


def text(name):
    def write(path):
        path.write_text("".join(" ".join(line) + "\n" for line in TEXTS[name]()), "utf-8")

    return kept(f"twins-{name.replace(' ', '-')}.txt", write)


def twins_found(trained):
    """`trained` is a file of vectors, or either side's vectors."""
    if hasattr(trained, "index_to_key"):
        trained = wordvane.Vectors(trained.index_to_key, trained.vectors)
    elif not isinstance(trained, wordvane.Vectors):
        trained = wordvane.load_vectors(trained)
    vectors = wordvane.Vectors(
        [str(word) for word in trained.words[:30_000]], trained.matrix[:30_000]
    )
    twins = [word for word in vectors.words if word.endswith(TWIN_MARK)]
    found = [
        word.removesuffix(TWIN_MARK) in (near.word for near in vectors.nearest(word))
        for word in twins
    ]
    return f"{sum(found) / len(found):.0%}" if found else "no twins"


def ours_in_python(name, options):
    path = text(name)
    wordvane.train(text(TINY), **options | {"epochs": 1, "min_count": 1})  # loads the kernels
    return warm(lambda: wordvane.train(path, **options).vectors)


def by_gensims_names(model_class, name, options):
    path, named = str(text(name)), gensim_options(options)
    if model_class is Word2Vec:
        model_class(corpus_file=str(text(TINY)), **named | {"epochs": 1})
    return warm(lambda: model_class(corpus_file=path, **named).wv)


@cache
def gensim_in_python(name, options):
    import gensim.models

    if name == ONE_LINE:  # `corpus_file` mode takes many times as long on it
        lines = gensim.models.word2vec.Text8Corpus(text(name))
        return warm(lambda: gensim.models.Word2Vec(lines, **gensim_options(json.loads(options))).wv)
    return by_gensims_names(gensim.models.Word2Vec, name, json.loads(options))


def written(output, *command, **how):
    return process(*command, **how)._replace(result=output)


def ours_as_command(name, options, cold=False):
    output = WORK / "wide" / "ours.bin"
    command = partial(written, output, *WORDVANE, "train", "-o", output, *as_flags(options))
    if not cold:
        command(text(TINY), budget=0)
    return command(text(name), cold=cold)


@cache
def gensim_as_script(name, options):
    output = WORK / "wide" / f"gensim-{hash((name, options))}.bin"
    named = json.dumps(gensim_options(json.loads(options)))
    timing = written(output, *PYTHON, GENSIM, text(name), output, named)
    vectors = wordvane.load_vectors(output)
    output.unlink()
    return timing._replace(result=vectors)


def case(architecture, loss, interface, size, name, *, environment=None, cold=False, **changes):
    epochs = 1 if name in (TENFOLD, ONE_LINE, "a million words") else 3
    options = classic(architecture, loss) | {"epochs": epochs, "threads": THREADS} | changes
    ours, theirs = {
        "Python": (ours_in_python, gensim_in_python),
        "command line": (partial(ours_as_command, cold=cold), gensim_as_script),
        "adapter": (partial(by_gensims_names, Word2Vec), gensim_in_python),
    }[interface]
    notes = [name, *(f"{option} {value}" for option, value in changes.items())]
    notes += ["AVX2"] * bool(environment) + ["cold cache"] * cold
    if interface != "adapter":
        options["tokenizer"] = "whitespace"
    return Case(
        f"train {architecture}, {loss}",
        interface,
        size,
        ", ".join(notes),
        partial(ours, name, options),
        "gensim",
        partial(theirs, name, json.dumps(options | {"tokenizer": None}, sort_keys=True)),
        quality=twins_found,
        environment=environment or {},
    )


def update(size, name):
    """One epoch of new text, for a model of the tiny one."""
    options = classic("cbow") | {"epochs": 1, "threads": THREADS}

    def ours():
        model = wordvane.train(text(TINY), tokenizer="whitespace", **options)
        return warm(lambda: model.update(text(name)) and model.vectors, budget=0)

    def theirs():
        import gensim.models

        model = gensim.models.Word2Vec(corpus_file=str(text(TINY)), **gensim_options(options))

        def job():
            model.build_vocab(corpus_file=str(text(name)), update=True)
            model.train(corpus_file=str(text(name)), total_words=model.corpus_total_words, epochs=1)
            return model.wv

        return warm(job, budget=0)

    return Case("update", "Python", size, name, ours, "gensim", theirs, quality=twins_found)


def cases():
    for size, name in ("tiny", TINY), ("usual", USUAL), ("tenfold", TENFOLD):
        for interface in "Python", "adapter", "command line":
            yield case("cbow", "negative", interface, size, name)
            if size != "tenfold" or interface != "command line":
                yield case("skipgram", "negative", interface, size, name)
        for architecture in ("cbow", "skipgram")[: 1 if size == "tenfold" else 2]:
            yield case(architecture, "hierarchical", "Python", size, name)
        yield update(size, name)
    special = partial(case, loss="negative", interface="Python", size="special")
    untuned = {"dim": (32, 50, 200, 512), "negatives": (1, 10, 15, 20), "window": (2, 15)}
    for option, values in untuned.items():
        for value in values:
            yield special("cbow", name=USUAL, **{option: value})
            yield special("skipgram", name=USUAL, epochs=1, **{option: value})
    for architecture in "cbow", "skipgram":
        yield special(architecture, name="three-word lines")
        yield special(architecture, name="item ids", epochs=1)
        yield special(architecture, name=USUAL, environment=AVX2, epochs=1)
    yield special("cbow", name=USUAL, environment=AVX2, dim=300)
    yield special("cbow", name=USUAL, environment=AVX2, loss="hierarchical")
    yield special("cbow", name=USUAL, deterministic=True)
    yield special("cbow", name=ONE_LINE)
    yield special("cbow", name="a million words", min_count=1)
    yield special("cbow", name=USUAL, interface="command line", cold=True)
    yield special("cbow", name=TENFOLD, interface="command line", cold=True)
