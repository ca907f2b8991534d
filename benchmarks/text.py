"""Reading text, beside gensim and rjieba: `python benchmarks/text.py [JOB...]`."""

import csv
import json
import sys

from generated import distinct_corpus, generated_corpus
from harness import WORK, best_seconds, corpus, print_header, print_row, run_python

import wordvane

THREADS = (1, 2)
WIKIPEDIA_TOKENS = 17_000_000
# Prints the seconds that reading takes once the kernels are loaded, and what it found.
READ = """
import sys, time, wordvane
wordvane.prepare(["a"])
began = time.perf_counter()
corpus = wordvane.prepare(sys.argv[1])
print(time.perf_counter() - began, corpus.tokens, len(corpus.types), corpus.ids.nbytes)
"""


def compare(job, peer, peer_seconds, source, agreement, **options):
    seconds = [
        best_seconds(lambda threads=threads: wordvane.prepare(source, threads=threads, **options))
        for threads in THREADS
    ]
    ratios = [f"{peer_seconds / each:.2f}×" for each in seconds]
    check = agreement(wordvane.prepare(source, **options))
    print_row(job, peer, peer_seconds, *seconds, *ratios, check)


def same_counts(expected):
    def check(prepared):
        counts = dict(zip(prepared.types, prepared.counts.tolist(), strict=True))
        return "same counts" if counts == expected else "COUNTS DIFFER"

    return check


def wikipedia_lines():
    return corpus("en_wikipedia").read_text("utf-8").splitlines()


def against_gensim_scan(job, source, **where):
    from gensim.models import Word2Vec

    model = Word2Vec()
    seconds = best_seconds(lambda: model.scan_vocab(**where), repeats=2)
    compare(job, "gensim's scan", seconds, source, same_counts(model.raw_vocab))


def plain():
    path = corpus("en_wikipedia")
    against_gensim_scan("en_wikipedia", path, corpus_file=str(path))


def lists():
    sentences = [line.split() for line in wikipedia_lines()]
    against_gensim_scan("token lists", sentences, corpus_iterable=sentences)


def short_lines():
    words, path = corpus("en_wikipedia").read_bytes().split(), WORK / "short_lines.txt"
    path.write_bytes(b"\n".join(b" ".join(words[at : at + 3]) for at in range(0, len(words), 3)))
    del words
    against_plain_file("three words a line", path)


def tables():
    rows = list(enumerate(wikipedia_lines()))
    with (WORK / "wikipedia.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([("id", "text"), *rows])
    with (WORK / "wikipedia.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"id": number, "text": text}) + "\n" for number, text in rows)
    against_plain_file("CSV column", WORK / "wikipedia.csv", column="text")
    against_plain_file("JSON Lines field", WORK / "wikipedia.jsonl", column="text")


def against_plain_file(job, path, **options):
    seconds = best_seconds(lambda: wordvane.prepare(corpus("en_wikipedia"), threads=THREADS[-1]))
    clean = wordvane.prepare(corpus("en_wikipedia"))
    check = same_counts(dict(zip(clean.types, clean.counts.tolist(), strict=True)))
    compare(job, f"the plain file, {THREADS[-1]} threads", seconds, path, check, **options)


def chinese():
    import rjieba

    def bare_loop():
        with corpus("zh_news").open(encoding="utf-8") as file:
            for line in file:
                rjieba.cut(line)

    seconds = best_seconds(bare_loop)
    compare("zh_news, raw", "a bare rjieba loop", seconds, corpus("zh_news"), lambda _: "")


def phrases():
    from gensim.models.phrases import Phrases

    sentences, lengths = [line.split() for line in wikipedia_lines()], []

    def with_gensim():
        frozen = Phrases(sentences, min_count=5, threshold=0.5, scoring="npmi").freeze()
        lengths.append(sum(len(frozen[sentence]) for sentence in sentences))

    def check(prepared):
        return f"{prepared.tokens:,} tokens left; gensim {lengths[0]:,}"

    seconds = best_seconds(with_gensim, repeats=1)
    compare("phrases from token lists", "gensim", seconds, sentences, check, phrases=1)
    compare("phrases from the file", "gensim", seconds, corpus("en_wikipedia"), check, phrases=1)


def scale():
    print_header("Corpus", "Tokens", "Types", "Seconds", "ns a token", "Peak MB", "Id stream MB")
    for name, path in {
        "en_wikipedia": corpus("en_wikipedia"),
        "generated, 1×": generated_corpus(WIKIPEDIA_TOKENS),
        "generated, 10×": generated_corpus(10 * WIKIPEDIA_TOKENS),
        "all distinct": distinct_corpus(20_000_000),
    }.items():
        run = min(run_python("-c", READ, path) for _ in range(3))
        seconds, tokens, types, mapped = map(float, run.output.split())
        print_row(
            name, tokens, types, seconds, 1e9 * seconds / tokens, run.peak_megabytes, mapped / 1e6
        )


JOBS = {job.__name__: job for job in (plain, lists, short_lines, tables, chinese, phrases, scale)}

if __name__ == "__main__":
    wordvane.prepare(["a b"] * 9, phrases=1)  # compiles, or loads the cache
    chosen = sys.argv[1:] or list(JOBS)
    if chosen != ["scale"]:
        ours = [f"{unit} on {threads}" for unit in ("Seconds", "Speed") for threads in THREADS]
        print_header("Job", "Peer", "Peer's seconds", *ours, "Result")
    for name in chosen:
        JOBS[name]()
