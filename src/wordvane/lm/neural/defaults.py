"""The settings of a neural model that follow from the corpus when the user leaves them open."""

import logging
import math
from typing import Any

import numpy as np

from wordvane.settings.language_model import LanguageModelSettings
from wordvane.settings.neural import NEURAL_ONLY, ChosenNeuralSettings

MOST_WORDS = 100_000  # scoring a token takes time in proportion to the vocabulary
FEWEST_STEPS = 400

# What suits a corpus of so many tokens. Sizes in between get values in between.
DIM = {1e3: 32, 1e4: 48, 1e5: 80, 1e6: 128, 1e7: 128, 1e8: 192}
EPOCHS = {1e4: 10, 1e5: 7, 1e6: 4, 1e7: 1}
BATCH_SIZE = {1e3: 32, 1e4: 64, 1e5: 256, 1e6: 512, 1e7: 512, 1e8: 1024}
DROPOUT = {1e4: 0.8, 1e6: 0.2, 1e7: 0.0}
# By tokens for each word: text that repeats itself needs less dropout, however short it is.
MOST_DROPOUT = {2.0: 0.8, 5.0: 0.7, 15.0: 0.45, 100.0: 0.2, 1000.0: 0.03}

log = logging.getLogger(__name__)


def choose_settings(
    settings: LanguageModelSettings, counts: np.ndarray, has_validation: bool
) -> ChosenNeuralSettings:
    """`counts` says how often each word is predicted."""
    values, chosen = {name: getattr(settings, name) for name in NEURAL_ONLY}, []

    def choose(name: str, value: Any) -> Any:
        if values[name] is None:
            values[name] = value
            if value:
                chosen.append(f"{name} {value}")
        return values[name]

    tokens, order = int(counts.sum()), settings.chosen_order
    is_textbook = choose("history", "positional") == "sum"
    # A textbook batch adds up its changes, and the commonest word's must not overshoot.
    most_per_batch = 2 * tokens / (order * int(counts.max()))
    steady = float(f"{most_per_batch / (settings.batch_size or 1):.2g}")
    rate = choose("learning_rate", min(0.05, steady) if is_textbook else 0.002)
    batch_size = 32 * round(_between(BATCH_SIZE, tokens) / 32)
    if is_textbook:
        batch_size = min(batch_size, math.ceil(most_per_batch / rate))
    batch_size = choose("batch_size", batch_size)
    is_sampled = settings.negatives or (not is_textbook and len(counts) > 2 * batch_size + 256)
    loss = choose("loss", "sampled" if is_sampled else "softmax")
    choose("negatives", {"sampled": 256, "negative": 47}.get(loss, 0))
    dim = choose("dim", 16 * round(_between(DIM, tokens) / 16))
    choose("hidden", 0 if is_textbook else dim)
    dropout = min(_between(DROPOUT, tokens), _between(MOST_DROPOUT, tokens / len(counts)))
    choose("dropout", 0.0 if is_textbook else round(dropout, 2))
    fewest = math.ceil(FEWEST_STEPS / math.ceil(tokens / batch_size))
    epochs = choose("epochs", max(round(_between(EPOCHS, tokens)), fewest))
    choose("patience", max(2, epochs // 2) if has_validation else None)
    choose("seed", 1)
    if chosen:
        log.info(f"Chosen for this corpus: {', '.join(chosen)}")
    return ChosenNeuralSettings(order=order, **values)


def _between(table: dict[float, Any], size: float) -> float:
    return float(np.interp(np.log(size), np.log([*table]), [*table.values()]))
