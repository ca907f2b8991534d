"""The comment line in which an ARPA file holds its tokenizer, for which the format has no place."""

import base64
import json
import re
from typing import Any

import numpy as np

from wordvane.storage.container import Record
from wordvane.storage.keys import KeyTable
from wordvane.text.privacy import trimmed
from wordvane.text.tokenize.detection import chinese_unit
from wordvane.text.tokenize.tokenizer import WHITESPACE, Tokenizer

# Readers skip what comes before the header; KenLM does if it starts with #.
PREFIX = b"# wordvane tokenizer: "
SAMPLE_WORDS = 2000


def tokenizer_comment(tokenizer: Tokenizer, words: KeyTable) -> bytes:
    """A line for the top of the file, unless a reader would tokenise the same way without it."""
    if tokenizer in (WHITESPACE, tokenizer_for(b"", words)):
        return b""
    record, defaults = trimmed(tokenizer, words).to_record(), Tokenizer().to_record().values
    content = {name: value for name, value in record.values.items() if value != defaults.get(name)}
    if record.arrays or record.parts:
        content["record"] = _to_json(Record(record.kind, {}, record.arrays, record.parts))
    return PREFIX + json.dumps(content).encode() + b"\n"


def tokenizer_for(preamble: bytes, words: KeyTable) -> Tokenizer:
    """The comment's tokenizer. Without one, tokens are as given, but raw Chinese is segmented."""
    if comment := re.search(rb"(?m)^%b(.*)" % PREFIX, preamble):
        values = json.loads(comment[1])
        rest = _from_json(*values.pop("record")) if "record" in values else Record("tokenizer")
        return Tokenizer.from_record(Record(rest.kind, values, rest.arrays, rest.parts))
    sample = words.take(np.arange(0, len(words), len(words) // SAMPLE_WORDS + 1))
    return Tokenizer(chinese_unit=chinese_unit(" ".join(map(str, sample))))


def _to_json(record: Record) -> list[Any]:
    arrays = {
        name: [array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]
        for name, array in record.arrays.items()
    }
    parts = {name: _to_json(part) for name, part in record.parts.items()}
    return [record.kind, record.values, arrays, parts]


def _from_json(kind: str, values: Any, arrays: Any, parts: Any) -> Record:
    decoded = {
        name: np.frombuffer(base64.b64decode(data), dtype).reshape(shape)
        for name, (dtype, shape, data) in arrays.items()
    }
    return Record(kind, values, decoded, {name: _from_json(*part) for name, part in parts.items()})
