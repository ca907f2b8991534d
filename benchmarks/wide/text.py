"""Reading, tokenising and phrases, beside gensim and rjieba."""

import csv
import gzip
import json
from functools import cache, partial
from itertools import islice

from harness import WORK
from wide.case import AVX2, PYTHON, WORDVANE, Case, kept, process, warm
from wide.texts import (
    ONE_LINE,
    TINY,
    Text,
    item_ids,
    item_lines,
    lines_of,
    million_words,
    shared,
    wikipedia,
)

import wordvane

USUAL = Text("1.7 M tokens", "usual", lambda: wikipedia(1.7))
TENFOLD = Text("17 M tokens", "tenfold", lambda: wikipedia(17))
SIZES = TINY, USUAL, TENFOLD
SHORT = Text("three-word lines", "special", lambda: lines_of(wikipedia(1.7).split(), 3))
MILLION = Text("a million words", "special", lambda: million_words(1.7))
ITEMS = Text("item ids", "special", lambda: item_lines(85_000))
PROSE = Text("4 MB of novels", "usual", lambda: shared("en_novels"))
CHINESE = (
    Text("10 kB of raw Chinese", "tiny", lambda: shared("zh_news")[:3300] + "\n"),
    Text("4 MB of raw Chinese", "usual", lambda: shared("zh_novels")),
    Text("45 MB of raw Chinese", "tenfold", lambda: shared("zh_news")),
)
# gensim's phrases go at an even, slow pace, so a longer text is timed on this many tokens.
PEER_TOKENS = 1_800_000
NPMI = {"min_count": 5, "threshold": 0.5, "scoring": "npmi"}
STOP_WORDS = frozenset(["the", "of", "and", "in", "a", "to", "was", "is"])

THEIR_SCAN = """
import sys; from gensim.models import Word2Vec
print(Word2Vec().scan_vocab(corpus_file=sys.argv[1])[0])
"""
THEIR_CHINESE_SCAN = """
import sys, rjieba; from gensim.models import Word2Vec
print(Word2Vec().scan_vocab(map(rjieba.cut, open(sys.argv[1], encoding="utf-8")))[0])
"""
THEIR_PHRASES = f"""
import sys; from gensim.models.phrases import Phrases; from gensim.models.word2vec import *
text = LineSentence(sys.argv[1]); frozen = Phrases(text, **{NPMI}).freeze()
with open(sys.argv[2], "w", encoding="utf-8") as file:
    file.writelines(" ".join(frozen[sentence]) + "\\n" for sentence in text)
print(*frozen.phrasegrams, sep="\\n")
"""


def cases():
    yield from reading()
    yield from containers()
    yield from tokenizers()
    yield from phrases()
    yield from adapters()
    yield from commands()


def scan(sentences=None, **where):
    """gensim's count of every word, which its training starts with."""
    from gensim.models import Word2Vec

    model = Word2Vec()
    model.scan_vocab(sentences, **where)
    return model.raw_vocab


def same_counts(prepared, counts):
    ours = dict(zip(prepared.types, prepared.counts.tolist(), strict=True))
    return "same counts" if ours == counts else "COUNTS DIFFER"


def token_totals(prepared, counts):
    return f"{prepared.tokens:,} tokens against {sum(counts.values()):,}"


def read(feature, text, source, theirs, peer, agreement=same_counts, environment=None, **options):
    """`prepare(source())` beside `theirs(source())`; making the source is timed on neither side."""

    def their_time():
        scan([])  # imports gensim
        return warm(partial(theirs, source()), budget=0.1)

    return Case(
        feature,
        "Python",
        "special" if environment else text.size,
        text.name + ", AVX2" * bool(environment),
        lambda: warm(partial(wordvane.prepare, source(), **options), budget=0.1, warm_up=True),
        peer,
        their_time,
        agreement=agreement,
        environment=environment or {},
    )


def by_line(tokenize):
    def job(path):
        with path.open(encoding="utf-8") as file:
            return scan(map(tokenize, file))

    return job


def reading():
    def from_file(path):
        return scan(corpus_file=str(path))

    for text in (*SIZES, SHORT, ONE_LINE, MILLION, ITEMS):
        yield read("read a file", text, lambda t=text: t.path, from_file, "gensim's scan")
    yield read(
        "read a file", USUAL, lambda: USUAL.path, from_file, "gensim's scan", environment=AVX2
    )
    for text in (*SIZES, SHORT, MILLION):
        yield read("read token lists", text, text.sentences, scan, "gensim's scan")
    matrix = partial(item_ids, 85_000)
    yield read("read integer lists", ITEMS, lambda: matrix().tolist(), scan, "gensim's scan")
    yield read("read a matrix", ITEMS, matrix, lambda ids: scan(ids.tolist()), "gensim's scan")
    for text in USUAL, SHORT:
        yield read("read texts", text, text.lines, split_and_scan, "split and gensim's scan")


def split_and_scan(texts):
    return scan(map(str.split, texts))


def containers():
    import pyarrow.parquet

    def write_csv(path, text):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(text.lines())])

    def read_csv(path):
        with path.open(encoding="utf-8", newline="") as file:
            return split_and_scan(row[1] for row in islice(csv.reader(file), 1, None))

    def write_json(path, text):
        rows = ({"id": number, "text": line} for number, line in enumerate(text.lines()))
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def write_parquet(path, text):
        pyarrow.parquet.write_table(pyarrow.table({"text": text.lines()}), path)

    def read_parquet(path):
        return split_and_scan(pyarrow.parquet.read_table(path)["text"].to_pylist())

    def write_gzip(path, text):
        path.write_bytes(gzip.compress(text.path.read_bytes(), 6))

    formats = {
        "csv": (write_csv, read_csv, "csv"),
        "jsonl": (write_json, by_line(lambda line: json.loads(line)["text"].split()), "json"),
        "parquet": (write_parquet, read_parquet, "pyarrow"),
        "gz": (write_gzip, lambda path: scan(corpus_file=str(path)), "gzip"),
    }
    for suffix, (write, theirs, library) in formats.items():
        for text in (*SIZES, SHORT) if suffix in ("csv", "jsonl") else (USUAL,):

            def source(suffix=suffix, write=write, text=text):
                return kept(f"{text.path.stem}.{suffix}", partial(write, text=text))

            column = None if suffix == "gz" else "text"
            peer = f"{library} and gensim's scan"
            yield read(f"read .{suffix}", text, source, theirs, peer, column=column)


def tokenizers():
    import rjieba
    from gensim.utils import simple_preprocess

    def cut(feature, text, tokenize, peer, agreement=token_totals, **options):
        theirs, peer = by_line(tokenize), f"{peer} and gensim's scan"
        return read(feature, text, lambda: text.path, theirs, peer, agreement, **options)

    def words(line):
        return simple_preprocess(line, min_len=1, max_len=100)

    def without_stop_words(line):
        return [word for word in line.split() if word not in STOP_WORDS]

    yield cut("cut prose", PROSE, words, "simple_preprocess")
    yield cut("cut prose and sentences", PROSE, words, "simple_preprocess", split_sentences=True)
    yield cut("stop words", USUAL, without_stop_words, "a set", same_counts, stop_words=STOP_WORDS)
    yield cut("cut by a function", USUAL, str.split, "split", same_counts, tokenizer=str.split)
    marks = {"keep_punctuation": True}
    for text in CHINESE:
        yield cut("cut Chinese", text, rjieba.cut, "rjieba", **marks)
    yield cut("cut characters", CHINESE[1], list, "list", tokenizer="characters", **marks)

    def queries(text, tokenize=None):
        tokenize = tokenize or wordvane.prepare(text.path, **marks).tokenizer.tokenize
        lines = [line[:60] for line in text.lines() if len(line) > 60][:1000]
        return warm(lambda: sum(map(len, map(tokenize, lines))), budget=0.1, share=len(lines))

    for text, theirs, peer in (PROSE, words, "gensim"), (CHINESE[1], rjieba.cut, "rjieba"):
        sides = partial(queries, text), peer, partial(queries, text, theirs)
        yield Case("cut one query", "Python", "tiny", f"60 characters of {text.name}", *sides)


def peers_share(text):
    """The start of a text as token lists, and the share of its tokens that they hold."""
    sentences, kept_tokens = text.sentences(), 0
    total = sum(map(len, sentences))
    head = [each for each in sentences if (kept_tokens := kept_tokens + len(each)) <= PEER_TOKENS]
    return head, sum(map(len, head)) / total


def phrases():
    def ours(text):
        job = partial(wordvane.prepare, text.sentences(), phrases=1)
        return warm(lambda: job().tokens, budget=0.1, warm_up=text is not TENFOLD)

    def theirs(text):
        from gensim.models.phrases import Phrases

        sentences, share = peers_share(text)

        def job():
            frozen = Phrases(sentences, **NPMI).freeze()
            tokens = sum(len(frozen[sentence]) for sentence in sentences)
            return tokens if share == 1 else None

        return warm(job, budget=0.1, share=share)

    def left(tokens):
        return "a timing of its first tenth" if tokens is None else f"{tokens:,} tokens left"

    for text in (*SIZES, SHORT, MILLION):
        sides = partial(ours, text), "gensim", partial(theirs, text)
        yield Case("learn and join phrases", "Python", text.size, text.name, *sides, quality=left)


ADAPTER_JOBS = {
    "Phrases()": "len(m.Phrases(sentences).export_phrases())",
    "frozen[sentence]": "sum(len(frozen[each]) for each in sentences)",
    "frozen[corpus]": "sum(map(len, frozen[sentences]))",
    "find_phrases": "len(frozen.find_phrases(sentences))",
    "iterate LineSentence": "sum(map(len, w.LineSentence(path)))",
    "iterate Text8Corpus": "sum(map(len, w.Text8Corpus(path)))",
}


def adapters():
    def side(package, text, expression):
        names = {"path": str(text.path), "sentences": text.sentences()}
        exec(f"from {package}.models import phrases as m, word2vec as w", names)
        if "frozen" in expression:
            names["frozen"] = frozen_phrases(names["m"], text)
        code = compile(expression, "job", "eval")
        return warm(partial(eval, code, names), budget=0.1, warm_up=text is TINY)

    for feature, expression in ADAPTER_JOBS.items():
        for text in TINY, USUAL:
            ours, theirs = (
                partial(side, package, text, expression)
                for package in ("wordvane.compat.gensim", "gensim")
            )
            yield Case(feature, "adapter", text.size, text.name, ours, "gensim", theirs, str)


@cache
def frozen_phrases(module, text):
    return module.Phrases(text.sentences()).freeze()


def commands():
    def case(feature, text, ours, theirs, cold=False):
        def our_time():
            return process(*WORDVANE, *ours, text.path, cold=cold, budget=0.1)

        def their_time():
            return process(*PYTHON, theirs, text.path, WORK / "joined.txt", budget=0.1)

        size, name = ("special", text.name + ", cold cache") if cold else (text.size, text.name)
        return Case(feature, "command line", size, name, our_time, "gensim", their_time)

    prepare = "prepare", "--overwrite", "-o", WORK / "prepared.wv"
    join = "phrases", "--overwrite", "-o", WORK / "joined.txt"
    for text in SIZES:
        yield case("prepare", text, prepare, THEIR_SCAN)
    yield case("prepare", CHINESE[1], prepare, THEIR_CHINESE_SCAN)
    yield case("prepare", USUAL, prepare, THEIR_SCAN, cold=True)
    for text in TINY, USUAL:
        yield case("phrases", text, join, THEIR_PHRASES)
    yield case("phrases", USUAL, join, THEIR_PHRASES, cold=True)
