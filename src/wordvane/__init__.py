"""Word vectors and n-gram language models for English, Chinese and any other text."""

import importlib
from typing import TYPE_CHECKING, Any

from wordvane.errors import UnknownWordError, WordvaneError
from wordvane.jit import sources as _sources  # noqa: F401 (notes the files that we run)

if TYPE_CHECKING:
    from wordvane import compat as compat
    from wordvane.api.loading import load
    from wordvane.api.training import mix, prepare, train, train_lm
    from wordvane.evaluation.comparison import align, compare
    from wordvane.evaluation.evaluate import evaluate
    from wordvane.explorer.plotting import plot
    from wordvane.explorer.server import explore
    from wordvane.lm.model import LanguageModel
    from wordvane.model import Model
    from wordvane.network.prediction import Association, Prediction
    from wordvane.storage.scratch import limit_memory
    from wordvane.text.corpus import Corpus
    from wordvane.vectors.loading import convert, load_vectors
    from wordvane.vectors.table import Neighbor, Vectors

__all__ = [
    "Association",
    "Corpus",
    "LanguageModel",
    "Model",
    "Neighbor",
    "Prediction",
    "UnknownWordError",
    "Vectors",
    "WordvaneError",
    "align",
    "compare",
    "convert",
    "evaluate",
    "explore",
    "limit_memory",
    "load",
    "load_vectors",
    "mix",
    "plot",
    "prepare",
    "train",
    "train_lm",
]

# Imported on first use, so that `import wordvane` costs nothing.
_HOMES = {
    "Association": "network.prediction",
    "Corpus": "text.corpus",
    "LanguageModel": "lm.model",
    "Model": "model",
    "Neighbor": "vectors.table",
    "Prediction": "network.prediction",
    "Vectors": "vectors.table",
    "align": "evaluation.comparison",
    "compare": "evaluation.comparison",
    "convert": "vectors.loading",
    "evaluate": "evaluation.evaluate",
    "explore": "explorer.server",
    "limit_memory": "storage.scratch",
    "load": "api.loading",
    "load_vectors": "vectors.loading",
    "mix": "api.training",
    "plot": "explorer.plotting",
    "prepare": "api.training",
    "train": "api.training",
    "train_lm": "api.training",
}


def __getattr__(name: str) -> Any:
    if name == "compat":
        return importlib.import_module("wordvane.compat")
    if name not in _HOMES:
        raise AttributeError(f"module 'wordvane' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"wordvane.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
