"""The flags and the files of word2vec.c."""

import dataclasses
import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from wordvane.compat.classic import (
    DEFAULT_SAMPLE,
    classic_settings,
    corpus_of_counts,
    default_subsample,
    read_counts,
    read_words,
    write_counts,
)
from wordvane.compat.errors import BadValueError, raised_as
from wordvane.errors import WordvaneError
from wordvane.jit.compile import kernel
from wordvane.settings.base import ALL_CORES
from wordvane.settings.run import RunOptions
from wordvane.settings.training import ChosenSettings
from wordvane.storage.formats import VECTORS
from wordvane.storage.keys import KeyTable
from wordvane.storage.overwriting import check_output
from wordvane.storage.writer import open_output
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.encode.id_stream import rewritten
from wordvane.text.sources.files import Files
from wordvane.text.vocabulary import Vocabulary, select_vocabulary
from wordvane.vectors.saving import word2vec_keys, write_word2vec_rows
from wordvane.vectors.table import Vectors

LINE_END = "</s>"
WORDS_AND_NUMBERS = rb"(\S+ \d+\r?\n)+.*\Z"
FINAL_RATE_FRACTION = 1e-4
FLAG_OF_SETTING = {
    "dim": "-size",
    "window": "-window",
    "subsample": "-sample",
    "negatives": "-negative",
    "threads": "-threads",
    "epochs": "-iter",
    "min_count": "-min-count",
    "learning_rate": "-alpha",
}
DECIMALS = 6
LARGEST = 1e12
NUMBER_BYTES = 22
BLOCK_NUMBERS = 1 << 17
MINUS, POINT, ZERO, SPACE = b"-.0 "


def _flag(default: Any, kind: type, meaning: str) -> Any:
    return dataclasses.field(default=default, metadata={"kind": kind, "meaning": meaning})


@dataclass(frozen=True)
class Flags:
    train: str | None = _flag(None, str, "the text to learn from")
    output: str | None = _flag(None, str, "where the vectors or the classes go")
    size: int = _flag(100, int, "the number of dimensions")
    window: int = _flag(5, int, "the largest window size on each side of a word")
    sample: float | None = _flag(None, float, "words above this frequency are subsampled (0.001)")
    hs: int = _flag(0, int, "1 trains hierarchical softmax")
    negative: int = _flag(5, int, "noise words for each target; 0 for none")
    threads: int = _flag(ALL_CORES, int, "threads to use; -1 for every core")
    iter: int = _flag(5, int, "passes over the text")
    min_count: int = _flag(5, int, "words seen less often are left out")
    alpha: float | None = _flag(
        None, float, "initial learning rate: 0.05 for CBOW, 0.025 for skip-gram"
    )
    cbow: int = _flag(1, int, "1 for CBOW, 0 for skip-gram")
    binary: int = _flag(0, int, "1 writes the vectors in binary")
    classes: int = _flag(0, int, "write this many word classes instead of vectors")
    debug: int = _flag(2, int, "0 is silent, 1 prints notes, 2 also progress")
    save_vocab: str | None = _flag(None, str, "write the words and their counts here")
    read_vocab: str | None = _flag(None, str, "take the words and their counts from here")
    overwrite: int = _flag(0, int, "1 replaces an output that holds something else")

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Self:
        """As in the original, the first value of a repeated flag counts."""
        fields, values = cls._by_flag(), dict[str, Any]()
        for at in range(0, len(arguments), 2):
            flag, *given = arguments[at : at + 2]
            if flag not in fields:
                near = difflib.get_close_matches(flag, fields, n=1)
                advice = f"did you mean {near[0]}?" if near else "see wordvane word2vec --help"
                raise WordvaneError(f"there is no flag {flag!r}; {advice}")
            if not given or given[0] in fields:
                raise WordvaneError(f"{flag} needs a value: {fields[flag].metadata['meaning']}")
            values.setdefault(
                fields[flag].name, _value(flag, given[0], fields[flag].metadata["kind"])
            )
        return cls(**values)

    @classmethod
    def usage(cls) -> str:
        lines = ["Usage: wordvane word2vec -train TEXT -output FILE [-flag VALUE]...", ""]
        for flag, field in cls._by_flag().items():
            default = "" if field.default is None else f" ({field.default})"
            lines.append(f"  {flag:<12} {field.metadata['meaning']}{default}")
        return "\n".join(lines)

    def settings(self) -> ChosenSettings:
        rate = (0.05 if self.cbow else 0.025) if self.alpha is None else self.alpha
        return classic_settings(
            skipgram=not self.cbow,
            hierarchical=bool(self.hs),
            negatives=self.negative,
            threads=self.threads,
            dim=self.size,
            window=self.window,
            subsample=DEFAULT_SAMPLE if self.sample is None else self.sample,
            epochs=self.iter,
            min_count=max(self.min_count, 1),
            learning_rate=rate,
            final_learning_rate=rate * FINAL_RATE_FRACTION,
        )

    @classmethod
    def _by_flag(cls) -> dict[str, dataclasses.Field[Any]]:
        return {"-" + field.name.replace("_", "-"): field for field in dataclasses.fields(cls)}


def run(flags: Flags) -> None:
    from wordvane.training.word2vec import Start, fit

    if flags.train is None or not (flags.output or flags.save_vocab):
        raise WordvaneError("give the text with -train, and a file to write with -output")
    if flags.classes < 0:
        raise WordvaneError(f"-classes is {flags.classes}; give a number of classes, or 0")
    inputs, overwrite = (flags.train, flags.read_vocab), bool(flags.overwrite)
    if flags.save_vocab:
        check_output(flags.save_vocab, *inputs, kind=WORDS_AND_NUMBERS, overwrite=overwrite)
    if flags.output:
        kind = WORDS_AND_NUMBERS if flags.classes else VECTORS
        check_output(flags.output, *inputs, kind=kind, overwrite=overwrite)
        if flags.save_vocab and Path(flags.output).resolve() == Path(flags.save_vocab).resolve():
            raise WordvaneError(f"{flags.output} is both -output and -save-vocab; give two names")
    with raised_as(BadValueError, FLAG_OF_SETTING):
        settings = flags.settings()
    listed = read_counts(flags.read_vocab) if flags.read_vocab else None
    text = read_words(Files([flags.train], plain=True), settings.threads)
    corpus, line_ends = _split_at_line_ends(text), text.sentences + text.skipped_rows
    if listed is not None:
        line_ends = listed.pop(LINE_END, line_ends)
    with raised_as(BadValueError, FLAG_OF_SETTING):
        words = select_vocabulary(corpus if listed is None else corpus_of_counts(listed), settings)
    vocabulary = _with_line_end_first(words, line_ends)
    if flags.sample is None:
        settings = dataclasses.replace(settings, subsample=default_subsample(words.counts))
    if flags.classes > len(vocabulary):
        raise WordvaneError(f"{len(vocabulary):,} words cannot make {flags.classes:,} -classes")
    keys = word2vec_keys(vocabulary.words, flags.train)
    if flags.save_vocab:
        with open_output(flags.save_vocab) as file:
            write_counts(file, keys, vocabulary.counts.tolist())
    if flags.output:
        options = RunOptions(progress=None if flags.debug > 1 else False)
        with raised_as(BadValueError, FLAG_OF_SETTING):
            state = fit(corpus, vocabulary, settings, options, Start())
        with open_output(flags.output) as file:
            _write(file, keys, state.derive_vectors(), flags)


def _split_at_line_ends(corpus: Corpus) -> Corpus:
    """A `</s>` in the text ends its sentence."""
    if (marker := corpus.types.find(LINE_END)) < 0:
        return corpus
    ids = (np.where(block == marker, SENTENCE_END, block) for block in corpus.blocks())
    return rewritten(corpus, ids, corpus.types)


def _with_line_end_first(vocabulary: Vocabulary, count: int) -> Vocabulary:
    """`</s>` takes id 0. It is in no window, so its vector stays as it began."""
    words = KeyTable.from_keys([LINE_END]).joined(vocabulary.words)
    return Vocabulary(
        words, np.append(count, vocabulary.counts), vocabulary.min_count, vocabulary.rare
    )


def _write(file: BinaryIO, keys: list[bytes], vectors: Vectors, flags: Flags) -> None:
    if flags.classes:
        write_counts(file, keys, vectors.classes(flags.classes).tolist())
        return
    file.write(b"%d %d\n" % vectors.matrix.shape)
    if flags.binary:
        write_word2vec_rows(file, keys, vectors.matrix, binary=True, threads=1)
    else:
        write_fixed_rows(file, keys, vectors.matrix)


def _value(flag: str, text: str, kind: type) -> Any:
    try:
        value = kind(text)
    except ValueError:
        value = math.nan
    if value != value:
        raise WordvaneError(f"{flag} is {text!r}; it must be a {'whole ' * (kind is int)}number")
    return value


def write_fixed_rows(file: BinaryIO, keys: list[bytes], matrix: np.ndarray) -> None:
    """Text with six decimals, as word2vec.c prints it."""
    step = max(1, BLOCK_NUMBERS // matrix.shape[1])
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step].astype(np.float64)
        if not np.abs(block).max() < LARGEST:
            raise WordvaneError(f"a vector holds a number above {LARGEST:g}; write it in binary")
        # A float32 times a million is exact in float64, so this rounds as printf does.
        millionths = np.rint(np.abs(block) * 10**DECIMALS).astype(np.int64)
        text, ends = np.empty(NUMBER_BYTES * block.size, np.uint8), np.zeros(len(block) + 1, int)
        _print_fixed(millionths, np.signbit(block), text, ends)
        lines = zip(keys[start : start + step], ends.tolist(), ends[1:].tolist(), strict=False)
        file.writelines(b"%b %b\n" % (key, text[at:end].tobytes()) for key, at, end in lines)


@kernel
def _print_fixed(
    millionths: np.ndarray, signs: np.ndarray, text: np.ndarray, ends: np.ndarray
) -> None:
    at = 0
    for row in range(len(millionths)):
        for column in range(millionths.shape[1]):
            text[at] = MINUS
            at += signs[row, column]
            rest, point = millionths[row, column], at + 1
            whole = rest // 10**DECIMALS
            while whole >= 10:
                whole, point = whole // 10, point + 1
            text[point], text[point + DECIMALS + 1] = POINT, SPACE
            for place in range(point + DECIMALS, at - 1, -1):
                if place != point:
                    text[place], rest = ZERO + rest % 10, rest // 10
            at = point + DECIMALS + 2
        ends[row + 1] = at
