"""The settings that follow from the corpus when the user leaves them open."""

from typing import Any

from wordvane.settings.training import ChosenSettings, Settings
from wordvane.text.corpus import Corpus


def choose_settings(
    settings: Settings, corpus: Corpus, *, continued: bool = False
) -> tuple[ChosenSettings, list[str]]:
    """Settings with nothing left open, and the names of those that were chosen here."""
    values, chosen = settings.as_options(), []

    def choose(name: str, value: Any) -> Any:
        if values[name] is None:
            values[name] = value
            chosen.append(name)
        return values[name]

    architecture = choose("architecture", "cbow" if settings.combine == "sum" else "skipgram")
    choose("dim", 100)
    choose("window", 5)
    choose("negatives", 5)
    choose("min_count", 5 if corpus.tokens > 100_000 else 1)
    choose("subsample", 1e-3 if len(corpus.types) > 1000 else 0.0)
    choose("epochs", 5)
    rate = choose("learning_rate", 0.025 if architecture == "skipgram" else 0.05)
    choose("final_learning_rate", rate / 250)
    choose("add_output_vectors", False)
    choose("center", False)
    return ChosenSettings(**values), chosen
