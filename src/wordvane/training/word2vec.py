"""Training a word model: afresh, from pretrained vectors, or as an update of an earlier one."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wordvane.errors import NothingToLearnError, WordvaneError
from wordvane.network.network import Network, trainable_parameters
from wordvane.settings.run import RunOptions
from wordvane.settings.text import ReadingSettings
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.storage.container import require_intact
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.text.tokenize.wordlists import term_list
from wordvane.text.vocabulary import Vocabulary, corpus_report, rows_in, select_vocabulary
from wordvane.training.backends import check_device, open_stepper, require_room
from wordvane.training.checkpoint import corpus_fingerprint, fingerprint
from wordvane.training.defaults import choose_settings
from wordvane.training.distributed.sharded_corpus import ShardedCorpus
from wordvane.training.distributed.stepper import open_cluster, shard_over_workers
from wordvane.training.epoch_plan import EpochPlan, TrainingData, require_pairs
from wordvane.training.loop import Loop, check_before_reading
from wordvane.training.schedule import Epoch, Schedule
from wordvane.training.state import State
from wordvane.vectors.table import Vectors

Parameters = dict[str, np.ndarray]

# Against the loss of an untrained network. A trained one can be confidently wrong on new text.
FRESH_LOSS_LIMIT, CONTINUED_LOSS_LIMIT = 1.25, 4.0
log = logging.getLogger(__name__)
Observer = Callable[[State], object] | None

# What an update may set. The first few belong to one run, so they are not carried over either.
PER_RUN = ("threads", "encoding", "column", "patience", "max_vocabulary")
CHOSEN_AFRESH = ("epochs", "learning_rate", "final_learning_rate")
ADJUSTABLE = (*PER_RUN, *CHOSEN_AFRESH, "min_count", "seed", "deterministic", "user_words")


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
    training_data: TrainingData,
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
    corpus, rows, keep = training_data.corpus, training_data.rows, training_data.keep
    require_pairs(corpus, rows, "the corpus")
    copies = bool(settings.patience) + bool(after_epoch)
    require_room(settings, len(vocabulary), copies, options.device, validates=held_out is not None)
    parameters = trainable_parameters(settings, vocabulary.counts, start.parameters)
    if start.given:
        parameters["input"][start.given[0], : settings.dim] = start.given[1]
    # Noise comes from this text alone, or the words that it lacks would only ever be pushed away.
    network = Network.of(settings, training_data.counts, parameters)
    epoch_plan = EpochPlan.through(
        corpus, rows, keep, settings, network.architecture.widest, start.epochs
    )
    matrices = {name: network.parameters()[name] for name in network.matrices}
    untrained = sum(
        loss.untrained_loss(epoch_plan.kept / epoch_plan.kept.sum()) for loss in network.losses
    )

    def identity() -> dict[str, Any]:
        reading = {field.name for field in dataclasses.fields(ReadingSettings)}
        return {
            "workers": options.workers,
            # A round's text depends on them, so others would repeat some and skip some.
            "each worker's threads": (
                corpus.pool.threads if isinstance(corpus, ShardedCorpus) else None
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
        open_cluster(network, training_data, settings, start.frozen, start.epochs)
        if isinstance(corpus, ShardedCorpus)
        else open_stepper(network, epoch_plan, settings, start.frozen, options.device)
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
    epoch_plan = EpochPlan.through(held_out, rows, keep, settings, network.architecture.widest)
    unordered = dataclasses.replace(settings, deterministic=False)

    def validate() -> float:
        with open_stepper(network, epoch_plan, unordered, device=options.device) as stepper:
            spans = [range(at, min(at + 64, stepper.steps)) for at in range(0, stepper.steps, 64)]
            tallies = np.vstack([stepper.run(0, span, np.zeros(len(span))) for span in spans])
        return float(tallies[:, 0].sum() / max(tallies[:, 1].sum(), 1))

    return validate


def _described(corpus: Corpus) -> str:
    return f"{corpus.tokens:,} tokens ({corpus_fingerprint(corpus)})"


def covered_types(given: Vectors, corpus: Corpus) -> np.ndarray:
    """For each of the corpus's types, whether it has a given vector."""
    require_intact(given.words.data)
    covered: np.ndarray = rows_in(given.words, corpus.types) >= 0
    if not covered.any():
        raise WordvaneError(
            f"init has none of the corpus's words: its keys are like {given.words[:3]}, and the "
            f"corpus's like {corpus.types[:3]}; check the tokenizer and the letter case"
        )
    return covered


def start_from(
    given: Vectors, covered: np.ndarray, corpus: Corpus, settings: ChosenSettings, *, freeze: bool
) -> tuple[Vocabulary, Start]:
    """A vocabulary of the corpus's words and every given word, and a start from their vectors."""
    cap = settings.max_vocabulary
    seen = select_vocabulary(corpus, settings, None if cap else covered)
    rows = rows_in(seen.words, given.words)
    unseen = np.flatnonzero(rows < 0)[: cap and cap - len(seen)]
    rows[unseen] = len(seen) + np.arange(len(unseen))
    words = seen.words.joined(given.words.take(unseen))
    counts = np.pad(seen.counts, (0, len(unseen)))
    vocabulary = Vocabulary(words, counts, seen.min_count, seen.rare)
    is_given = np.zeros(len(words), bool)
    is_given[rows[rows >= 0]] = True
    log.info(f"init gives {is_given[: len(seen)].sum():,} of the corpus's {len(seen):,} words.")
    matrix = given.matrix if rows.min() >= 0 else given.matrix[rows >= 0]
    return vocabulary, Start(frozen=is_given if freeze else None, given=(rows[rows >= 0], matrix))


def first_state(
    source: Any,
    settings: Settings,
    options: RunOptions,
    observer: Observer,
    init: Vectors | None,
    freeze: bool,
) -> State:
    if init is not None:
        if settings.dim not in (None, init.dim):
            raise WordvaneError(f"dim is {settings.dim}, and init has {init.dim}; leave dim out")
        settings = dataclasses.replace(settings, dim=init.dim)
    elif freeze:
        raise WordvaneError("freeze holds the vectors of init still, and there is no init")
    with _corpus_of(source, settings, options) as corpus:
        if init is None:
            chosen, names = choose_settings(settings, corpus)
            vocabulary, start = select_vocabulary(corpus, chosen), Start()
        else:
            covered = covered_types(init, corpus)
            novelty = float(corpus.counts[~covered].sum() / corpus.tokens)
            chosen, names = choose_settings(settings, corpus, novelty=novelty)
            vocabulary, start = start_from(init, covered, corpus, chosen, freeze=freeze)
        return trained_state(corpus, vocabulary, chosen, names, options, observer, start)


def updated_state(
    state: State, source: Any, changes: Mapping[str, Any], options: RunOptions, observer: Observer
) -> State:
    carried = {
        name: value for name, value in state.settings.as_options().items() if name not in PER_RUN
    }
    afresh = {name: None for name in CHOSEN_AFRESH if name in state.chosen}
    settings = Settings.from_options(carried | afresh | dict(changes), besides=vars(options))
    for name in changes.keys() - ADJUSTABLE:
        if changes[name] != carried[name]:
            raise WordvaneError(f"an update cannot change {name}; it takes {', '.join(ADJUSTABLE)}")
    terms = state.tokenizer.user_words | term_list(changes.get("user_words"))
    tokenizer = dataclasses.replace(state.tokenizer, user_words=terms)
    with _corpus_of(source, settings, options, tokenizer) as corpus:
        novelty = corpus.tokens / (corpus.tokens + int(state.vocabulary.counts.sum()))
        chosen, names = choose_settings(settings, corpus, novelty=novelty)
        cap = changes.get("max_vocabulary", state.settings.max_vocabulary)
        chosen = dataclasses.replace(chosen, max_vocabulary=cap)
        words = state.vocabulary.extended(corpus, min_count=chosen.min_count, max_vocabulary=cap)
        start = Start(state.parameters, len(state.history))
        corpus = dataclasses.replace(corpus, tokenizer=tokenizer)
        new = trained_state(corpus, words, chosen, names, options, observer, start, state.history)
    return dataclasses.replace(
        new, chosen=tuple(name for name in state.chosen if name not in changes)
    )


@contextlib.contextmanager
def _corpus_of(
    source: Any, settings: Settings, options: RunOptions, tokenizer: Tokenizer | None = None
) -> Iterator[Corpus]:
    check_before_reading(options, settings.patience)
    check_device(settings, options.device)
    with shard_over_workers(source, settings, options) as spread:
        corpus = read_corpus(spread, settings, tokenizer=tokenizer)
        corpus.require_tokens()
        yield corpus


def trained_state(
    corpus: Corpus,
    vocabulary: Vocabulary,
    settings: ChosenSettings,
    chosen: list[str],
    options: RunOptions,
    observer: Observer,
    start: Start,
    earlier: tuple[Epoch, ...] = (),
) -> State:
    """Trains on a corpus with a vocabulary and settings that are already decided."""
    training_data = TrainingData.of(corpus, vocabulary, settings.subsample)
    kept_share = training_data.kept.sum() / max(training_data.counts.sum(), 1)
    report = corpus_report(corpus, vocabulary, kept_share, training_data.rows)
    log.info(str(report))
    if chosen:
        described = (f"{name} {_shown(getattr(settings, name))}" for name in chosen)
        log.info(f"Chosen for this corpus: {', '.join(described)}")
    held_out = None
    if options.validation is not None:
        held_out = read_corpus(options.validation, settings, tokenizer=corpus.tokenizer)

    def state_of(parameters: Parameters, history: list[Epoch]) -> State:
        numbered = (epoch._replace(epoch=len(earlier) + epoch.epoch) for epoch in history)
        whole = (*earlier, *numbered)
        return State(
            settings, tuple(chosen), corpus.tokenizer, vocabulary, parameters, whole, report
        )

    after_epoch = (lambda *learned: observer(state_of(*learned))) if observer else None
    return state_of(
        *fit(training_data, held_out, vocabulary, settings, options, start, after_epoch)
    )


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
