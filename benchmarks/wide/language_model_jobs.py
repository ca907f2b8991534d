"""Count models in little memory or few bits, closed vocabularies, and filtering, beside KenLM."""

import json
import sys
from functools import cache, partial

import filtering
import numpy as np
from harness import WORK
from wide.case import PYTHON, WORDVANE, kept, process, warm
from wide.kenlm_binaries import binary
from wide.language_models import (
    HAS_PROGRAMS,
    HELD_OUT,
    TENFOLD,
    THEIR_COMPLETION,
    USUAL,
    case,
    kenlm_model,
    saved,
)

import wordvane
from wordvane.machine import usable_cores

OURS, THEIRS = WORK / "wide" / "our-lm.wv", WORK / "wide" / "their-lm.bin"
# Ours bounds the whole process. KenLM's -S leaves out its vocabulary and the program itself.
MEMORY = {USUAL: ("240M", "200M"), TENFOLD: ("400M", "340M")}
EIGHT_BITS = "-q", 8, "-b", 8, "-a", 64
CLOSED_WORDS = 10_000
KEEP = 0.3
THEIR_START = """
import sys, kenlm
m, s = kenlm.Model(sys.argv[1]), (kenlm.State(), kenlm.State())
known = open(sys.argv[2], encoding="utf-8").read().split()
"""


def cases():
    for text in (USUAL, TENFOLD) * HAS_PROGRAMS:
        yield from training(text)
        yield from queries(text)
        yield from documents(text)


def word_list(text, count=None):
    def write(path):
        words = wordvane.load(saved(text, ".wv")).words[3:][:count]
        path.write_text("\n".join(words), "utf-8")

    return kept(f"{text.path.stem}-words-{count}.txt", write)


def described(path):
    """A model's size, and its perplexity on the known words of new text."""
    model = wordvane.load(path, tokenizer="whitespace")
    result = model.perplexity(HELD_OUT[USUAL].path)
    return f"{path.stat().st_size / 1e6:.1f} MB, perplexity {result.perplexity_without_unknown:.1f}"


def training(text):
    limit, their_limit = MEMORY[text]

    def in_python(options):
        job = lambda: wordvane.train_lm(text.path, **options()).save(OURS) or OURS  # noqa: E731
        return warm(job, budget=0, warm_up=text is USUAL)

    def command(name, source, options):
        flags = [f"--{option}={value}" for option, value in options().items()]
        arguments = "lm", name, source(), *flags, "-o", OURS
        return process(*WORDVANE, *arguments, budget=0)._replace(result=OURS)

    def build(arpa, *form):
        room = "-S", their_limit, "-T", f"{WORK}/"
        return process("build_binary", *room, *form, "trie", arpa, THEIRS, budget=0)

    def pipeline(flags, form):
        arpa, room = THEIRS.with_suffix(".arpa"), ("-S", their_limit, "-T", WORK)
        files = "--text", text.path, "--arpa", arpa
        seconds = process("lmplz", "-o5", *room, *flags(), *files, budget=0).seconds
        timing = build(arpa, *form)
        return timing._replace(seconds=seconds + timing.seconds, result=THEIRS)

    jobs = {
        f"train within {limit}": (lambda: {"memory": limit}, tuple, ()),
        "train at 8 bits": (lambda: {"bits": 8}, tuple, EIGHT_BITS),
        # lmplz drops the n-grams of other words, where wordvane counts them as <unk>.
        f"train on {CLOSED_WORDS:,} given words": (
            lambda: {"vocabulary": word_list(text, CLOSED_WORDS)},
            lambda: ("--limit_vocab_file", word_list(text, CLOSED_WORDS)),
            (),
        ),
    }
    for feature, (options, flags, form) in jobs.items():
        theirs = "lmplz and build_binary trie", cache(partial(pipeline, flags, form))
        yield case(feature, "Python", text, partial(in_python, options), *theirs, quality=described)
        ours = partial(command, "train", lambda: text.path, options)
        yield case(feature, "command line", text, ours, *theirs, quality=described)
    arpa = partial(saved, text, ".arpa")
    ours = partial(command, "convert", arpa, lambda: {"bits": 8})
    theirs = "build_binary trie", lambda: build(arpa(), *EIGHT_BITS)._replace(result=THEIRS)
    yield case("convert ARPA to 8 bits", "command line", text, ours, *theirs, quality=described)


def queries(text):
    def small():
        write = lambda path: wordvane.load(saved(text, ".wv")).save(path, bits=8)  # noqa: E731
        return kept(f"{text.path.stem}-8.wv", write)

    def score_small():
        score, lines = wordvane.load(small()).score, HELD_OUT[text].lines()
        return warm(lambda: score(lines, threads=1).log10_probabilities.sum(), warm_up=True)

    def their_score_small():
        score, lines = kenlm_model(binary(text, "quantised")).score, HELD_OUT[text].lines()
        return warm(lambda: sum(map(score, lines)))

    def opening(load, suffix):
        path = saved(text, suffix)
        return warm(lambda: load(path).score("the first"), budget=0.1, warm_up=True)

    def complete():
        arguments = "lm", "next", saved(text, ".wv"), "the", "--prefix", "s"
        return process(*WORDVANE, *arguments, warm_up=True)

    def their_complete():
        script = THEIR_START + THEIR_COMPLETION.replace("sorted", "best = sorted")
        return process(*PYTHON, script + "print(*best)", saved(text, ".bin"), word_list(text))

    def same_words(ours, theirs):
        return f"{len(set(ours.split()) & set(theirs.split()))} of 10 words the same"

    sides = score_small, "kenlm, 8-bit trie", their_score_small
    total = "log10 probability {:,.0f}".format
    yield case("score a list at 8 bits, one thread", "Python", text, *sides, quality=total)
    sides = partial(opening, wordvane.load, ".wv"), "kenlm", partial(opening, kenlm_model, ".bin")
    yield case("open binary, verify and score", "Python", text, *sides)
    sides = complete, "kenlm", their_complete
    yield case("complete a word", "command line", text, *sides, agreement=same_words)


def documents(text):
    def texts():
        lines, size = HELD_OUT[text].lines(), filtering.LINES_PER_DOCUMENT
        return ["\n".join(lines[at : at + size]) for at in range(0, len(lines), size)]

    def stored(suffix):
        def write(path):
            import pandas as pd

            if suffix == ".parquet":
                pd.DataFrame({"text": texts()}).to_parquet(path)
            else:
                rows = (json.dumps({"text": each}, ensure_ascii=False) + "\n" for each in texts())
                path.write_text("".join(rows), "utf-8")

        return kept(f"{text.path.stem}-documents{suffix}", write)

    def perplexity(score, document):
        lines = [line for line in document.split("\n") if line.strip()]
        return 10 ** (-sum(map(score, lines)) / (len(document.split()) + len(lines)))

    def column():
        score, column = wordvane.load(saved(text, ".wv")).score_documents, texts()
        return warm(lambda: score(column).perplexities, warm_up=True)

    def their_column():
        score, column = kenlm_model(saved(text, ".bin")).score, texts()
        return warm(lambda: [perplexity(score, each) for each in column])

    def select():
        model, output = wordvane.load(saved(text, ".wv")), OURS.with_suffix(".parquet")
        job = partial(model.score_file, stored(".parquet"), output, keep=KEEP)
        return warm(job, warm_up=True)._replace(result=output)

    def their_select():
        import pandas as pd

        def job():
            table = pd.read_parquet(source)
            table["perplexity"] = table["text"].map(partial(perplexity, score))
            best = table.nsmallest(int(np.ceil(KEEP * len(table))), "perplexity")
            best.sort_index().to_parquet(output := THEIRS.with_suffix(".parquet"))
            return output

        score, source = kenlm_model(saved(text, ".bin")).score, stored(".parquet")
        return warm(job)

    def same_documents(*paths):
        import pandas as pd

        ours, theirs = (set(pd.read_parquet(path)["text"]) for path in paths)
        return f"{len(ours & theirs):,} of {len(theirs):,} kept documents the same"

    def command():
        output = OURS.with_suffix(".jsonl")
        arguments = "lm", "score", saved(text, ".wv"), stored(".jsonl"), "-o", output
        timing = process(*WORDVANE, *arguments, warm_up=text is USUAL)
        return timing._replace(result=filtering.perplexities(output))

    def pool():
        output = THEIRS.with_suffix(".jsonl")
        files = saved(text, ".bin"), stored(".jsonl"), output
        timing = process(sys.executable, filtering.__file__, "--pool", *files, "", usable_cores())
        return timing._replace(result=filtering.perplexities(output))

    def difference(ours, theirs):
        return f"perplexities differ by {np.median(abs(np.divide(ours, theirs) - 1)):.0e}"

    new, sides = HELD_OUT[text], (column, "kenlm", their_column)
    yield case("score documents", "Python", new, *sides, agreement=difference)
    sides = select, "kenlm and pandas", their_select
    yield case("keep the best documents", "Python", new, *sides, agreement=same_documents)
    sides = command, "kenlm in a pool", pool
    yield case("score documents", "command line", new, *sides, agreement=difference)
