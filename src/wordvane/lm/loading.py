"""The files of language models. Importing this module does not import Numba."""

import importlib

from wordvane.errors import WordvaneError
from wordvane.lm.model import LanguageModel
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import Record, interpreting
from wordvane.storage.files import FileSource
from wordvane.storage.formats import LANGUAGE_MODEL, read_model

# The kind of each record, and the module and class whose `from_record` reads it.
KINDS = {
    "backoff-language-model": ("backoff.model", "BackoffModel"),
    "kenlm-language-model": ("kenlm.model", "KenlmModel"),
    "mixed-language-model": ("mixture", "MixedModel"),
    "neural-language-model": ("neural.model", "NeuralModel"),
}


def from_record(record: Record) -> LanguageModel:
    """The model in a record whose kind is one of KINDS."""
    module, name = KINDS[record.kind]
    kind = getattr(importlib.import_module(f"wordvane.lm.{module}"), name)
    if module == "mixture":
        return kind.from_record(record, from_record)  # type: ignore[no-any-return]
    return kind.from_record(record)  # type: ignore[no-any-return]


def load_language_model(location: FileSource, *, verify: bool = True) -> LanguageModel:
    name, loaded = read_model(location, LoadSettings(verify=verify), LANGUAGE_MODEL)
    if isinstance(loaded, LanguageModel):
        return loaded
    if loaded.kind not in KINDS:
        raise WordvaneError(
            f"{name}: this is a saved {loaded.kind}, not a language model; "
            "make one with `wordvane lm train`"
        )
    with interpreting(name):
        return from_record(loaded)
