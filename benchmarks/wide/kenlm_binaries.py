"""KenLM's own binary files, scored by wordvane and by the kenlm module. It needs build_binary."""

import importlib
import re
from functools import partial

from filtering import find_tokens
from wide.case import Case, kept, process, warm
from wide.language_models import CALLS, HAS_PROGRAMS, HELD_OUT, SIZES, close, saved
from wide.texts import Text, lines_of, shared

import wordvane

FORMS = {
    "probing": "probing",
    "trie": "trie",
    "quantised": "-q 8 -a 22 trie",
    "unspelt": "-v -q 8 -a 255 trie",
}
ADAPTER, KENLM = "wordvane.compat.kenlm", "kenlm"
RAW = Text("raw novels", "usual", lambda: shared("en_novels", 0.5))


def cases():
    for text in SIZES * HAS_PROGRAMS:
        for form in FORMS:
            made = partial(binary, text, form)
            named = partial(Case, size=text.size, input=f"{form}, {text.name}", peer=KENLM)
            for threads, feature in (-1, "score a list"), (1, "score a list, one thread"):
                ours = partial(batch, made, text, threads)
                theirs = partial(calls, made, text, CALLS["score"], KENLM, lines=None)
                yield named(feature, "Python", ours=ours, theirs=theirs, agreement=close)
            jobs = {"open and score": (partial(opening, made), None)}
            for name, call in CALLS.items() if form in ("probing", "unspelt") else ():
                jobs[f"one call: {name}"] = partial(calls, made, text, call), close
            for feature, (job, agreement) in jobs.items():
                sides = {"ours": partial(job, ADAPTER), "theirs": partial(job, KENLM)}
                yield named(feature, "adapter", **sides, agreement=agreement)
    for text in (*SIZES[1:], RAW) * HAS_PROGRAMS:
        for suffix in (".wv",) if text is RAW else (".wv", ".bin"):
            for interface in ("Python",) if text is RAW else ("Python", "adapter"):
                ours = partial(new_sentences, interface, text, suffix)
                theirs = partial(new_sentences, KENLM, text, ".bin")
                job = "one call: score of a new sentence", interface, text.size
                yield Case(*job, f"{suffix}, {text.name}", ours, KENLM, theirs, agreement=close)


def binary(text, form):
    def write(path):
        options = "-S", "1G", *FORMS[form].split()
        process("build_binary", *options, saved(text, ".arpa"), path, budget=0)

    return str(kept(f"{text.path.stem}.{form}.klm", write))


def batch(made, text, threads):
    score, lines = wordvane.load(made()).score, HELD_OUT[text].lines()
    score(lines[:2])
    return warm(lambda: score(lines, threads=threads).log10_probabilities.sum(), budget=0.5)


def opening(made, module):
    model, path = importlib.import_module(module).Model, made()
    return warm(lambda: model(path).score("the first"), warm_up=True)


def calls(made, text, call, module, lines=1000):
    """The time of one call, or of all of them if `lines` is None."""
    kenlm, some = importlib.import_module(module), HELD_OUT[text].lines()[:lines]
    names = {"m": kenlm.Model(made()), "lines": some, "s": (kenlm.State(), kenlm.State())}
    if lines:
        names["words"] = " ".join(some).split()
        names["short"] = [" ".join(line.split()[:3]) for line in some]
    job = partial(eval, compile(call[1], "job", "eval"), names)
    return warm(job, warm_up=bool(lines), share=len(names[call[0]]) if lines else 1)


def new_sentences(interface, text, suffix):
    """Sentences of about 20 tokens, each scored once. KenLM's caller must tokenise raw ones."""
    if text is RAW:
        held_out = shared("en_novels").removeprefix(text.content())
        lines = re.split(r"(?<=[.?!])\s|\n", held_out)
    else:
        lines = lines_of(" ".join(HELD_OUT[text].lines()[:9000]).split(), 20).splitlines()
    module = importlib.import_module(KENLM if interface == KENLM else ADAPTER)
    load = wordvane.load if interface == "Python" else module.Model
    score = load(str(saved(text, suffix))).score

    def total(some):
        if interface == "Python":
            return sum(score(line).log10_probability for line in some)
        if text is RAW:
            return sum(score(" ".join(find_tokens(line.lower()))) for line in some)
        return sum(score(line) for line in some)

    half = len(lines) // 2
    total(lines[:half])
    return warm(partial(total, lines[half:]), budget=0, share=len(lines) - half)
