"""What the gensim and word2vec.c adapters share: settings, tokenising, and vocabulary files."""

import codecs
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

import numpy as np

from wordvane.compat.errors import BadValueError
from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.settings.training import ChosenSettings
from wordvane.storage.files import Location
from wordvane.storage.keys import Key, KeyTable
from wordvane.storage.reader import open_input
from wordvane.text.corpus import Corpus
from wordvane.text.tokenize.tokenizer import Tokenizer

DEFAULT_SAMPLE = 1e-3
LEAST_KEPT_SHARE = 0.5
# Splits on whitespace alone, unless the text is unsegmented Chinese.
TOKENIZER = Tokenizer(chinese_unit="chinese")
MAX_DIGITS = 18


def classic_settings(
    *, skipgram: bool, hierarchical: bool, negatives: int, **settings: Any
) -> ChosenSettings:
    if not hierarchical and negatives <= 0:
        raise BadValueError("hs and negative are both 0, so nothing would be trained; set one")
    losses = ["hierarchical"] * hierarchical + ["negative"] * (negatives > 0)
    classic: dict[str, Any] = {
        "architecture": "skipgram" if skipgram else "cbow",
        "loss": "+".join(losses),
        "negatives": max(negatives, 1),
        "noise_exponent": 0.75,
        "combine": "mean",
        "fixed_window": False,
        "num_skips": None,
        "add_output_vectors": False,
        "center": False,
    }
    return ChosenSettings(**classic | settings)


def default_subsample(counts: np.ndarray) -> float:
    """The classic default, unless it would drop most of the text, as in a small vocabulary."""
    from wordvane.network.windows import keep_probabilities

    kept = counts @ keep_probabilities(counts, DEFAULT_SAMPLE)
    return DEFAULT_SAMPLE if kept >= LEAST_KEPT_SHARE * counts.sum() else 0


def read_words(source: Any, threads: int) -> Corpus:
    """Token lists as they are; texts and files split on whitespace."""
    from wordvane.text.read import read_corpus

    return read_corpus(source, ReadingSettings(threads=threads), tokenizer=TOKENIZER)


def corpus_of_counts(counts: Mapping[Key, int]) -> Corpus:
    """Counts with no text behind them, which is enough to choose a vocabulary."""
    values = np.fromiter(counts.values(), np.int64, len(counts))
    return Corpus(np.empty(0, np.int32), KeyTable.from_keys(counts), values, Tokenizer())


def read_counts(
    location: Location, encoding: str = "utf-8", undecodable: str = "backslashreplace"
) -> dict[Key, int]:
    """Reads a file with a word and its count on each line. A repeated word's counts add up."""
    counts: dict[Key, int] = {}
    with open_input(location) as stream:
        lines = stream.read_whole().removeprefix(codecs.BOM_UTF8).splitlines()
    for number, line in enumerate(lines, 1):
        if not (fields := line.split()):
            continue
        if len(fields) != 2 or not fields[1].isdigit() or len(fields[1]) > MAX_DIGITS:
            shown = line[:60].decode(encoding, "replace")
            raise WordvaneError(
                f"{location}, line {number:,}: expected a word and its count; found {shown!r}"
            )
        word = fields[0].decode(encoding, undecodable)
        counts[word] = counts.get(word, 0) + int(fields[1])
    return counts


def write_counts(file: BinaryIO, keys: Iterable[bytes], counts: Iterable[int]) -> None:
    file.writelines(map(b"%b %d\n".__mod__, zip(keys, counts, strict=True)))
