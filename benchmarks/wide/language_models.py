"""Count language models, beside the kenlm module and, if they are on PATH, KenLM's programs."""

import re
import shutil
from functools import cache, partial

from harness import WORK
from wide.case import AVX2, PYTHON, WORDVANE, Case, Timing, kept, process, warm
from wide.texts import (
    ONE_LINE,
    TINY,
    Text,
    item_lines,
    lines_of,
    million_words,
    shared,
    wikipedia,
)

import wordvane

USUAL = Text("0.7 M tokens", "usual", lambda: wikipedia(0.7))
TENFOLD = Text("7 M tokens", "tenfold", lambda: wikipedia(7))
SIZES = TINY, USUAL, TENFOLD
SHORT = Text("0.7 M in three-word lines", "special", lambda: lines_of(wikipedia(0.7).split(), 3))
LINE = Text("0.7 M in one line", "special", lambda: wikipedia(0.7).replace("\n", " ") + "\n")
MILLION = Text("a million words in 1.3 M", "special", lambda: million_words(1.3))
CHINESE = Text("segmented Chinese", "special", lambda: shared("zh_peoples_daily", 0.6))
ITEMS = Text("0.7 M item ids", "special", lambda: item_lines(35_000))
# Text that no model here was trained on.
HELD_OUT = {
    TINY: Text("2,000 new tokens", "tiny", lambda: wikipedia(0.002, start=8)),
    USUAL: Text("0.7 M new tokens", "usual", lambda: wikipedia(0.7, start=8)),
    TENFOLD: Text("7 M new tokens", "tenfold", lambda: wikipedia(7, start=8)),
}
HAS_PROGRAMS = all(map(shutil.which, ("lmplz", "build_binary", "query")))
# With its default of 80% of the memory, lmplz spends most of a small job in setting that up.
LMPLZ_MEMORY = {"tiny": "40M", "tenfold": "1G"}


def cases():
    yield from training()
    yield from loading()
    yield from batches()
    yield from commands()
    yield from single_calls()
    yield from without_peers()


def case(feature, interface, text, ours, peer="", theirs=None, *, note="", **more):
    if peer not in ("", "kenlm") and not HAS_PROGRAMS:
        peer, theirs = "", None
    size, name = ("special", f"{text.name}, {note}") if note else (text.size, text.name)
    return Case(feature, interface, size, name, ours, peer, theirs, **more)


def saved(text, suffix):
    """A model of order 5, as our file, as ARPA, or as KenLM's hash tables where it can be made."""

    def write(path):
        if suffix == ".bin":
            process("build_binary", saved(text, ".arpa"), path, budget=0)
        else:
            wordvane.train_lm(text.path).save(path)

    if suffix == ".bin" and not HAS_PROGRAMS:
        return saved(text, ".arpa")
    return kept(text.path.stem + suffix, write)


def kenlm_model(path, lazily=False):
    import kenlm

    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    if lazily:  # as our files are mapped; by default, KenLM touches every page first
        config.load_method = kenlm.LoadMethod.LAZY
    return kenlm.Model(str(path), config)


@cache
def kenlm_training(text, *options):
    """KenLM's time to a model that can be queried, and to ARPA alone; each with the n-grams."""
    arpa, memory = WORK / "peer.arpa", LMPLZ_MEMORY.get(text.size, "200M")
    settings = "-o5", "-S", memory, "-T", WORK, "--discount_fallback", *options
    estimating = process("lmplz", *settings, "--text", text.path, "--arpa", arpa, budget=0).seconds
    building = process("build_binary", arpa, WORK / "peer.bin", budget=0).seconds
    return Timing(estimating + building, ngrams_in(arpa)), Timing(estimating, ngrams_in(arpa))


def ngrams_in(arpa):
    with arpa.open("rb") as file:
        return sum(map(int, re.findall(rb"ngram \d+=(\d+)", file.read(4000))))


def training():
    def command(text, suffix, *options, cold=False):
        arguments = "lm", "train", text.path, "-o", WORK / f"ours{suffix}", "--overwrite", *options
        is_small = text is TINY  # the first case, which compiles for the rest
        seconds, said = process(
            *WORDVANE, *arguments, budget=0.1, cold=cold, warm_up=is_small and not cold
        )
        return Timing(seconds, sum(map(int, re.search("ngrams(.*)", said)[1].split())))

    def as_lmplz(text):
        arpa = WORK / "ours.arpa"
        seconds = process(*WORDVANE, "lmplz", "-o5", "--arpa", arpa, input=text.path, budget=0)[0]
        return Timing(seconds, ngrams_in(arpa))

    def in_python(text):
        wordvane.train_lm(TINY.path)
        return warm(lambda: sum(wordvane.train_lm(text.path).trie.counts), budget=0.1)

    def beside_kenlm(feature, interface, text, ours, *options, to_arpa=False, **more):
        def theirs():
            return kenlm_training(text, *options)[to_arpa]

        peer, ngrams = "lmplz" if to_arpa else "lmplz and build_binary", "{:,} n-grams".format
        return case(feature, interface, text, ours, peer, theirs, quality=ngrams, **more)

    for text in (*SIZES, SHORT, LINE, MILLION, CHINESE, ITEMS):
        yield beside_kenlm("train", "Python", text, partial(in_python, text))
        yield beside_kenlm("train", "command line", text, partial(command, text, ".wv"))
    for text in (*SIZES, MILLION):
        ours = partial(command, text, ".arpa")
        yield beside_kenlm("train to ARPA", "command line", text, ours, to_arpa=True)
    for text in USUAL, TENFOLD:
        yield beside_kenlm("lmplz", "adapter", text, partial(as_lmplz, text), to_arpa=True)
    prune = "--prune", "0", "0", "1"
    ours = partial(command, USUAL, ".wv", *prune)
    yield beside_kenlm("train, pruning", "command line", USUAL, ours, *prune)
    ours = partial(command, USUAL, ".wv", cold=True)
    yield beside_kenlm("train", "command line", USUAL, ours, note="cold cache")
    ours = partial(in_python, USUAL)
    yield beside_kenlm("train", "Python", USUAL, ours, note="AVX2", environment=AVX2)


def loading():
    def in_process(load, text, suffix):
        path = saved(text, suffix)
        load(saved(TINY, suffix)).score("a")
        return warm(lambda: load(path).score("the first"), budget=0.1)

    def afresh(module, text, suffix):
        code = f"import sys; {module}; print(kenlm.Model(sys.argv[1]).score('the first'))"
        return process(*PYTHON, code, saved(text, suffix), budget=0.1)

    for feature, own, others in ("open ARPA", ".arpa", ".arpa"), ("open binary", ".wv", ".bin"):
        peer = "kenlm" if others == ".arpa" else "kenlm, from build_binary"
        for text in (*SIZES, MILLION):
            ours = partial(in_process, partial(wordvane.load, verify=False), text, own)
            theirs = partial(in_process, partial(kenlm_model, lazily=True), text, others)
            yield case(f"{feature} and score", "Python", text, ours, peer, theirs)
        for text in TINY, USUAL:
            ours = partial(afresh, "from wordvane.compat import kenlm", text, own)
            theirs = partial(afresh, "import kenlm", text, others)
            yield case(f"start, {feature} and score", "adapter", text, ours, peer, theirs)


def close(ours, theirs):
    return f"log10 probabilities differ by {abs(ours / theirs - 1):.0e} of the total"


def batches():
    def ours(model, text, threads):
        score, lines = wordvane.load(saved(model, ".wv")).score, text.lines()
        score(lines[:2])
        return warm(lambda: score(lines, threads=threads).log10_probabilities.sum(), budget=0.2)

    @cache
    def theirs(model, text):
        score, lines = kenlm_model(saved(model, ".bin")).score, text.lines()
        return warm(lambda: sum(map(score, lines)), budget=0.2)

    def batch(model, text, threads=-1, **more):
        sides = partial(ours, model, text, threads), "kenlm", partial(theirs, model, text)
        feature = "score a list" + ", one thread" * (threads == 1) + ", seen" * (model is text)
        return case(feature, "Python", text, *sides, agreement=close, **more)

    for model, text in HELD_OUT.items():
        yield batch(model, text)
    yield batch(USUAL, HELD_OUT[USUAL], threads=1)
    yield batch(USUAL, HELD_OUT[USUAL], note="AVX2", environment=AVX2)
    for text in SHORT, MILLION, CHINESE, ITEMS:
        yield batch(text, text)


def commands():
    def ours(command, model, text, cold):
        arguments = command[0], saved(model, ".wv"), text.path, *command[1:]
        is_small = text.size in ("tiny", "usual")  # these come first, and compile for the rest
        return process(
            *WORDVANE, "lm", *arguments, budget=0.1, cold=cold, warm_up=is_small and not cold
        )

    def theirs(detail, model, text):
        return process("query", "-v", detail, saved(model, ".bin"), input=text.path, budget=0.1)

    def perplexity(said):
        """On the long line, the two differ because query adds a sentence up in float32."""
        return format(
            float(re.search(r"(?i)perplexity(?: including OOVs:)?\s+(\S+)", said)[1]), ".2f"
        )

    def query(command, detail, model, text, cold=False):
        sides = partial(ours, command.split(), model, text, cold), "query"
        more = {"quality": perplexity if detail == "summary" else None, "note": "cold cache" * cold}
        return case(
            command, "command line", text, *sides, partial(theirs, detail, model, text), **more
        )

    for model, text in (*HELD_OUT.items(), (USUAL, ONE_LINE)):
        yield query("score", "sentence", model, text)
        yield query("perplexity", "summary", model, text)
    for model in USUAL, TENFOLD:
        yield query("score --per-token", "word", model, HELD_OUT[model])
    yield query("score", "sentence", USUAL, HELD_OUT[USUAL], cold=True)


# Each is a loop over `lines` or their `words`, on the model `m` of the module `kenlm`.
CALLS = {
    "score": ("lines", "sum(map(m.score, lines))"),
    "score of three words": ("lines", "sum(map(m.score, short))"),
    "full_scores": ("lines", "sum(part[0] for line in lines for part in m.full_scores(line))"),
    "BaseScore": ("words", "sum(m.BaseScore(s[n & 1], w, s[~n & 1]) for n, w in enumerate(words))"),
    "BaseFullScore": (
        "words",
        "sum(m.BaseFullScore(s[n & 1], w, s[~n & 1]).log_prob for n, w in enumerate(words))",
    ),
    "word in model": ("words", "sum(word in m for word in words)"),
}
OWN_CALLS = {
    "score": "sum(m.score(line).log10_probability for line in lines)",
    "score of three words": "sum(m.score(line).log10_probability for line in short)",
    "full_scores": "sum(part[1] for line in lines for part in m.per_token(line))",
}
THEIR_PREDICTION = """
m.BeginSentenceWrite(s[0]); m.BaseScore(s[0], "the", s[1])
sorted(known, key=lambda word: m.BaseScore(s[1], word, s[0]))[-10:]
"""
THEIR_COMPLETION = THEIR_PREDICTION.replace("(known", "([w for w in known if w.startswith('s')]")


def single_calls():
    def side(kind, text, unit, expression, mode="eval"):
        if kind == "peer":
            import kenlm

            model = kenlm_model(saved(text, ".bin"))
        else:
            from wordvane.compat import kenlm

            model = (kenlm.Model if kind == "adapter" else wordvane.load)(saved(text, ".wv"))
        lines = HELD_OUT[text].lines()[:1000]
        names = {"m": model, "lines": lines, "words": " ".join(lines).split()}
        names["short"] = [" ".join(line.split()[:3]) for line in lines]
        names["known"] = list(wordvane.load(saved(text, ".wv")).words) if unit == "once" else []
        names["s"], names["once"] = (kenlm.State(), kenlm.State()), [0]
        job = partial(eval, compile(expression, "job", mode), names)
        return warm(job, budget=0.1, warm_up=True, share=len(names[unit]))

    for feature, (unit, expression) in CALLS.items():
        for text in USUAL, TENFOLD:
            theirs = partial(side, "peer", text, unit, expression)
            for interface, job in ("adapter", expression), ("Python", OWN_CALLS.get(feature)):
                if job:
                    sides = partial(side, interface, text, unit, job), "kenlm", theirs
                    yield case(f"one call: {feature}", interface, text, *sides, agreement=close)
    for text in SIZES:
        ours = partial(side, "Python", text, "once", "m.predict_next('the')")
        theirs = partial(side, "peer", text, "once", THEIR_PREDICTION, "exec")
        yield case("predict the next word", "Python", text, ours, "kenlm", theirs)
    for text in USUAL, TENFOLD:
        ours = partial(side, "Python", text, "once", "m.predict_next('the', prefix='s')")
        theirs = partial(side, "peer", text, "once", THEIR_COMPLETION, "exec")
        yield case("complete a word", "Python", text, ours, "kenlm", theirs)


def without_peers():
    def in_python(job):
        models = [wordvane.load(saved(text, ".wv")) for text in (USUAL, SHORT)]
        return warm(partial(job, *models), budget=0)

    def mix(*models):
        return wordvane.mix(models, validation=HELD_OUT[TINY].path)

    jobs = {
        "generate 20 sentences": lambda model, _: model.generate_many(20, seed=0),
        "restrict to 10,000 words": lambda model, _: model.prune(vocabulary=model.words[:10_000]),
        "prune by entropy": lambda model, _: model.prune(),
        "fit a mix": mix,
        "merge a mix": lambda *models: mix(*models).as_backoff(),
    }
    for feature, job in jobs.items():
        yield case(feature, "Python", USUAL, partial(in_python, job))
