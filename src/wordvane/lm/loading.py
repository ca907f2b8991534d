"""The files of language models. Importing this module does not import Numba."""

import importlib
import re

from wordvane.errors import WordvaneError
from wordvane.lm.arpa.header_comment import PREFIX
from wordvane.lm.model import LanguageModel
from wordvane.storage.container import Record, interpreting, is_container_file, load_record
from wordvane.storage.files import Location

# The kind of each record, and the module and class whose `from_record` reads it.
KINDS = {
    "backoff-language-model": ("backoff.model", "BackoffModel"),
    "mixed-language-model": ("mixture", "MixedModel"),
    "neural-language-model": ("neural.model", "NeuralModel"),
}
# Some tools write a page of comments before the header.
ARPA_START_BYTES = 1 << 16
ARPA_HEADER = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?[ \t]*\\data\\\s+ngram\s+\d+\s*=")


def looks_like_arpa(start: bytes) -> bool:
    """Whether a file is ARPA, from its first ARPA_START_BYTES bytes after decompression."""
    return start.startswith(PREFIX) or ARPA_HEADER.search(start) is not None


def from_record(record: Record) -> LanguageModel:
    """The model in a record whose kind is one of KINDS."""
    module, name = KINDS[record.kind]
    kind = getattr(importlib.import_module(f"wordvane.lm.{module}"), name)
    if module == "mixture":
        return kind.from_record(record, from_record)  # type: ignore[no-any-return]
    return kind.from_record(record)  # type: ignore[no-any-return]


def load_language_model(location: Location, *, verify: bool = False) -> LanguageModel:
    """Opens our own file or an ARPA file, told apart by content."""
    if not is_container_file(location):
        from wordvane.lm.arpa.read import read_arpa

        return read_arpa(location)
    record = load_record(location, verify=verify)
    if record.kind not in KINDS:
        raise WordvaneError(
            f"{location}: this is a saved {record.kind}, not a language model; "
            "make one with `wordvane lm train`"
        )
    with interpreting(location):
        return from_record(record)
