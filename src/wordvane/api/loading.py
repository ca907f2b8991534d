"""Opening whatever a file holds."""

import dataclasses
from typing import TYPE_CHECKING, Any

from wordvane.errors import WordvaneError
from wordvane.lm import loading as language_models
from wordvane.lm.model import LanguageModel
from wordvane.model import Model
from wordvane.settings.text import TokenizerChoice
from wordvane.settings.vectors import LoadSettings
from wordvane.storage.container import (
    Record,
    interpreting,
    require_intact,
)
from wordvane.storage.files import FileSource, Location
from wordvane.storage.formats import read_model
from wordvane.text.corpus import Corpus
from wordvane.text.phrases import Phrases
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.training.state import KIND as WORD_MODEL
from wordvane.vectors.table import Vectors

if TYPE_CHECKING:

    class Loaded(Model, LanguageModel, Vectors, Corpus):  # type: ignore[misc, override]
        """Only the file knows which of these it holds, so a type checker allows the use of each.

        `Loaded | Any` also keeps both branches of an `isinstance` reachable.
        """


def load(
    location: FileSource, *, verify: bool = True, tokenizer: TokenizerChoice = "auto"
) -> "Loaded | Any":
    """Opens a model, vectors or a prepared corpus, and returns whichever the file holds.

    A `.wv` file gives what was saved: a `Model`, `Vectors`, a `LanguageModel`, a `Corpus` or
    `Phrases`. An ARPA or KenLM binary file gives a `LanguageModel`, and a word2vec, GloVe, fastText
    or Parquet file gives `Vectors`. A file that gensim saved gives the nearest of these kinds.

    `location` is a path, a URL or an open file, and may be compressed or in an archive.
    A `.wv` file is mapped and checked against its checksums; `verify=False` opens it at once.
    `tokenizer` replaces the model's own: give the function that it was trained with, or
    `whitespace` to split only at spaces, as KenLM does.
    """
    name, loaded = read_model(location, LoadSettings(verify=verify), None)
    if isinstance(loaded, Record):
        with interpreting(name):
            loaded = _from_record(loaded, name)
    return loaded if tokenizer == "auto" else _with_tokenizer(loaded, tokenizer)


def _with_tokenizer(loaded: Any, choice: TokenizerChoice) -> Any:
    if isinstance(loaded, LanguageModel):
        return loaded.with_tokenizer(choice)
    if isinstance(loaded, Model):
        tokenizer = loaded.state.tokenizer.replaced_by(choice, loaded.state.vocabulary.words)
        loaded.state = dataclasses.replace(loaded.state, tokenizer=tokenizer)
        loaded.vectors.tokenizer = tokenizer
    elif isinstance(loaded, Vectors):
        loaded.tokenizer = (loaded.tokenizer or Tokenizer()).replaced_by(choice, loaded.words)
    else:
        raise WordvaneError("a prepared corpus is already tokenised; leave tokenizer out")
    return loaded


def _from_record(record: Record, location: Location) -> object:
    if record.kind in language_models.KINDS:
        return language_models.from_record(record)
    if record.kind == "checkpoint":
        raise WordvaneError(f"{location} is a checkpoint; run the same training again to finish it")
    kinds: dict[str, type[Model | Vectors | Corpus | Phrases]] = {
        WORD_MODEL: Model,
        "vectors": Vectors,
        "corpus": Corpus,
        "phrases": Phrases,
    }
    if record.kind not in kinds:
        raise WordvaneError(f"{location} holds a {record.kind}, which needs a newer wordvane")
    if record.kind == "corpus":  # kernels trust its ids and counts
        require_intact(record)
    return kinds[record.kind].from_record(record)
