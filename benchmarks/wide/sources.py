"""Archives, workbooks, logs and other languages, beside a library for each and gensim's scan."""

import tarfile
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import DATA, WORK
from training import as_flags
from wide.case import PYTHON, WORDVANE, Case, kept, process, warm
from wide.text import CHINESE, ITEMS, PROSE, USUAL
from wide.texts import Text

import wordvane

TERMS = DATA / "languages" / "thuocl_food.txt"
THEIR_SCAN = """
import sys
from gensim.models import Word2Vec
path = globals().get("path") or sys.argv[1]
lines = open(path, encoding="utf-8")
{}
tokens = Word2Vec().scan_vocab(sentences)[0]
lines.close()
"""


class Source(NamedTuple):
    feature: str
    name: str
    path: Callable[[], Path]
    options: Callable[[], Mapping[str, object]]
    library: str
    script: str
    """Makes `sentences` from `path` or its `lines`."""


def write_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(USUAL.path, "text.txt")


def write_tar(path):
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(USUAL.path, "text.txt")


def write_zstandard(path):
    import smart_open

    with smart_open.open(path, "wb") as file:
        file.write(USUAL.path.read_bytes())


def write_workbook(path):
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in ("id", "text"), *enumerate(USUAL.lines()):
        sheet.append(row)
    workbook.save(path)


def write_log(path):
    events = enumerate(ITEMS.path.read_text("utf-8").split())
    rows = (f"{at % 85_000},{item},{at * 7919 % 10**6}\n" for at, item in events)
    path.write_text("user,item,time\n" + "".join(rows), "utf-8")


def sentencepiece_model():
    def write(path):
        from sentencepiece import SentencePieceTrainer

        settings = {"model_type": "bpe", "vocab_size": 4000, "minloglevel": 2}
        SentencePieceTrainer.train(input=PROSE.path, model_prefix=path.with_suffix(""), **settings)

    return kept("sentencepiece.model", write)


def repeated(language):
    """So few words favour wordvane where spaces separate them, as it splits each only once."""
    path = DATA / "languages" / f"udhr_{language.lower()}.txt"
    return Text(f"{language}, 100 times over", "usual", lambda: path.read_text("utf-8") * 100)


def in_traditional_script():
    import opencc

    return opencc.OpenCC("s2tw").convert(CHINESE[1].content())


def containers():
    def container(suffix, write, library, script, **options):
        path = lambda: kept(USUAL.path.stem + suffix, write)  # noqa: E731
        return Source(f"read {suffix}", USUAL.name, path, options.copy, library, script)

    split = "; sentences = (line.decode().split() for line in file)"
    script = "import io, zipfile; file = io.BufferedReader(zipfile.ZipFile(path).open('text.txt'))"
    yield container(".zip", write_zip, "zipfile", script + split)
    script = "import tarfile; tar = tarfile.open(path); file = tar.extractfile(tar.next())"
    yield container(".tar.gz", write_tar, "tarfile", script + split)
    script = "import smart_open; file = smart_open.open(path, 'rb')"
    yield container(".zst", write_zstandard, "smart_open", script + split)
    script = """
from python_calamine import CalamineWorkbook
rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()[1:]
sentences = (str(text).split() for _, text in rows)
"""
    yield container(".xlsx", write_workbook, "calamine", script, column="text")
    script = """
import pandas
log = pandas.read_csv(path, dtype={"item": str}).sort_values("time", kind="stable")
sentences = log.groupby("user")["item"].agg(list).tolist()
"""
    columns = {"column": "item", "group_by": "user", "order_by": "time"}
    path = partial(kept, "events.csv", write_log)
    yield Source("read a log", "1.7 M events", path, columns.copy, "pandas", script)


def tokenizers():
    def tokenizer(feature, text, library, script, **options):
        options = (options | {"keep_punctuation": True}).copy
        return Source(feature, text.name, lambda: text.path, options, library, script)

    script = """
from icu4py.breakers import WordBreaker
sentences = (" ".join(WordBreaker(line, "")).split() for line in lines)
"""
    for language in "Japanese", "Thai":
        yield tokenizer("segment", repeated(language), "ICU", script)
    script = r"""
import regex
sentences = map(regex.compile(r"\w+|\S").findall, map(str.lower, lines))
"""
    for language in "Hindi", "Greek":
        yield tokenizer("tokenise", repeated(language), "regex", script)
    script = """
import opencc, rjieba
simplified = map(opencc.OpenCC("t2s").convert, lines)
sentences = (" ".join(rjieba.cut(line)).split() for line in simplified)
"""
    text = Text("4 MB of traditional Chinese", "usual", in_traditional_script)
    yield tokenizer("segment", text, "OpenCC, rjieba", script, chinese_script="simplified")
    script = f"""
import pathlib, rjieba
jieba, entries = rjieba.Jieba(), pathlib.Path({str(TERMS)!r}).read_text("utf-8-sig").splitlines()
for term, *_ in filter(None, map(str.split, entries)):
    jieba.add_word(term, None, None)
sentences = (" ".join(jieba.cut(line)).split() for line in lines)
"""
    yield tokenizer("segment with a dictionary", CHINESE[1], "rjieba", script, user_words=TERMS)
    script = f"""
from sentencepiece import SentencePieceProcessor
model = SentencePieceProcessor(model_file={str(WORK / "wide" / "sentencepiece.model")!r})
sentences = model.encode(list(lines), out_type=str)
"""
    options = lambda: {"tokenizer": sentencepiece_model()}  # noqa: E731
    yield Source(
        "split into pieces", PROSE.name, lambda: PROSE.path, options, "SentencePiece", script
    )


def in_python(source):
    path, options = source.path(), source.options()
    return warm(lambda: wordvane.prepare(path, **options).tokens, budget=0.1, warm_up=True)


def as_command(source):
    output, flags = WORK / "wide" / "prepared.wv", as_flags(source.options())
    timing = process(*WORDVANE, "prepare", source.path(), *flags, "-o", output, budget=0.1)
    return timing._replace(result=wordvane.prepare(output).tokens)


def theirs_in_python(source):
    import gensim.models  # noqa: F401 (so that this is not timed)

    script, names = THEIR_SCAN.format(source.script), {"path": str(source.path())}
    return warm(lambda: exec(script, names) or names["tokens"], budget=0.3)


def theirs_as_script(source):
    script = THEIR_SCAN.format(source.script) + "print(tokens)"
    timing = process(*PYTHON, script, source.path(), budget=0.1)
    return timing._replace(result=int(timing.result))


def cases():
    sides = {
        "Python": (in_python, theirs_in_python),
        "command line": (as_command, theirs_as_script),
    }
    for source in *containers(), *tokenizers():
        for interface, (ours, theirs) in sides.items():
            peer = f"{source.library} and gensim's scan"
            job = source.feature, interface, "usual", source.name, partial(ours, source)
            yield Case(*job, peer, partial(theirs, source), quality="{:,} tokens".format)
