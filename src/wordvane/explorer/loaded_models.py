"""The models that are open, and what each of them can answer."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

from wordvane.api.loading import load
from wordvane.errors import WordvaneError
from wordvane.lm.model import LanguageModel
from wordvane.model import Model
from wordvane.storage.files import Location
from wordvane.vectors.table import Vectors

Source = Model | LanguageModel | Vectors | Location


@dataclass(frozen=True, eq=False)
class LoadedModel:
    name: str
    model: Model | LanguageModel | Vectors

    @classmethod
    def of(cls, source: Source, name: str | None = None) -> Self:
        name = _name(source, 1) if name is None else name
        model = load(source) if isinstance(source, str | os.PathLike) else source
        if not isinstance(model, Model | LanguageModel | Vectors):
            raise WordvaneError(
                f"{name} is a {type(model).__name__}; give a model, vectors, or a file of either"
            )
        return cls(name, model)

    @property
    def vectors(self) -> Vectors:
        if isinstance(self.model, LanguageModel):
            raise WordvaneError(f"{self.name} is a language model and has no word vectors")
        return self.model.vectors if isinstance(self.model, Model) else self.model

    @property
    def word_model(self) -> Model:
        if not isinstance(self.model, Model):
            raise WordvaneError(
                f"{self.name} has no network that predicts contexts; that takes a .wv file from "
                "`wordvane train`"
            )
        return self.model

    @property
    def language_model(self) -> LanguageModel:
        if not isinstance(self.model, LanguageModel):
            raise WordvaneError(
                f"{self.name} is not a language model; make one with `wordvane lm train`"
            )
        return self.model

    @property
    def abilities(self) -> list[str]:
        if isinstance(self.model, Model):
            has_tree = "hierarchical" in self.model.settings.losses
            return ["vectors", "network", *["tree"] * has_tree]
        return ["vectors" if isinstance(self.model, Vectors) else "language"]

    @property
    def losses(self) -> list[dict[str, Any]]:
        """Each epoch of a word model or a neural language model."""
        return [epoch._asdict() for epoch in getattr(self.model, "history", [])]


def load_models(sources: Sequence[Source]) -> dict[str, LoadedModel]:
    """Each under its file's name, with its folder or a number if that alone is ambiguous."""
    if not sources:
        raise WordvaneError("there is nothing to explore; give a model or a vector file")
    short_names = Counter(_name(source, 1) for source in sources)
    models: dict[str, LoadedModel] = {}
    for source in sources:
        name = stem = _name(source, 1 if short_names[_name(source, 1)] == 1 else 2)
        copies = 1
        while name in models:
            copies += 1
            name = f"{stem} ({copies})"
        models[name] = LoadedModel.of(source, name)
    return models


def _name(source: Source, parts: int) -> str:
    if not isinstance(source, str | os.PathLike):
        return "vectors" if isinstance(source, Vectors) else "model"
    location = os.fspath(source)
    if "://" in location:  # a URL's host and query may hold a password
        location = "/".join(location.partition("?")[0].split("/")[3:])
    return PurePath(*PurePath(location).parts[-parts:]).as_posix()
