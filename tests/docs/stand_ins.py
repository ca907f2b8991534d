"""Small generated files that stand for the ones which the examples name."""

import fnmatch
import functools
import json
import random
import re

from kenlm_samples import FOLDER as KENLM_FILES

import wordvane

FILE_NAME = re.compile(r"(?<![\w/.:*-])[\w*][\w/.*-]*\.\w+")
# A sentence takes one word from each column of one topic.
TOPICS = [
    ("the a my", "cat dog fox", "sat ran spoke", "down off", "and", "went fell", "in on"),
    ("the", "king queen man woman bishop", "of", "france italy china england paris 北京"),
    ("she he", "opened is saw", "an the", "apple computer carrot door stock", "on", "the", "bank"),
    ("new", "york", "times stocks", "rose fell", "today", "with", "physics mechanics"),
    ("小明 老师", "喜欢 打翻 访问", "了", "桌上 北京 中国", "的", "牛奶 苹果 朋友"),
]


def sentences(seed=0):
    draw = random.Random(seed)
    return [
        " ".join(draw.choice(column.split()) for column in draw.choice(TOPICS)) for _ in range(400)
    ]


@functools.cache
def word_model(seed=1):
    return wordvane.train(sentences(), seed=seed, threads=1)


def lines(*texts):
    return lambda path: path.write_text("\n".join(texts) + "\n", "utf-8")


def event_log(path):
    """Each user buys from one of two shelves."""
    shelves = ("green tea", "milk", "jam", "rice"), ("tent", "stove", "torch", "boots")
    draw = random.Random(0)
    rows = (f"{n % 100},{draw.choice(shelves[n % 2])},{n}" for n in range(1000))
    lines("user,item,time", *rows)(path)


def chinese_reviews(path):
    reviews = ["5,曲面屏很好看，支持Type-C。", "4,護眼模式不錯，就是有點發熱。"] * 50
    path.write_text("\n".join(["评分,评论", *reviews]), "gb18030")


def language_model(path):
    wordvane.train_lm(sentences(), order=3).save(path)


def gensim_pickle(path):
    word_model().vectors.to_gensim().save(str(path))


# The first pattern that fits a name decides what the file holds.
WRITERS = {
    "questions-words.txt": lines(": royals", "man king woman queen", "woman queen man king"),
    "wordsim*": lines("cat\tdog\t8", "king\tqueen\t9", "cat\tbank\t1", "apple\tparis\t2"),
    "glove*.txt": lambda path: word_model().vectors.save(path, format="glove"),
    "words.txt": lines(*sorted({word for text in sentences()[:20] for word in text.split()})),
    "terms.txt": lines("曲面屏 2000 n", "护眼模式", "Type-C"),
    "stop-words.txt": lines("an", "很", "的"),
    "queries.txt": lines("king", "北京", "qzx"),
    "*.jsonl": lines(
        *(json.dumps({"id": at, "text": text}) for at, text in enumerate(sentences()))
    ),
    "*.txt": lines(*sentences()),
    "log.csv": event_log,
    "phone-reviews.csv": chinese_reviews,
    "*.csv": lines("stars,body", *(f"5,{text}" for text in sentences())),
    "*.klm": lambda path: path.write_bytes((KENLM_FILES / "trie_4.klm").read_bytes()),
    "*.arpa": language_model,
    "lm.wv": language_model,
    "news.wv": language_model,
    "20*": lambda path: word_model(seed=len(path.stem)).save(path),
    "*.wv": lambda path: word_model().save(path),
    "*.vec": lambda path: word_model().save(path),
    "old.model": gensim_pickle,
}


def provide(code, folder):
    """Writes each file that some code names, unless it is there or that code writes it first."""
    outputs = set()
    for found in FILE_NAME.finditer(code):
        path = folder / found[0].replace("*", "1")
        if code[: found.start()].endswith((" -o ", 'save("')):
            outputs.add(path)
        patterns = [pattern for pattern in WRITERS if fnmatch.fnmatch(path.name, pattern)]
        if patterns and path not in outputs and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            WRITERS[patterns[0]](path)
