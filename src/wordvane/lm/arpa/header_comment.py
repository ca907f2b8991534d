"""How an ARPA model cuts text, which the format itself does not say."""

import json
import logging
import re

import numpy as np

from wordvane.storage.container import Record
from wordvane.storage.keys import KeyTable
from wordvane.text.tokenize.detection import chinese_unit
from wordvane.text.tokenize.tokenizer import Tokenizer

# Readers skip what comes before the header; KenLM does if it starts with #.
PREFIX = b"# wordvane tokenizer: "
SAMPLE_WORDS = 2000

log = logging.getLogger(__name__)


def tokenizer_comment(tokenizer: Tokenizer) -> bytes:
    """A line for the top of the file, only if the model's text was more than split at blanks."""
    if tokenizer.phrases:
        log.warning("An ARPA file cannot hold phrases: join them in the text that it scores.")
    if tokenizer.name == "whitespace" and not tokenizer.stop_words and tokenizer.keep_punctuation:
        return b""
    return PREFIX + json.dumps(tokenizer.to_record().values).encode() + b"\n"


def tokenizer_for(preamble: bytes, words: KeyTable) -> Tokenizer:
    """The tokenizer in the remark. Without one, tokens are as given, but raw Chinese is cut."""
    if remark := re.search(rb"(?m)^%b(.*)" % PREFIX, preamble):
        return Tokenizer.from_record(Record("tokenizer", json.loads(remark[1])))
    sample = words.take(np.arange(0, len(words), len(words) // SAMPLE_WORDS + 1))
    return Tokenizer(chinese_unit=chinese_unit(" ".join(map(str, sample))))
