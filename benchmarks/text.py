"""How reading's time and memory grow: `python benchmarks/text.py`. For peers, see wide/text.py."""

from generated import distinct_corpus, generated_corpus
from harness import corpus, print_header, print_row, run_python

WIKIPEDIA_TOKENS = 17_000_000
# Prints the seconds that reading takes once the kernels are loaded, and what it found.
READ = """
import sys, time, wordvane
wordvane.prepare(["a"])
began = time.perf_counter()
corpus = wordvane.prepare(sys.argv[1])
print(time.perf_counter() - began, corpus.tokens, len(corpus.types), corpus.ids.nbytes)
"""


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


if __name__ == "__main__":
    scale()
