"""From whatever the user has to a corpus, in one reading."""

import contextlib
import itertools
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.settings.text import ReadingSettings
from wordvane.storage.keys import Key
from wordvane.text.collocations import apply_phrases, learn_phrases
from wordvane.text.corpus import Corpus, ShardedSource
from wordvane.text.encode.id_stream import encode, recut, without, without_blanks
from wordvane.text.sources.blocks import Block, item_blocks
from wordvane.text.sources.dispatch import source_blocks
from wordvane.text.sources.files import saved_corpus
from wordvane.text.sources.lines import lines_of
from wordvane.text.tokenize import detection
from wordvane.text.tokenize.segmentation import TOKENS, Segmenter, break_sentences, is_raw_chinese
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.text.tokenize.wordlists import connector_list, term_list, word_list

Reading = Callable[[Tokenizer, Segmenter | None], Corpus]

HEAD_BYTES = 1 << 15


def read_corpus(
    source: Any,
    settings: ReadingSettings,
    *,
    tokenizer: Tokenizer | None = None,
    known: Container[Key] | None = None,
    for_language_model: bool = False,
) -> Corpus:
    """Reads, cuts and numbers text.

    A given tokenizer is used as it is, phrases included; `known` is as for its `tokenize`.
    """
    is_sharded = isinstance(source, ShardedSource)
    if is_sharded:
        source = source.load() or source
    elif path := saved_corpus(source):
        source = Corpus.load(path)
    if tokenizer is not None:
        if not isinstance(source, Corpus):
            source = _read_to_match(source, settings, tokenizer, known)
        return _finished(source, tokenizer, settings.threads)

    # Read now, so that a wrong name is found before the corpus is.
    stop_words = word_list(settings.stop_words)
    settings = replace(settings, connector_words=connector_list(settings.connector_words))
    joined = len(source.tokenizer.phrases) if isinstance(source, Corpus) else 0
    passes = settings.phrases - joined
    if passes > 0 and is_sharded:
        raise WordvaneError(
            "finding phrases takes the whole corpus, and this run reads it in shards; save it "
            "first with `wordvane prepare --phrases` or wordvane.prepare, and train on that file"
        )
    if isinstance(source, Corpus):
        corpus = _check_prepared(source, settings)
    else:
        corpus = _read_afresh(source, settings, for_language_model)
    tokenizer = corpus.tokenizer
    if stop_words:
        tokenizer = replace(
            tokenizer, stop_words=tokenizer.stop_words | tokenizer.spellings(stop_words)
        )
    if stop_words or corpus is not source:
        corpus = _finished(corpus, tokenizer, settings.threads)
    return learn_phrases(corpus, replace(settings, phrases=passes)) if passes > 0 else corpus


def _read_afresh(source: Any, settings: ReadingSettings, for_language_model: bool) -> Corpus:
    """Reads text with the tokenizer that the settings name, or that suits the text."""
    choice, punctuation = settings.tokenizer, settings.keep_punctuation
    terms = term_list(settings.user_words)

    def named(name: str) -> Tokenizer:
        cuts_raw_text = name in TOKENS
        by_default = for_language_model or not cuts_raw_text
        return Tokenizer(
            name,
            keep_case=settings.keep_case or not cuts_raw_text,
            keep_punctuation=by_default if punctuation is None else punctuation,
            split_sentences=settings.split_sentences,
            user_words=terms,
            function=choice if callable(choice) else None,
        )

    tokenizer = named("custom" if callable(choice) else choice.replace("auto", "whitespace"))
    with _opened(source, settings, tokenizer) as (head, read):
        # Chinese is told from the start, as its unsegmented lines must not pile up in memory.
        if choice == "auto" and head and detection.choose_tokenizer(head) == "chinese":
            tokenizer = named("chinese")
        corpus = read(tokenizer, tokenizer.cutter)
    if tokenizer.name == "whitespace":
        sample = detection.sample_text(corpus)
        if choice == "auto" and head is not None:
            tokenizer = named(detection.choose_tokenizer(sample))
        if cutter := tokenizer.cutter:
            corpus = corpus.changed(partial(recut, cut=cutter.cut))
        else:
            cased = None if settings.keep_case else detection.cased_words(corpus)
            tokenizer = replace(
                tokenizer,
                keep_case=cased is None,
                cased_words=cased or frozenset(),
                chinese_unit=detection.chinese_unit(sample),
                chinese_punctuation=bool(re.search(r"(?<!\S)[，。、！？,.!?](?!\S)", sample)),
                parts_punctuation=choice == "auto",
            )
    return replace(corpus, tokenizer=tokenizer)


def _read_to_match(
    source: Any, settings: ReadingSettings, tokenizer: Tokenizer, known: Container[Key] | None
) -> Corpus:
    """Reads text as a model's was read, short of stop words and phrases."""
    with _opened(source, settings, tokenizer) as (head, read):
        cutter = tokenizer.cutter
        if tokenizer.chinese_cutter and head and is_raw_chinese(head):
            cutter = tokenizer.chinese_cutter
        corpus = read(tokenizer, cutter)
    folds = head is not None and tokenizer.name == "whitespace" and not tokenizer.keep_case
    if folds and any(lines != tokenizer.fold(lines) for lines in corpus.type_lines()):
        corpus = corpus.changed(partial(recut, cut=tokenizer.fold))
    if known is not None and head is not None and tokenizer.name == "whitespace":
        sample = detection.sample_text(corpus) if tokenizer.parts_punctuation else ""
        if cutter or detection.is_prose(sample.split()):

            def resplit(lines: str) -> str:
                parts = (tokenizer.resplit(line.split(), known) for line in lines.split("\n"))
                return "\n".join(map(" ".join, parts))

            corpus = recut(corpus, resplit)
    return replace(corpus, tokenizer=replace(tokenizer, phrases=()))


@contextlib.contextmanager
def _opened(
    source: Any, settings: ReadingSettings, tokenizer: Tokenizer
) -> Iterator[tuple[str | None, Reading]]:
    """The start of the text, or None if the source holds token lists; and a way to read it all."""
    cut_long_lines = not (tokenizer.split_sentences or tokenizer.name == "custom")
    if isinstance(source, ShardedSource):
        head = source.peek(lambda blocks: _head(blocks)[0], settings, cut_long_lines)

        def read(tokenizer: Tokenizer, cutter: Segmenter | None) -> Corpus:
            cut = partial(_cut, is_text=head is not None, cutter=cutter, threads=settings.threads)
            return source.read(cut, tokenizer, settings, cut_long_lines)

        yield head, read
        return
    with contextlib.closing(source_blocks(source, settings, cut_long_lines=cut_long_lines)) as rest:
        head, first = _head(rest)
        blocks = itertools.chain(first, rest)
        yield head, partial(_cut, blocks, head is not None, threads=settings.threads)


def _head(blocks: Iterator[Block]) -> tuple[str | None, list[Block]]:
    """The start of the text, and the blocks that were drawn for it."""
    first, size = [], 0
    while size < HEAD_BYTES and (block := next(blocks, None)):
        first.append(block)
        size += len(block.data)
    head = b"".join(block.data[:HEAD_BYTES] for block in first).decode(errors="ignore")
    return head if all(block.is_text for block in first) else None, first


def _of_one_kind(blocks: Iterator[Block], is_text: bool) -> Iterator[Block]:
    for block in blocks:
        if block.is_text != is_text:
            raise WordvaneError("the corpus mixes texts and token lists; give one or the other")
        yield block


def _cut(
    blocks: Iterator[Block],
    is_text: bool,
    tokenizer: Tokenizer,
    cutter: Segmenter | None,
    threads: int,
) -> Corpus:
    blocks = _of_one_kind(blocks, is_text)
    if is_text and tokenizer.split_sentences:
        blocks = (Block(break_sentences(b.data.decode()).encode(), is_text=True) for b in blocks)
    if is_text and tokenizer.name == "custom":  # in this thread: it may not be safe in others
        lines = (line for block in blocks for line in lines_of(block.data))
        cut = (tokenizer.call(line) if line.strip() else [] for line in lines)
        blocks, is_text = item_blocks(cut, "the tokenizer's output"), False
    if not is_text:
        return without_blanks(encode(blocks, None, threads))
    if cutter is None:
        return encode(blocks, None, threads)
    spread: Callable[[str], str] | None = None if cutter.unit == "words" else cutter.spread
    return recut(encode(blocks, spread, threads), cutter.refine)


def _finished(corpus: Corpus, tokenizer: Tokenizer, threads: int) -> Corpus:
    """Drops a tokenizer's stop words and joins those of its phrases that are not yet joined."""
    if tokenizer.stop_words or tokenizer.drops_punctuation:
        corpus = replace(
            corpus.changed(partial(without, unwanted=tokenizer.drops)),
            tokenizer=replace(tokenizer, phrases=corpus.tokenizer.phrases),
        )
    for phrases in tokenizer.phrases[len(corpus.tokenizer.phrases) :]:
        corpus = corpus.changed(partial(apply_phrases, phrases=phrases, threads=threads))
    return corpus


def _check_prepared(corpus: Corpus, settings: ReadingSettings) -> Corpus:
    """Refuses options that come too late, since the text has been cut."""
    used = corpus.tokenizer
    conflicts = {
        "tokenizer": settings.tokenizer not in ("auto", used.name, used.function),
        "keep_case": settings.keep_case and used.cutter and not used.keep_case,
        "keep_punctuation": settings.keep_punctuation not in (None, used.keep_punctuation),
        "split_sentences": settings.split_sentences and not used.split_sentences,
        "user_words": not term_list(settings.user_words) <= used.user_words,
    }
    for name, conflict in conflicts.items():
        if conflict:
            raise WordvaneError(
                f"the corpus was prepared with another {name}; leave it out, or prepare it again"
            )
    return corpus
