"""Reading any source into a corpus, with a new tokenizer or with a trained model's."""

import contextlib
import itertools
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.parallel import in_order
from wordvane.settings.text import PHRASE_OPTIONS, ReadingSettings, sentencepiece_file
from wordvane.storage.keys import INTEGER_MARK, KeyTable
from wordvane.text.collocations import apply_phrases, learn_phrases
from wordvane.text.corpus import SENTENCE_END, Corpus, ShardedSource
from wordvane.text.encode.id_stream import (
    encode,
    split_types,
    split_types_by_sentence,
    with_spellings,
    without_spaces,
    without_types,
)
from wordvane.text.sources.blocks import (
    END_OF_SENTENCE,
    END_OF_TOKEN,
    Block,
    count_byte,
    item_blocks,
)
from wordvane.text.sources.dispatch import source_blocks
from wordvane.text.sources.files import saved_corpus
from wordvane.text.sources.lines import lines_of
from wordvane.text.tokenize import detection
from wordvane.text.tokenize.segmentation import (
    TOKENS,
    Segmenter,
    break_sentences,
    is_raw_chinese,
    pattern,
)
from wordvane.text.tokenize.sentencepiece import SentencePiece
from wordvane.text.tokenize.tokenizer import WHITESPACE, Style, Tokenizer, is_integer
from wordvane.text.tokenize.wordlists import connector_list, term_list, word_list
from wordvane.text.vocabulary import ids_in

Encode = Callable[[Tokenizer, Segmenter | None], Corpus]

HEAD_BYTES = 1 << 20
COMMON_WORDS = 2000
GIANT_SHARE = 0.05
# Longer than words are in Chinese, in Japanese, in Southeast Asia and anywhere else.
GIANT = r"\p{Han}{7}|[\p{Han}\p{Hira}\p{Kana}]{10}|\p{Line_Break=SA}{20}|.{41}"
ASCII_SPACES_TO_MARKS = bytes.maketrans(b"\n\t\v\f\r ", END_OF_SENTENCE + END_OF_TOKEN * 5)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenSource:
    """A source whose blocks are already being read."""

    blocks: Iterator[Block]


def read_corpus(
    source: Any,
    settings: ReadingSettings,
    *,
    tokenizer: Tokenizer | None = None,
    known: KeyTable | None = None,
    for_language_model: bool = False,
) -> Corpus:
    """Reads, tokenises and encodes text.

    Given a model's `tokenizer` and its `known` words, each line gets the tokens that
    `tokenizer.sentences` gives it.
    """
    is_sharded = isinstance(source, ShardedSource)
    if is_sharded:
        source = source.load() or source
    elif path := saved_corpus(source):
        source = Corpus.load(path)
    if tokenizer is not None:
        if isinstance(source, Corpus):
            return _finished(source, tokenizer, settings.threads)
        return _read_for_model(source, settings, tokenizer, known, for_language_model)

    joined = len(source.tokenizer.phrases) if isinstance(source, Corpus) else 0
    if (passes := settings.phrases - joined) <= 0:
        settings.refuse_given(PHRASE_OPTIONS, "is for finding phrases, and `phrases` asks for none")
    # Read now, so that a wrong name is found before the corpus is.
    stop_words = word_list(settings.stop_words, settings.encoding)
    connectors = connector_list(settings.connector_words, settings.encoding)
    settings = replace(settings, connector_words=connectors)
    if passes > 0 and is_sharded:
        raise WordvaneError(
            "finding phrases takes the whole corpus, and this run reads it in shards; save it "
            "first with `wordvane prepare --phrases` or wordvane.prepare, and train on that file"
        )
    if isinstance(source, Corpus):
        corpus = _check_prepared(source, settings)
    else:
        corpus = _read_for_training(source, settings, for_language_model)
    tokenizer = corpus.tokenizer
    if stop_words:
        tokenizer = replace(
            tokenizer, stop_words=tokenizer.stop_words | tokenizer.spellings(stop_words)
        )
    if stop_words or corpus is not source:
        corpus = _finished(corpus, tokenizer, settings.threads)
    return learn_phrases(corpus, replace(settings, phrases=passes)) if passes > 0 else corpus


def whole_sentences(blocks: Iterator[Block], tokenizer: Tokenizer) -> Iterator[bytes]:
    """Blocks of text for a trained model, each of whole sentences that end in line feeds."""
    held: list[bytes] = []
    for block in _of_one_kind(blocks, is_text=True):
        data = _without_stray_returns(block).data
        if tokenizer != WHITESPACE:  # for KenLM, a return is always a space
            data = data.replace(b"\r", b"\n")
        held.append(_broken(data, tokenizer) if tokenizer.split_sentences else data)
        if data.endswith(b"\n"):
            yield b"".join(held)
            held.clear()


def _read_for_training(source: Any, settings: ReadingSettings, for_language_model: bool) -> Corpus:
    """Reads text with the tokenizer that the settings name, or that suits the text."""
    choice, terms = settings.tokenizer, term_list(settings.user_words, settings.encoding)
    named = partial(_new_tokenizer, settings, terms, for_language_model)
    tokenizer = named("whitespace" if choice == "auto" else choice)
    with _opened(source, settings, tokenizer, None) as (head, read):
        # Unsegmented lines must not pile up in memory, so a long start of them decides at once.
        start = (head or "").encode()
        least = max(HEAD_BYTES / 2, 1.3 * len(head or ""), 9 * count_byte(start, b" "))
        if choice == "auto" and len(start) > least:  # with many wide characters and few spaces
            name = detection.choose_tokenizer(encode([Block(start + b"\n", is_text=True)], None, 1))
            tokenizer = named(name) if name in ("chinese", "icu") else tokenizer
        is_split_later = head is not None and tokenizer.name in ("whitespace", "words")
        if tokenizer.name == "characters":
            tokenizer = replace(tokenizer, dotless_i=detection.has_dotless_i(start))
        corpus = read(tokenizer, None if is_split_later else tokenizer.segmenter)
    if settings.chinese_script and (head is None or tokenizer.name in ("custom", "sentencepiece")):
        raise WordvaneError("chinese_script converts text, and these tokens are taken as given")
    if head is None and not for_language_model:
        settings.refuse_given(["split_sentences"], "splits text, and these are lists of tokens")
    if choice == "auto" and is_split_later:
        tokenizer = named(detection.choose_tokenizer(corpus))
    if tokenizer.name == "whitespace":
        if tokenizer.chinese_script:
            corpus = corpus.changed(partial(split_types, split=tokenizer.fold))
        tokenizer = _with_conventions(tokenizer, corpus, settings).with_terms(terms)
    if is_split_later:
        is_dotless = not tokenizer.keep_case and detection.has_dotless_i(
            corpus.types.data.tobytes()
        )
        tokenizer = replace(tokenizer, dotless_i=is_dotless)
    if tokenizer.segmenter and is_split_later:
        corpus = corpus.changed(partial(split_types, split=tokenizer.separate))
    if head is not None and tokenizer.name != "custom":
        _warn_of_giant_tokens(corpus, tokenizer.name)
    return replace(corpus, tokenizer=tokenizer)


def _new_tokenizer(
    settings: ReadingSettings, terms: dict[str, int | None], for_language_model: bool, choice: Any
) -> Tokenizer:
    if location := sentencepiece_file(choice):
        tokenizer = Tokenizer.of_sentencepiece(location)
    elif callable(choice):
        tokenizer = Tokenizer("custom", revised=True, function=choice)
    else:
        tokenizer = Tokenizer(choice, revised=True)
    segments, punctuation = tokenizer.name in TOKENS, settings.keep_punctuation
    return replace(
        tokenizer,
        keep_case=settings.keep_case or not segments,
        keep_punctuation=for_language_model or not segments if punctuation is None else punctuation,
        chinese_script=settings.chinese_script,
        word_boundaries=settings.word_boundaries,
        split_sentences=settings.split_sentences,
    ).with_terms(terms)


def _with_conventions(tokenizer: Tokenizer, corpus: Corpus, settings: ReadingSettings) -> Tokenizer:
    """With what queries need to know of text that came tokenised."""
    cased = None if settings.keep_case else detection.cased_words(corpus)
    common = np.argpartition(-corpus.counts, min(COMMON_WORDS, len(corpus.counts)) - 1)[
        :COMMON_WORDS
    ]
    words = " ".join(map(str, corpus.types.take(common)))
    tokenizer = replace(
        tokenizer,
        keep_case=cased is None,
        cased_words=cased or frozenset(),
        chinese_unit=detection.chinese_unit(words),
        chinese_punctuation=bool(re.search(r"(?<!\S)[，。、！？,.!?](?!\S)", words)),
        parts_punctuation=settings.tokenizer == "auto",
    )
    # Where the rules make no difference, an ARPA file needs no comment to name them.
    matters = tokenizer.folds or tokenizer.resplits or tokenizer.split_sentences
    return replace(tokenizer, revised=matters)


def _warn_of_giant_tokens(corpus: Corpus, name: str) -> None:
    sizes = np.diff(corpus.types.offsets) - 1
    rare = np.flatnonzero((sizes >= 21) & (corpus.counts < 5))
    least = GIANT_SHARE * np.dot(sizes, corpus.counts)
    if np.dot(sizes[rare], corpus.counts[rare]) <= least:
        return
    is_giant = pattern(GIANT).search
    giants = rare[[bool(is_giant(str(word))) for word in corpus.types.take(rare)]]
    if (size := np.dot(sizes[giants], corpus.counts[giants])) > least:
        log.warning(
            f"{size / least * GIANT_SHARE:.0%} of the text is in very long, rare tokens, such as "
            f"{str(corpus.types[int(giants[0])])[:40]!r}, from the tokenizer {name}; if they are "
            "not words, name another (icu splits Japanese and Thai, and chinese Chinese)"
        )


def _read_for_model(
    source: Any,
    settings: ReadingSettings,
    tokenizer: Tokenizer,
    known: KeyTable | None,
    for_language_model: bool,
) -> Corpus:
    with _opened(source, settings, tokenizer, known) as (head, read):
        segmenter = tokenizer.segmenter
        # The adapters train with a fixed tokenizer, and have no words yet to judge a line by.
        if known is None and tokenizer.chinese_segmenter and head and is_raw_chinese(head[:9999]):
            segmenter = tokenizer.chinese_segmenter
        corpus = read(tokenizer, segmenter)
    corpus = replace(corpus, tokenizer=replace(tokenizer, phrases=()))
    if head is None and for_language_model:  # which scores token lists as they are given
        return corpus
    if head is not None and tokenizer.name == "whitespace":
        split = partial(_split_pieces, tokenizer=tokenizer, known=known, threads=settings.threads)
        corpus = corpus.changed(split)
    if head is not None and known is not None and known.has_integers:
        corpus = corpus.changed(partial(_with_item_ids, tokenizer=tokenizer, known=known))
    return _finished(corpus, tokenizer, settings.threads)


def _split_pieces(
    pieces: Corpus, tokenizer: Tokenizer, known: KeyTable | None, threads: int
) -> Corpus:
    """From the pieces between a text's spaces to its tokens, by each sentence's own style."""
    folded = pieces
    if tokenizer.folds and any(text != tokenizer.fold(text) for text in pieces.type_lines()):
        folded = split_types(pieces, tokenizer.fold)
    if known is None or not tokenizer.resplits:
        return folded
    styles = list(_styles(pieces, folded, tokenizer, known))
    if not any(map(np.any, styles)):
        return folded
    splits = [partial(tokenizer.resplit, style=style, known=known) for style in Style]
    return split_types_by_sentence(pieces, splits, styles, threads)


def _styles(
    pieces: Corpus, folded: Corpus, tokenizer: Tokenizer, known: KeyTable
) -> Iterator[np.ndarray]:
    """The style of each sentence, a block at a time. Folding has kept each piece in its place."""
    is_unknown = np.append(ids_in(known, folded.types) < 0, False)
    unknown: list[Any] = folded.types.take(np.flatnonzero(is_unknown)).keys
    is_sign = is_unknown.copy()
    is_sign[is_unknown] = tokenizer.are_signs_of_raw_text(unknown, known)
    if not is_sign.any() and not tokenizer.chinese_unit:
        return
    spelling: Any = pieces.types.keys.__getitem__
    for original, block in zip(pieces.blocks(), folded.blocks(), strict=True):
        ends, places = np.flatnonzero(block == SENTENCE_END), np.flatnonzero(is_unknown[block])
        styles = np.zeros(len(ends), np.int8)
        for at in tokenizer.raw_candidates(places, is_sign[block[places]], ends):
            ids = original[ends[at - 1] + 1 if at else 0 : ends[at]].tolist()
            styles[at] = tokenizer.style_of(" ".join(map(spelling, ids)))
        yield styles


def _with_item_ids(corpus: Corpus, tokenizer: Tokenizer, known: KeyTable) -> Corpus:
    # The items that an update adds to a model of integers are integers too.
    only_integers = np.count_nonzero(known.data == INTEGER_MARK[0]) == len(known)
    spellings = {
        type_id: int(word) if only_integers else tokenizer.item_id(word, known)
        for type_id, word in enumerate(corpus.types)
        if isinstance(word, str) and is_integer(word)
    }
    return with_spellings(corpus, spellings)


@contextlib.contextmanager
def _opened(
    source: Any, settings: ReadingSettings, tokenizer: Tokenizer, known: KeyTable | None
) -> Iterator[tuple[str | None, Encode]]:
    """The start of the text, or None if the source holds token lists; and a way to read it all."""
    split_if_long = not (tokenizer.split_sentences or tokenizer.name == "custom")
    encode_blocks = partial(_encode_blocks, known=known, threads=settings.threads)
    if isinstance(source, ShardedSource):
        head = source.peek(lambda blocks: _head(blocks)[0], settings, split_if_long)

        def read(tokenizer: Tokenizer, segmenter: Segmenter | None) -> Corpus:
            encode_shard = partial(encode_blocks, is_text=head is not None, segmenter=segmenter)
            return source.read(encode_shard, tokenizer, settings, split_if_long)

        yield head, read
        return
    with contextlib.closing(source_blocks(source, settings, split_if_long=split_if_long)) as own:
        rest = source.blocks if isinstance(source, OpenSource) else own
        head, first = _head(rest)
        yield head, partial(encode_blocks, itertools.chain(first, rest), head is not None)


def _head(blocks: Iterator[Block]) -> tuple[str | None, list[Block]]:
    """The start of the text, and the blocks that were read for it."""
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


def _encode_blocks(
    blocks: Iterator[Block],
    is_text: bool,
    tokenizer: Tokenizer,
    segmenter: Segmenter | None,
    known: KeyTable | None,
    threads: int,
) -> Corpus:
    blocks = _of_one_kind(blocks, is_text)
    if is_text and known is not None:
        blocks = map(_without_stray_returns, blocks)
    if is_text and tokenizer.split_sentences:
        blocks = (Block(_broken(block.data, tokenizer), is_text=True) for block in blocks)
    if is_text and tokenizer.name == "custom":  # in this thread: it may not be safe in others
        lines = (line for block in blocks for line in lines_of(block.data))
        blocks, is_text = item_blocks(map(tokenizer.call, lines), "the tokenizer's output"), False
    if not is_text:
        return without_spaces(encode(blocks, None, threads), () if known is None else known)
    if tokenizer.sentencepiece:
        blocks = in_order(partial(_in_pieces, tokenizer), blocks, threads)
    if tokenizer.ascii_spaces:
        blocks = (Block(b.data.translate(ASCII_SPACES_TO_MARKS), is_text=False) for b in blocks)
    if segmenter is None:
        return encode(blocks, None, threads)
    insert_spaces = None if segmenter.rules.name == "words" else segmenter.insert_spaces
    return split_types(encode(blocks, insert_spaces, threads), segmenter.split_pieces)


def _broken(lines: bytes, tokenizer: Tokenizer) -> bytes:
    return break_sentences(lines.decode(), tokenizer.revised).encode()


def _in_pieces(tokenizer: Tokenizer, block: Block) -> Block:
    text = re.sub(r"\r\n?", "\n", block.data.decode())
    return Block(tokenizer.separate(text).encode(), is_text=True)


def _without_stray_returns(block: Block) -> Block:
    """Where lines end in line feeds, a carriage return is a space, as it is in a scored line."""
    if b"\r" not in block.data or block.data.count(b"\n") <= 1:
        return block
    return Block(block.data.replace(b"\r\n", b"\n").replace(b"\r", b" "), is_text=True)


def _finished(corpus: Corpus, tokenizer: Tokenizer, threads: int) -> Corpus:
    """Drops a tokenizer's stop words and joins those of its phrases that are not yet joined."""
    if tokenizer.stop_words or tokenizer.drops_punctuation:
        corpus = replace(
            corpus.changed(partial(without_types, unwanted=tokenizer.drops)),
            tokenizer=replace(tokenizer, phrases=corpus.tokenizer.phrases),
        )
    for phrases in tokenizer.phrases[len(corpus.tokenizer.phrases) :]:
        corpus = corpus.changed(partial(apply_phrases, phrases=phrases, threads=threads))
    return corpus


def _check_prepared(corpus: Corpus, settings: ReadingSettings) -> Corpus:
    """Refuses options that come too late, since the text has been tokenised."""
    used = corpus.tokenizer
    if settings.keep_case and used.segmenter and not used.keep_case:
        raise WordvaneError(
            "the corpus was prepared in lower case, and keep_case, or an init with capitals, needs "
            "them; prepare it again with keep_case"
        )
    location = sentencepiece_file(settings.tokenizer)
    is_same_model = location and SentencePiece.read(location) == used.sentencepiece
    conflicts = {
        "tokenizer": not is_same_model
        and settings.tokenizer not in ("auto", used.name, used.function),
        "chinese_script": settings.chinese_script not in (None, used.chinese_script),
        "word_boundaries": settings.word_boundaries and not used.word_boundaries,
        "keep_punctuation": settings.keep_punctuation not in (None, used.keep_punctuation),
        "split_sentences": settings.split_sentences and not used.split_sentences,
        "user_words": term_list(settings.user_words, settings.encoding).keys() - used.user_words,
    }
    for name, conflict in conflicts.items():
        if conflict:
            raise WordvaneError(
                f"the corpus was prepared with another {name}; leave it out, or prepare it again"
            )
    return corpus
