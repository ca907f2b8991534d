"""gensim's corpus readers. Iterating gives token lists, but training reads the file directly."""

import abc
import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from wordvane.compat.classic import read_words
from wordvane.compat.errors import BadValueError, MissingFileError, raised_as
from wordvane.storage.files import Location, files_at
from wordvane.storage.reader import open_input
from wordvane.text.corpus import BLOCK_IDS, SENTENCE_END, Corpus
from wordvane.text.sources.files import Files

MAX_WORDS_IN_BATCH = 10000


class SentenceReader(abc.ABC):
    """Sentences that may be read into a `Corpus` faster than by iterating over them."""

    @abc.abstractmethod
    def __iter__(self) -> Iterator[Any]: ...

    @abc.abstractmethod
    def _read(self, threads: int) -> Corpus | None:
        """None if the sentences must be iterated."""


def read_sentences(source: Any, threads: int) -> Corpus:
    """Reads any iterable of sentences, or a file with one on each non-empty line."""
    if isinstance(source, str | os.PathLike):
        return _read_files([source], threads)
    if isinstance(source, SentenceReader):
        overrides_iter = not type(source).__iter__.__module__.startswith("wordvane.")
        if not overrides_iter:
            return source._read(threads) or read_words(iter(source), threads)
    return read_words(source, threads)


def as_tokens(sentence: Any) -> Any:
    return sentence.split() if isinstance(sentence, str) else sentence


class LineSentence(SentenceReader):
    """A sentence a line, in a file that may be compressed or already open."""

    def __init__(
        self, source: Any, max_sentence_length: int = MAX_WORDS_IN_BATCH, limit: int | None = None
    ) -> None:
        self.source, self.max_sentence_length, self.limit = source, max_sentence_length, limit

    def __iter__(self) -> Iterator[list[str]]:
        longest = self.max_sentence_length
        for source in self._sources():
            for line in islice(_lines(source), self.limit):
                words = line.split()
                if len(words) > longest:
                    yield from (words[at : at + longest] for at in range(0, len(words), longest))
                elif words:
                    yield words

    def _sources(self) -> list[Any]:
        return [self.source]

    def _read(self, threads: int) -> Corpus | None:
        # The default length exists only for gensim's own limit, so it does not split lines here.
        is_whole = self.limit is None and self.max_sentence_length == MAX_WORDS_IN_BATCH
        are_names = all(isinstance(source, str | os.PathLike) for source in self._sources())
        return _read_files(self._sources(), threads) if is_whole and are_names else None


class PathLineSentences(LineSentence):
    """`LineSentence` for each file of a folder, by name. Hidden files are left out."""

    def __init__(
        self,
        source: Location,
        max_sentence_length: int = MAX_WORDS_IN_BATCH,
        limit: int | None = None,
    ) -> None:
        super().__init__(source, max_sentence_length, limit)
        if not (path := Path(source)).exists():
            raise BadValueError(f"{source}: no such file or folder")
        inside = (file for file in path.glob("[!.]*") if file.is_file())
        self.input_files = sorted(map(str, inside)) if path.is_dir() else [str(path)]

    def _sources(self) -> list[Any]:
        return self.input_files


class Text8Corpus(SentenceReader):
    """A file's words in sentences of `max_sentence_length`, whatever its lines."""

    def __init__(self, fname: Location, max_sentence_length: int = MAX_WORDS_IN_BATCH) -> None:
        self.fname, self.max_sentence_length = fname, max_sentence_length

    def __iter__(self) -> Iterator[list[Any]]:
        return iter(self._read(1))

    def _read(self, threads: int) -> Corpus:
        from wordvane.text.encode.id_stream import rewritten

        if self.max_sentence_length < 1:
            raise BadValueError(
                f"max_sentence_length is {self.max_sentence_length}; give 1 or more"
            )
        corpus = dataclasses.replace(_read_files([self.fname], threads), skipped_rows=0)
        return rewritten(corpus, self._with_sentence_ends(corpus.ids), corpus.types)

    def _with_sentence_ends(self, ids: np.ndarray) -> Iterator[np.ndarray]:
        length, seen = self.max_sentence_length, 0
        for start in range(0, len(ids), BLOCK_IDS):
            block = ids[start : start + BLOCK_IDS]
            tokens = block[block != SENTENCE_END]
            ends = np.arange(length - seen % length, len(tokens) + 1, length)
            yield np.insert(tokens, ends, SENTENCE_END)
            seen += len(tokens)
        if seen % length:
            yield ids[-1:]


def _read_files(names: Iterable[Location], threads: int) -> Corpus:
    files = Files(list(names), plain=True)
    for name in files.locations:
        with raised_as(MissingFileError):
            files_at(os.fspath(name))
    with raised_as(BadValueError):
        return dataclasses.replace(read_words(files, threads), skipped_rows=0)


def _lines(source: Any) -> Iterator[str]:
    is_name = isinstance(source, str | os.PathLike)
    opened: Any = open_input if is_name else contextlib.nullcontext
    with raised_as(BadValueError), opened(source) as stream:
        if not is_name and stream.seekable():
            stream.seek(0)
        for number, line in enumerate(stream, 1):
            try:
                text = line if isinstance(line, str) else line.decode()
            except UnicodeDecodeError:
                name = source if is_name else getattr(source, "name", "the stream")
                raise BadValueError(
                    f"{name}, line {number:,}: not UTF-8; give open(name, encoding=...) instead"
                ) from None
            yield from text.removeprefix("\ufeff").rstrip("\r\n").split("\r")
