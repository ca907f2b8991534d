"""Reading held-out text into streams of a model's word ids."""

import contextlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from wordvane.lm.documents.pieces import PieceEncoder
from wordvane.lm.vocabulary import IDS_PER_STREAM, marked
from wordvane.parallel import in_order, weighted_spans
from wordvane.settings.text import ReadingSettings
from wordvane.text.corpus import SENTENCE_END, Corpus
from wordvane.text.read import OpenSource, read_corpus, whole_sentences
from wordvane.text.sources.dispatch import source_blocks
from wordvane.text.sources.files import saved_corpus

if TYPE_CHECKING:
    from wordvane.lm.model import LanguageModel


def read_streams(
    model: "LanguageModel", source: Any, settings: ReadingSettings
) -> Iterator[np.ndarray]:
    """The sentences that have words, in no fixed order, tokenised as `score` would."""
    tokenizer, encoder = model.vocabulary.tokenizer, model.piece_encoder
    blocks = source_blocks(source, settings, split_if_long=not tokenizer.split_sentences)
    with contextlib.closing(blocks):
        if encoder and not (isinstance(source, Corpus) or saved_corpus(source)):
            first = list(islice(blocks, 1))
            source = OpenSource(chain(first, blocks))
            # Not token lists, nor one endless line, which takes far less memory as a corpus.
            if first and first[0].is_text and first[0].data.endswith(b"\n"):
                texts = whole_sentences(source.blocks, tokenizer)
                for streams in in_order(partial(_streams_of, encoder), texts, settings.threads):
                    yield from streams
                return
        corpus = read_corpus(
            source, settings, tokenizer=tokenizer, known=model.words, for_language_model=True
        )
    yield from model.vocabulary.streams(corpus)


def _streams_of(encoder: PieceEncoder, text: bytes) -> list[np.ndarray]:
    streams = []
    for _, ids in encoder.encode(np.frombuffer(text, np.uint8)):
        is_end = ids == SENTENCE_END
        is_empty = is_end & np.roll(is_end, 1)
        count = int(np.count_nonzero(is_end) - np.count_nonzero(is_empty))
        stream, ends = marked(ids[~is_empty] if is_empty.any() else ids, count, True, True)
        starts = np.append(0, ends)
        spans = weighted_spans(starts, IDS_PER_STREAM)
        streams += [stream[starts[span.start] : starts[span.stop]] for span in spans]
    return streams
