"""Count language models as the textbook gives them, with dictionaries."""

import contextlib
import io
import math
from collections import Counter, defaultdict
from unittest import mock

import numpy as np
from hypothesis import strategies as st

from wordvane.storage import scratch
from wordvane.storage.container import write_record

sentences_of_letters = st.lists(
    st.lists(st.sampled_from([*"abcde", "<unk>"]), min_size=1, max_size=7), min_size=1, max_size=25
).filter(lambda sentences: any(word != "<unk>" for words in sentences for word in words))


class CountReference:
    """Interpolated modified Kneser-Ney, or maximum likelihood."""

    def __init__(self, sentences, order, method="kneser-ney", prune=(0,)):
        self.order, self.prune = order, prune
        self.words = {"<unk>", "</s>"}.union(*sentences)
        self.raw = Counter(
            tuple(marked[start : start + n])
            for marked in (["<s>", *words, "</s>"] for words in sentences)
            for n in range(1, order + 1)
            for start in range(len(marked) - n + 1)
        )
        del self.raw["<s>",]
        before = Counter(ngram[1:] for ngram in self.raw)
        self.after = defaultdict(dict)
        for ngram, count in self.raw.items():
            plain = method == "mle" or len(ngram) == order or ngram[0] == "<s>"
            self.after[ngram[:-1]][ngram[-1]] = count if plain else before[ngram]
        self.discounts = [[0] * 4 if method == "mle" else self._discounts(n) for n in range(order)]

    def _discounts(self, history_length):
        n = Counter(
            count
            for history, counts in self.after.items()
            if len(history) == history_length
            for count in counts.values()
        )
        if n[1] and n[2] and n[3]:
            y = n[1] / (n[1] + 2 * n[2])
            amounts = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
            if min(amounts) > 1e-9:
                return [0, *amounts]
        return [0, 0.5, 1, 1.5]

    def probability(self, history, word):
        history = tuple(history[max(0, len(history) - self.order + 1) :])
        shorter = self.probability(history[1:], word) if history else 1 / len(self.words)
        counts = self.after.get(history)
        if not counts:
            return shorter
        limit = self.prune[min(len(history), len(self.prune) - 1)]
        left = {
            each: count - self.discounts[len(history)][min(count, 3)]
            for each, count in counts.items()
            if self.raw[*history, each] > limit
        }
        total = sum(counts.values())
        return (left.get(word, 0) + (total - sum(left.values())) * shorter) / total

    def probabilities(self, words):
        marked = ["<s>", *(word if word in self.words else "<unk>" for word in words), "</s>"]
        return [self.probability(marked[:at], marked[at]) for at in range(1, len(marked))]


class ArpaReference:
    """The back-off rule, read off the text of a clean ARPA file."""

    def __init__(self, text):
        self.entries, self.order = {}, 0
        text = text.rpartition("\\data\\")[2]
        for fields in map(str.split, text.replace("<UNK>", "<unk>").splitlines()):
            if len(fields) == 1 and fields[0].endswith("-grams:") and fields[0][1].isdigit():
                self.order = int(fields[0][1:-7])
            elif self.order and len(fields) > self.order:
                ngram, backoff = fields[1 : self.order + 1], fields[self.order + 1 :] or [0]
                self.entries[tuple(ngram)] = float(fields[0]), float(backoff[0])

    def log10_probability(self, history, word):
        history = tuple(history[max(0, len(history) - self.order + 1) :])
        if (*history, word) in self.entries:
            return self.entries[*history, word][0]
        if not history:
            return -100
        return self.entries.get(history, (0, 0))[1] + self.log10_probability(history[1:], word)

    def score(self, words):
        marked = ["<s>", *(word if (word,) in self.entries else "<unk>" for word in words), "</s>"]
        return math.fsum(
            self.log10_probability(marked[:at], marked[at]) for at in range(1, len(marked))
        )


def total_after(model, history, bos=True):
    return sum(each.probability for each in model.predict_next(history, None, bos=bos))


def every_history(model):
    """Each n-gram of a back-off model that a word can follow, as tokens and `bos`."""
    for _, ngrams in levels_of(model.trie):
        for words in ([model.words[row] for row in rows] for rows in ngrams.tolist()):
            if words[-1] != "</s>":
                yield words, False


def ngrams_of(model):
    tables = (ngrams.tolist() for _, ngrams in levels_of(model.trie))
    return [tuple(model.words[row] for row in rows) for table in tables for rows in table]


def stored(model):
    """The bytes of a model's trie in a file."""
    write_record(file := io.BytesIO(), model.trie.to_record())
    return file.getvalue()


@contextlib.contextmanager
def spare_bytes(size, folder=None):
    """A memory limit with no allowance for Python, so that a tiny model needs blocks and files."""
    sizes = dict.fromkeys(["BASE_BYTES", "BYTES_PER_WORD", "LEAST_BYTES_FOR_BLOCKS"], 0)
    with mock.patch.multiple(scratch, **sizes), scratch.limit_memory(size, folder):
        yield


# From blocks of one row, all in files, to a few blocks with most spools in memory.
tiny_limits = st.sampled_from([1, 2_000, 6_000, 20_000, 60_000])


def levels_of(trie):
    """Each whole level, and its n-grams."""
    for order in range(1, len(trie.levels) + 1):
        blocks = [block.ngrams for block in trie.blocks(order)]
        yield trie.level(order), np.concatenate([np.empty((0, order), np.int32), *blocks])
