"""The settings of a neural model that follow from the corpus when the user leaves them open."""

import logging
from typing import Any

import numpy as np

from wordvane.settings.language_model import LanguageModelSettings
from wordvane.settings.neural import NEURAL_ONLY, ChosenNeuralSettings

MOST_WORDS = 100_000  # scoring a token takes time in proportion to the vocabulary

# What suits a corpus of so many tokens. Sizes in between get values in between.
TOKENS = 1e3, 1e4, 1e5, 1e6, 1e7, 1e8
DIMS = 32, 48, 96, 128, 128, 192
DROPOUTS = 0.4, 0.4, 0.3, 0.2, 0, 0
EPOCHS = 15, 10, 8, 4, 1, 1
BATCH_SIZES = 32, 64, 256, 512, 512, 1024

log = logging.getLogger(__name__)


def choose_settings(
    settings: LanguageModelSettings, tokens: int, words: int, has_validation: bool
) -> ChosenNeuralSettings:
    values, chosen = {name: getattr(settings, name) for name in NEURAL_ONLY}, []

    def choose(name: str, value: Any) -> Any:
        if values[name] is None:
            values[name] = value
            chosen.append(name)
        return values[name]

    def by_size(column: tuple[float, ...], unit: float = 1) -> Any:
        return round(np.interp(np.log(tokens), np.log(TOKENS), column) / unit) * unit

    is_textbook = choose("history", "positional") == "sum"
    batch_size = choose("batch_size", by_size(BATCH_SIZES, 32))
    is_sampled = settings.negatives or (not is_textbook and words > 2 * batch_size)
    loss = choose("loss", "sampled" if is_sampled else "softmax")
    choose("negatives", {"sampled": 256, "negative": 47}.get(loss, 0))
    dim = choose("dim", by_size(DIMS, 16))
    choose("hidden", 0 if is_textbook else dim)
    choose("dropout", 0.0 if is_textbook else by_size(DROPOUTS, 1 / 100))
    epochs = choose("epochs", by_size(EPOCHS))
    choose("learning_rate", 0.02 if is_textbook else 0.002)
    choose("patience", max(2, epochs // 4) if has_validation else None)
    choose("seed", 1)
    shown = {name: values[name] for name in chosen if values[name]}
    described = (
        f"{name} {value:{'g' * isinstance(value, float)}}" for name, value in shown.items()
    )
    if shown:
        log.info(f"Chosen for this corpus: {', '.join(described)}")
    return ChosenNeuralSettings(order=settings.chosen_order, **values)
