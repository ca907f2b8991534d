"""Opening whatever a file holds."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wordvane.errors import WordvaneError
from wordvane.lm import loading as language_models
from wordvane.lm.model import LanguageModel
from wordvane.model import Model
from wordvane.settings.text import TokenizerChoice
from wordvane.storage.container import (
    Record,
    interpreting,
    is_container,
    load_record,
    require_intact,
)
from wordvane.storage.files import Location, is_plain_file, open_input, reading
from wordvane.text.corpus import Corpus
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.training.state import KIND as WORD_MODEL
from wordvane.vectors.loading import load_vectors
from wordvane.vectors.table import Vectors

if TYPE_CHECKING:

    class Loaded(Model, LanguageModel, Vectors, Corpus):  # type: ignore[misc, override]
        """Only the file knows which of these it holds, so a type checker allows the use of each.

        `Loaded | Any` also keeps both branches of an `isinstance` reachable.
        """


def load(
    location: Location, *, verify: bool = False, tokenizer: TokenizerChoice = "auto"
) -> "Loaded | Any":
    """The model in a file: ours, ARPA, or any vector file, which gives `Vectors`.

    A `.wv` file is mapped, not read. `verify` reads all of it against its checksums.
    `tokenizer` replaces the model's own: give the function that it was trained with, or
    `whitespace` to split only at spaces, as KenLM does.
    """
    loaded = _load(location, verify)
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


def _load(location: Location, verify: bool) -> Any:
    path = Path(location).expanduser()
    with reading(location):
        if path.is_fifo():  # looking at its start would take that away
            raise WordvaneError(f"{location} is a pipe, which can be read only once; give a file")
        is_plain = is_plain_file(path)
        with path.open("rb") if is_plain else open_input(location) as stream:
            start = stream.read(language_models.ARPA_START_BYTES)
    if is_container(start):
        if not is_plain:
            raise WordvaneError(
                f"{location}: a .wv file is mapped into memory; give a plain local copy"
            )
        record = load_record(location, verify=verify)
        with interpreting(location):
            return _from_record(record, location)
    if language_models.looks_like_arpa(start):
        return language_models.load_language_model(location)
    return load_vectors(location)


def _from_record(record: Record, location: Location) -> Model | LanguageModel | Vectors | Corpus:
    if record.kind in language_models.KINDS:
        return language_models.from_record(record)
    if record.kind == "checkpoint":
        raise WordvaneError(f"{location} is a checkpoint; run the same training again to finish it")
    kinds: dict[str, type[Model | Vectors | Corpus]] = {
        WORD_MODEL: Model,
        "vectors": Vectors,
        "corpus": Corpus,
    }
    if record.kind not in kinds:
        raise WordvaneError(f"{location} holds a {record.kind}, which needs a newer wordvane")
    if record.kind == "corpus":  # kernels trust its ids and counts
        require_intact(record)
    return kinds[record.kind].from_record(record)
