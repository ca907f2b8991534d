"""Fitting a word model's parameters to a corpus."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wordvane.errors import NothingToLearnError, WordvaneError
from wordvane.network.network import Network, trainable_parameters
from wordvane.settings.run import RunOptions
from wordvane.settings.text import ReadingSettings
from wordvane.settings.training import ChosenSettings
from wordvane.text.corpus import Corpus
from wordvane.text.spread import SpreadCorpus
from wordvane.text.vocabulary import Vocabulary
from wordvane.training.backends import open_stepper, require_room
from wordvane.training.checkpoint import corpus_fingerprint, fingerprint
from wordvane.training.cluster.stepper import open_cluster
from wordvane.training.course import Course, Material, require_pairs
from wordvane.training.loop import Loop
from wordvane.training.schedule import Epoch, Schedule

Parameters = dict[str, np.ndarray]

# Against the loss of an untrained network. A trained one can be confidently wrong on new text.
FRESH_LOSS_LIMIT, CONTINUED_LOSS_LIMIT = 1.25, 4.0


@dataclass(frozen=True, eq=False)
class Start:
    """What a run begins with, if not with nothing."""

    parameters: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """The first rows of some matrices."""
    epochs: int = 0
    frozen: np.ndarray | None = None
    """For each word, whether its input row must stay as it is."""
    given: tuple[np.ndarray, np.ndarray] | None = None
    """Some input rows, and their values."""


def fit(
    material: Material,
    held_out: Corpus | None,
    vocabulary: Vocabulary,
    settings: ChosenSettings,
    options: RunOptions,
    start: Start,
    after_epoch: Callable[[Parameters, list[Epoch]], object] | None,
) -> tuple[Parameters, list[Epoch]]:
    """Returns new parameters and this run's history; `start` is left as it was."""
    if len(vocabulary) < 2:
        raise WordvaneError(
            f"the vocabulary has one word, {vocabulary.words[0]!r}, and training needs two; "
            "lower min_count, or check the tokenizer"
        )
    corpus, rows, keep = material.corpus, material.rows, material.keep
    require_pairs(corpus, rows, "the corpus")
    copies = bool(settings.patience) + bool(after_epoch)
    require_room(settings, len(vocabulary), copies, options.device, validates=held_out is not None)
    parameters = trainable_parameters(settings, vocabulary.counts, start.parameters)
    if start.given:
        parameters["input"][start.given[0], : settings.dim] = start.given[1]
    # Noise comes from this text alone, or the words that it lacks would only ever be pushed away.
    network = Network.of(settings, material.counts, parameters)
    course = Course.through(corpus, rows, keep, settings, network.architecture.widest, start.epochs)
    matrices = {name: network.parameters()[name] for name in network.matrices}
    untrained = sum(loss.untrained_loss(course.kept / course.kept.sum()) for loss in network.losses)

    def identity() -> dict[str, Any]:
        reading = {field.name for field in dataclasses.fields(ReadingSettings)}
        return {
            "workers": options.workers,
            # A round's text depends on them, so others would repeat some and skip some.
            "each worker's threads": (
                corpus.readers.threads if isinstance(corpus, SpreadCorpus) else None
            ),
            "device": options.device,
            "the corpus": _described(corpus),
            **{name: value for name, value in settings.as_json().items() if name not in reading},
            "threads": settings.threads if settings.deterministic else None,
            "the validation text": held_out and _described(held_out),
            "the vocabulary": f"{len(vocabulary):,} words ({fingerprint(rows)})",
            "the starting vectors": fingerprint(*(start.given or start.parameters.values())),
            "freeze": start.frozen is not None,
        }

    def snapshot(history: list[Epoch]) -> object:
        copies = {name: array.copy() for name, array in network.parameters().items()}
        return after_epoch and after_epoch(copies, history)

    loop = Loop(
        matrices,
        Schedule(settings.epochs, settings.learning_rate, settings.final_learning_rate),
        corpus.tokens,
        untrained * (CONTINUED_LOSS_LIMIT if start.parameters or start.given else FRESH_LOSS_LIMIT),
        options,
        identity,
        _validator(network, held_out, vocabulary, keep, settings, options) if held_out else None,
        settings.patience,
        snapshot if after_epoch else None,
    )
    with (
        open_cluster(network, material, settings, start.frozen, start.epochs)
        if isinstance(corpus, SpreadCorpus)
        else open_stepper(network, course, settings, start.frozen, options.device)
    ) as stepper:
        history = loop.run(stepper)
    if not any(epoch.loss for epoch in history):
        raise NothingToLearnError(
            f"subsample is {settings.subsample:g}, which left no two words together; "
            "raise it, or give 0"
        )
    return network.parameters(), history


def _validator(
    network: Network,
    held_out: Corpus,
    vocabulary: Vocabulary,
    keep: np.ndarray,
    settings: ChosenSettings,
    options: RunOptions,
) -> Callable[[], float]:
    """The loss on held-out text, with the same draws every time, by training at a rate of 0."""
    rows = vocabulary.rows_of(held_out)
    require_pairs(held_out, rows, "the validation text")
    course = Course.through(held_out, rows, keep, settings, network.architecture.widest)
    unordered = dataclasses.replace(settings, deterministic=False)

    def validate() -> float:
        with open_stepper(network, course, unordered, device=options.device) as stepper:
            spans = [range(at, min(at + 64, stepper.steps)) for at in range(0, stepper.steps, 64)]
            tallies = np.vstack([stepper.run(0, span, np.zeros(len(span))) for span in spans])
        return float(tallies[:, 0].sum() / max(tallies[:, 1].sum(), 1))

    return validate


def _described(corpus: Corpus) -> str:
    return f"{corpus.tokens:,} tokens ({corpus_fingerprint(corpus)})"
