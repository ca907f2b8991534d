"""Scoring a data set, beside a pool of processes that call KenLM on as many cores.

    python benchmarks/filtering.py [COPIES]

Both sides read JSON Lines, score each document's lines with the same model of order 5, and write
every record back in order with its perplexity. KenLM has its hash tables, the faster of its two
forms, opened once before the pool forks, so `build_binary` must be on PATH.

The documents are new to the model, and are repeated COPIES times, with about 10 million tokens in
a copy. The default of 5 is for a run of two minutes, after the first has made the models. Real
text keeps bringing new words, which cost us more than those that we have seen. So each copy
respells the unknown words that occur only once, which by Good-Turing is the rate of new ones.

The times are of whole processes, with start-up: the medians of three runs, in turn. The error is
the median relative difference between the two sides' perplexities; it is larger for raw text, which
they tokenise differently.
"""

import collections
import itertools
import json
import multiprocessing
import os
import re
import resource
import statistics
import string
import subprocess
import sys

from harness import WORK, corpus, print_header, print_row, run_python

LINES_PER_DOCUMENT = 8
CHUNK_BYTES = 1 << 20
RUNS = 3
# Raw text must be tokenised for KenLM. This is about the least that does it.
find_tokens = re.compile(r"\w+(?:['.]\w+)*|[^\w\s]").findall
words_in = re.compile(r"\w+(?:[-'.,]\w+)*").findall
NEW = "\ue000"
model = is_raw = None


def score_chunk(lines):
    written = []
    for line in lines:
        record, total, tokens = json.loads(line), 0.0, 0
        for sentence in record["text"].split("\n"):
            words = find_tokens(sentence.lower()) if is_raw else sentence.split()
            if words:
                total += model.score(" ".join(words) if is_raw else sentence)
                tokens += len(words) + 1
        record["perplexity"] = 10 ** (-total / tokens) if tokens else None
        written.append(json.dumps(record, ensure_ascii=False) + "\n")
    return "".join(written).encode()


def kenlm_pool(binary, source, output, style, processes):
    import kenlm

    global model, is_raw
    model, is_raw = kenlm.Model(binary), style == "raw"
    with (
        multiprocessing.get_context("fork").Pool(int(processes)) as pool,
        open(source, "rb") as lines,  # noqa: PTH123
        open(output, "wb") as scored,  # noqa: PTH123
    ):
        scored.writelines(pool.imap(score_chunk, iter(lambda: lines.readlines(CHUNK_BYTES), [])))
        pool.close()
        pool.join()


def inputs(name, trained_share, copies):
    """Our model, KenLM's, and the documents, made once."""
    import wordvane

    lines = corpus(name).read_text("utf-8").splitlines()
    split = int(trained_share * len(lines))
    ours, arpa, binary = (WORK / f"filtering-{name}{end}" for end in (".wv", ".arpa", ".bin"))
    if not ours.exists():
        wordvane.train_lm(lines[:split]).save(ours)
    if not binary.exists():
        wordvane.load(ours).save(arpa)
        subprocess.run(["build_binary", arpa, binary], check=True, capture_output=True)
        arpa.unlink()
    text = with_new_words_marked("\n".join(lines[split:]), wordvane.load(ours))
    lines = text.split("\n")
    records = (
        {"id": at, "url": f"page/{at}", "text": "\n".join(lines[at : at + LINES_PER_DOCUMENT])}
        for at in range(0, len(lines), LINES_PER_DOCUMENT)
    )
    documents = WORK / "filtering.jsonl"
    data = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    endings = itertools.product(string.ascii_lowercase, repeat=3)
    with documents.open("wb") as file:
        for ending in itertools.islice(endings, copies):
            file.write(data.replace(NEW.encode(), "".join(ending).encode()))
    return ours, binary, documents


def with_new_words_marked(text, known):
    """Puts NEW after the first letter of each unknown word that occurs once."""
    counts = collections.Counter(text.split())
    rare = (piece for piece, count in counts.items() if count == 1)
    new = {piece for piece in rare if not any(map(known.__contains__, words_in(piece.lower())))}
    return "\n".join(
        " ".join(
            [f"{piece[0]}{NEW}{piece[1:]}" if piece in new else piece for piece in line.split()]
        )
        for line in text.split("\n")
    )


def measured(*arguments):
    """The seconds, the processor seconds and the peak megabytes of a process."""
    os.sync()  # or the last run's output would be written out during this one
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = run_python(*arguments)
    return run.seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, run[1]


def perplexities(path):
    with path.open("rb") as lines:
        ends = (line[line.rindex(b'"perplexity"') :] for line in lines)
        return [json.loads(b"{" + end)["perplexity"] or 1 for end in ends]


def main(copies=5):
    import numpy as np  # not above, where the pool would wait for it too

    from wordvane.machine import usable_cores

    ours, theirs, small = (WORK / f"filtering-{name}.jsonl" for name in ("ours", "theirs", "small"))
    times, ratios = ("seconds", "processor seconds"), ("ratio", "processor ratio")
    print_header("text", "MB", "our model", *times, "peak MB", "KenLM", times[1], *ratios, "error")
    for name, style, share, repeats in (
        ("en_wikipedia", "tokenised", 0.41, int(copies)),
        ("en_novels", "raw", 0.5, 20 * int(copies)),
    ):
        own_model, binary, documents = inputs(name, share, repeats)
        with documents.open("rb") as lines:
            small.write_bytes(b"".join(lines.readlines(3 * CHUNK_BYTES)))
        run_python(__file__, "--pool", binary, small, theirs, style, 1)  # fills the page cache
        peer = __file__, "--pool", binary, documents, theirs, style, usable_cores()
        # KenLM's file holds no tokenizer, so it serves only for tokenised text.
        for path in (own_model, binary) if style == "tokenised" else (own_model,):
            command = "-m", "wordvane", "lm", "score", path
            run_python(*command, small, "--column", "text")  # fills the compile cache
            sides = (*command, documents, "--column", "text", "-o", ours), peer
            runs = [[measured(*side) for side in sides] for _ in range(RUNS)]
            own, pool = np.median(runs, axis=0).tolist()
            pairs = zip(perplexities(ours), perplexities(theirs), strict=True)
            error = statistics.median(abs(one / other - 1) for one, other in pairs)
            size, ratios = documents.stat().st_size / 1e6, (pool[0] / own[0], pool[1] / own[1])
            print_row(style, size, path.suffix, *own, *pool[:2], *ratios, f"{error:.0e}")
        for path in ours, theirs, documents, small:
            path.unlink()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--pool"]:
        kenlm_pool(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
