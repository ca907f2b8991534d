"""Count language models, beside KenLM: `python benchmarks/language_models.py [JOB...]`."""

import random
import sys
import time

from generated import generated_corpus
from harness import WORK, best_seconds, corpus, print_header, print_row, run_python

import wordvane
from wordvane.lm.loading import load_language_model

WIKIPEDIA_TOKENS = 17_000_000
# KenLM's lmplz and build_binary, in units of gensim's vocabulary scan of the same file.
KENLM_IN_SCANS = 16


def train(path, output, *options):
    return run_python("-m", "wordvane", "lm", "train", path, "-o", output, *options)


def lines_of(name):
    return corpus(name).read_text("utf-8").splitlines()


def training():
    """Order 5 from text to a saved model, in a fresh process."""
    from gensim.models import Word2Vec

    path, output = corpus("en_wikipedia"), WORK / "wikipedia-lm.wv"
    train(corpus("ptb.valid"), output)  # fills the compile cache
    scan = best_seconds(lambda: Word2Vec().scan_vocab(corpus_file=str(path)), repeats=1)
    run = train(path, output)
    print_header("n-grams", "seconds", "gensim's scan", "scans", "KenLM's", "peak MB", "file MB")
    ngrams, size = sum(load_language_model(output).trie.counts), output.stat().st_size / 1e6
    in_scans = run.seconds / scan
    print_row(f"{ngrams:,}", run.seconds, scan, in_scans, KENLM_IN_SCANS, run.peak_megabytes, size)


def scaling():
    """Ten times the tokens. It needs about 12 GB of memory."""
    print_header("tokens", "n-grams", "seconds", "times the first", "peak MB")
    runs, output = [], WORK / "generated-lm.wv"
    for tokens in WIKIPEDIA_TOKENS, 10 * WIKIPEDIA_TOKENS:
        runs.append(run := train(generated_corpus(tokens), output))
        ngrams, ratio = sum(load_language_model(output).trie.counts), run.seconds / runs[0].seconds
        print_row(f"{tokens:,}", f"{ngrams:,}", run.seconds, ratio, run.peak_megabytes)
        output.unlink()


def beside_kenlm(name, model, held_out, repeats):
    import kenlm

    arpa, mapped, loaded = WORK / "peer.arpa", WORK / "peer.wv", {}
    quiet = kenlm.Config()
    quiet.show_progress, quiet.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    print_header(name, "wordvane", "kenlm", "times as fast")

    def compare(job, ours, theirs, scale=1.0, repeats=5):
        mine, peers = (best_seconds(each, repeats) * scale for each in (ours, theirs))
        print_row(job, mine, peers, peers / mine)

    print_row("write ARPA, s", best_seconds(lambda: model.save(arpa), 1), "", "")
    compare(
        "load ARPA, s",
        lambda: load_language_model(arpa),
        lambda: loaded.update(peer=kenlm.Model(str(arpa), quiet)),
        repeats=repeats,
    )
    model.save(mapped)
    model, peer = load_language_model(mapped), loaded["peer"]
    scores = model.score(held_out)
    loops = [lambda each=each: list(map(each.score, held_out)) for each in (model, peer)]
    per_token, per_call = 1e9 / float(scores.tokens.sum()), 1e6 / len(held_out)
    for threads in 2, 1:
        job = f"batch with threads={threads}, ns a token"
        compare(job, lambda n=threads: model.score(held_out, threads=n), loops[1], per_token)
    compare(f"one call, {scores.tokens.mean():.0f} tokens, µs", *loops, per_call)
    held_out = [" ".join(line.split()[:4]) for line in held_out]
    compare("one call, 5 tokens, µs", *loops, per_call)
    gaps = (abs(model.score(line).log10_probability - peer.score(line)) for line in held_out)
    print(f"\nLargest difference in a sentence's log10 probability: {max(gaps):.1e}")
    arpa.unlink()


def treebank():
    model = wordvane.train_lm(corpus("ptb.train"))
    print(f"\nPenn Treebank test perplexity: {model.perplexity(corpus('ptb.test')).perplexity:.2f}")
    beside_kenlm("Penn Treebank", model, (lines_of("ptb.valid") + lines_of("ptb.test")) * 5, 3)


def wikipedia():
    """Every fortieth paragraph is held out."""
    lines = lines_of("en_wikipedia")
    model = wordvane.train_lm(line for at, line in enumerate(lines) if at % 40)
    beside_kenlm("Wikipedia", model, lines[::40], 1)


def shuffled_arpa():
    """Our own files are in the trie's order, which other tools' need not be."""
    import kenlm

    path, random_order = WORK / "shuffled.arpa", random.Random(0).sample
    wordvane.train_lm(corpus("ptb.train")).save(path)
    header, *sections, end = (part.splitlines() for part in path.read_text().split("\n\n"))
    sections = [[title, *random_order(lines, len(lines))] for title, *lines in sections]
    path.write_text("\n\n".join(map("\n".join, [header, *sections, end])) + "\n")
    ours = best_seconds(lambda: load_language_model(path))
    peers = best_seconds(lambda: kenlm.Model(str(path)))
    print_header("Penn Treebank, lines shuffled", "wordvane", "kenlm", "times as fast")
    print_row("load ARPA, s", ours, peers, peers / ours)
    ours = run_python("-c", f"import wordvane; wordvane.load({str(path)!r})")
    peers = run_python("-c", f"import kenlm; kenlm.Model({str(path)!r})")
    print_row("with start-up, s", ours.seconds, peers.seconds, peers.seconds / ours.seconds)


def pruning():
    model = wordvane.train_lm(corpus("ptb.train"))
    print_header("threshold", "n-grams", "test perplexity", "seconds")
    for threshold in 0, 1e-8, 1e-7, 1e-6:
        began = time.perf_counter()
        pruned = model.prune(threshold)
        seconds, result = time.perf_counter() - began, pruned.perplexity(corpus("ptb.test"))
        ngrams = sum(pruned.trie.counts)
        print_row(str(threshold), f"{ngrams:,}", f"{result.perplexity:.1f}", seconds)


def chinese(variants=({}, {"tokenizer": "characters"}), every=1):
    """How often a held-out sentence of raw Chinese beats a shuffle of its own words."""
    lines, shuffle = lines_of("zh_news"), random.Random(0).sample
    sentences = [each + "。" for line in lines[::50] for each in line.split("。")[:-1]]
    titles = "sentences", "preferred, %", "牛奶 in order", "牛奶 scrambled"
    print_header("model", "tokenizer", "training, s", *titles)
    for options in variants:
        text, began = (line for at, line in enumerate(lines) if at % 50), time.perf_counter()
        model = wordvane.train_lm(text, **options)
        seconds = time.perf_counter() - began
        real = [each for each in map(model.vocabulary.tokens_of, sentences) if len(each) > 5]
        real = real[::every]
        shuffled = [[*shuffle(each[:-1], len(each) - 1), each[-1]] for each in real]
        wins = model.score(real).log10_probabilities > model.score(shuffled).log10_probabilities
        pair = model.score(["小明打翻了桌上的牛奶", "小明牛奶打翻的桌上了"]).log10_probabilities
        name = model.vocabulary.tokenizer.name
        print_row(
            model, name, seconds, f"{len(real):,}", f"{100 * wins.mean():.2f}", *pair.tolist()
        )


JOBS = training, treebank, wikipedia, shuffled_arpa, pruning, chinese, scaling

if __name__ == "__main__":
    for job in JOBS:
        if job.__name__ in sys.argv or len(sys.argv) == 1:
            job()
