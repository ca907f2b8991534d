"""From the user's text and options to a trained state, afresh or from an earlier one."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wordvane.errors import WordvaneError
from wordvane.settings.run import RunOptions
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus
from wordvane.text.report import corpus_report
from wordvane.text.tokenizer import Tokenizer
from wordvane.text.vocabulary import Vocabulary, select_vocabulary
from wordvane.training.backends import check_device
from wordvane.training.cluster.opening import spread_over_workers
from wordvane.training.course import Material
from wordvane.training.defaults import choose_settings
from wordvane.training.fit import Parameters, Start, fit
from wordvane.training.given import covered_types, start_from
from wordvane.training.loop import check_before_reading
from wordvane.training.schedule import Epoch
from wordvane.training.state import State
from wordvane.vectors.table import Vectors

Observer = Callable[[State], object] | None

# What an update may set. The first few belong to one run, so they are not carried over either.
PER_RUN = ("threads", "encoding", "column", "patience", "max_vocabulary")
CHOSEN_AFRESH = ("epochs", "learning_rate", "final_learning_rate")
ADJUSTABLE = (*PER_RUN, *CHOSEN_AFRESH, "min_count", "seed", "deterministic")

log = logging.getLogger(__name__)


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
    with _corpus_of(source, settings, options, state.tokenizer) as corpus:
        novelty = corpus.tokens / (corpus.tokens + int(state.vocabulary.counts.sum()))
        chosen, names = choose_settings(settings, corpus, novelty=novelty)
        cap = changes.get("max_vocabulary", state.settings.max_vocabulary)
        chosen = dataclasses.replace(chosen, max_vocabulary=cap)
        words = state.vocabulary.extended(corpus, min_count=chosen.min_count, max_vocabulary=cap)
        start = Start(state.parameters, len(state.history))
        corpus = dataclasses.replace(corpus, tokenizer=state.tokenizer)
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
    with spread_over_workers(source, settings, options) as spread:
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
    material = Material.of(corpus, vocabulary, settings.subsample)
    kept_share = material.kept.sum() / max(material.counts.sum(), 1)
    report = corpus_report(corpus, vocabulary, kept_share, material.rows)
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
    return state_of(*fit(material, held_out, vocabulary, settings, options, start, after_epoch))


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
