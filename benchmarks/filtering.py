"""Scoring a data set, beside a pool of processes that call KenLM on as many cores.

    python benchmarks/filtering.py [COPIES]

Both sides read JSON Lines, score each document's lines with the same model of order 5, and write
every record back in order with its perplexity. KenLM has its hash tables, the faster of its two
forms, opened once before the pool forks, so `build_binary` must be on PATH. The documents are new
to the model, and are repeated COPIES times (10 by default: 100 million tokens) to make a job of
some length. The ratio is of whole processes' times, and the error is the median relative difference
between the two sides' perplexities.
"""

import json
import multiprocessing
import re
import resource
import statistics
import subprocess
import sys

from harness import WORK, corpus, print_header, print_row, run_python

LINES_PER_DOCUMENT = 8
CHUNK_BYTES = 1 << 20
# Raw text must be tokenised for KenLM. This is about the least that does it.
find_tokens = re.compile(r"\w+(?:['.]\w+)*|[^\w\s]").findall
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
    starts = range(split, len(lines), LINES_PER_DOCUMENT)
    records = (
        {"id": at, "url": f"page/{at}", "text": "\n".join(lines[at : at + LINES_PER_DOCUMENT])}
        for at in starts
    )
    documents = WORK / "filtering.jsonl"
    data = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    with documents.open("wb") as file:
        file.writelines([data] * copies)
    return ours, binary, documents


def measured(*arguments):
    """The seconds, the processor seconds and the peak megabytes of a process."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = run_python(*arguments)
    return run.seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, run[1]


def perplexities(path):
    with path.open("rb") as lines:
        return [json.loads(line)["perplexity"] or 1 for line in lines]


def main(copies=10):
    from wordvane.machine import usable_cores

    ours, theirs, small = (WORK / f"filtering-{name}.jsonl" for name in ("ours", "theirs", "small"))
    times = "seconds", "processor seconds"
    print_header("text", "MB", "our model", *times, "peak MB", "KenLM", times[1], "ratio", "error")
    for name, style, share, repeats in (
        ("en_wikipedia", "tokenised", 0.41, int(copies)),
        ("en_novels", "raw", 0.5, 20 * int(copies)),
    ):
        own_model, binary, documents = inputs(name, share, repeats)
        with documents.open("rb") as lines:
            small.write_bytes(b"".join(lines.readlines(3 * CHUNK_BYTES)))
        pool = measured(__file__, "--pool", binary, documents, theirs, style, usable_cores())
        # KenLM's file holds no tokenizer, so it serves only for tokenised text.
        for path in (own_model, binary) if style == "tokenised" else (own_model,):
            command = "-m", "wordvane", "lm", "score", path
            run_python(*command, small, "--column", "text")  # fills the compile cache
            own = measured(*command, documents, "--column", "text", "-o", ours)
            pairs = zip(perplexities(ours), perplexities(theirs), strict=True)
            error = statistics.median(abs(one / other - 1) for one, other in pairs)
            size, ratio = documents.stat().st_size / 1e6, pool[0] / own[0]
            print_row(style, size, path.suffix, *own, *pool[:2], ratio, f"{error:.0e}")
        for path in ours, theirs, documents, small:
            path.unlink()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--pool"]:
        kenlm_pool(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
