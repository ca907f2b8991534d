"""Training a word model: afresh, from pretrained vectors, or as an update of an earlier one.

`train_model` and `update_model` read the text and decide the settings and the vocabulary. Both end
in `fit`, which builds the network and runs it.
"""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wordvane.errors import NothingToLearnError, WordvaneError
from wordvane.network.network import Network, initial_parameters
from wordvane.network.parameters import Parameters
from wordvane.parallel import spans
from wordvane.settings.run import RunOptions
from wordvane.settings.text import ReadingSettings
from wordvane.settings.training import ADJUSTABLE, CHOSEN_AFRESH, PER_RUN, ChosenSettings, Settings
from wordvane.storage.container import require_intact
from wordvane.storage.keys import KeyTable
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus
from wordvane.text.tokenize.tokenizer import Tokenizer
from wordvane.text.tokenize.wordlists import term_list
from wordvane.text.vocabulary import Vocabulary, corpus_report, ids_in, select_vocabulary
from wordvane.training.backends import check_device, check_memory, open_stepper
from wordvane.training.checkpoint import describe_corpus, fingerprint
from wordvane.training.defaults import choose_settings
from wordvane.training.distributed.sharded_corpus import ShardedCorpus
from wordvane.training.distributed.stepper import open_cluster, shard_over_workers
from wordvane.training.epoch_plan import EpochPlan, TrainingData, sentence_lengths
from wordvane.training.loop import Stepper
from wordvane.training.run import check_before_reading, log_chosen, run
from wordvane.training.schedule import Epoch, Schedule
from wordvane.training.state import ModelState
from wordvane.vectors.subwords.ngrams import require_spellings
from wordvane.vectors.table import Vectors

Callback = Callable[[ModelState], object] | None

# Times the loss of an untrained network. A trained one can be confidently wrong on new text.
FRESH_LOSS_LIMIT, CONTINUED_LOSS_LIMIT = 1.25, 4.0
VALIDATED_AT_ONCE = 64  # chunks
ONE_TOKEN_SHARE = 0.9  # of the sentences

log = logging.getLogger(__name__)


class Pretrained(NamedTuple):
    """Input rows for some of the vocabulary's words."""

    word_ids: np.ndarray
    vectors: np.ndarray


@dataclass(frozen=True, eq=False)
class Start:
    """What a run begins with: by default, nothing. Training leaves all of it as it is."""

    parameters: Parameters | None = None
    """An earlier model's, for the first words of the vocabulary."""
    history: tuple[Epoch, ...] = ()
    frozen: np.ndarray | None = None
    pretrained: Pretrained | None = None

    @property
    def arrays(self) -> Sequence[np.ndarray]:
        return self.pretrained or [
            *(self.parameters.to_arrays() if self.parameters else {}).values()
        ]


def train_model(
    source: Any,
    settings: Settings,
    options: RunOptions,
    callback: Callback,
    init: Vectors | None,
    freeze: bool,
    check_words: Callable[[KeyTable], object] | None = None,
) -> ModelState:
    """`check_words` may refuse the vocabulary before any training."""
    if init is not None:
        if settings.dim not in (None, init.dim):
            raise WordvaneError(f"dim is {settings.dim}, and init has {init.dim}; leave dim out")
        settings = replace(settings, dim=init.dim, keep_case=settings.keep_case or _is_cased(init))
    elif freeze:
        raise WordvaneError("freeze holds the vectors of init still, and there is no init")
    with _read(source, settings, options) as corpus:
        if init is None:
            chosen, names = choose_settings(settings, corpus)
            vocabulary, start = select_vocabulary(corpus, chosen), Start()
        else:
            covered = _covered_types(init, corpus)
            novelty = float(corpus.counts[~covered].sum() / corpus.tokens)
            chosen, names = choose_settings(settings, corpus, novelty=novelty)
            vocabulary, start = _pretrained_start(init, covered, corpus, chosen, freeze=freeze)
        if check_words:
            check_words(vocabulary.words)
        return fit(corpus, vocabulary, chosen, options, start, names, callback)


def update_model(
    state: ModelState,
    source: Any,
    changes: Mapping[str, Any],
    options: RunOptions,
    callback: Callback,
    check_words: Callable[[KeyTable], object] | None = None,
) -> ModelState:
    carried = {
        name: value for name, value in state.settings.as_options().items() if name not in PER_RUN
    }
    afresh: dict[str, Any] = {name: None for name in CHOSEN_AFRESH if name in state.chosen}
    settings = Settings(**carried | afresh | dict(changes))
    for name in changes.keys() - ADJUSTABLE:
        if changes[name] != carried[name]:
            raise WordvaneError(f"an update cannot change {name}; it takes {', '.join(ADJUSTABLE)}")
    tokenizer = state.tokenizer.with_terms(term_list(changes.get("user_words"), settings.encoding))
    with _read(source, settings, options, tokenizer, state.vocabulary.words) as corpus:
        novelty = corpus.tokens / (corpus.tokens + int(state.vocabulary.counts.sum()))
        chosen, names = choose_settings(settings, corpus, novelty=novelty)
        cap = changes.get("max_vocabulary", state.settings.max_vocabulary)
        chosen = replace(chosen, max_vocabulary=cap)
        words = state.vocabulary.extended(corpus, min_count=chosen.min_count, max_vocabulary=cap)
        if check_words:
            check_words(words.words)
        corpus, start = replace(corpus, tokenizer=tokenizer), Start(state.parameters, state.history)
        new = fit(corpus, words, chosen, options, start, names, callback)
    return replace(new, chosen=tuple(name for name in state.chosen if name not in changes))


def fit(
    corpus: Corpus,
    vocabulary: Vocabulary,
    settings: ChosenSettings,
    options: RunOptions,
    start: Start,
    chosen: Sequence[str] = (),
    callback: Callback = None,
) -> ModelState:
    """Trains with a vocabulary and settings that are already decided."""
    data = TrainingData.of(corpus, vocabulary, settings.subsample)
    kept_share = data.kept.sum() / max(data.counts.sum(), 1)
    report = corpus_report(corpus, vocabulary, kept_share, data.word_ids)
    log.info(str(report))
    log_chosen(settings, chosen)
    if len(vocabulary) < 2:
        raise WordvaneError(
            f"the vocabulary has one word, {vocabulary.words[0]!r}, and training needs two; "
            "lower min_count, or check the tokenizer"
        )
    data.require_pairs("the corpus")
    if settings.subwords:
        require_spellings(vocabulary.words)
    check_memory(settings, len(vocabulary), options)
    parameters = initial_parameters(settings, vocabulary.counts, start.parameters)
    if start.pretrained:
        parameters.input[start.pretrained.word_ids, : settings.dim] = start.pretrained.vectors
    untrained = ModelState(
        settings, tuple(chosen), corpus.tokenizer, vocabulary, parameters, start.history, report
    )
    state = run(Word2VecTask(untrained, data, start, options), options, callback)
    if not any(epoch.loss for epoch in state.history[len(start.history) :]):
        raise NothingToLearnError(
            f"subsample is {settings.subsample:g}, which left no two words together; "
            "raise it, or give 0"
        )
    return state


class Word2VecTask:
    """A word model's side of a run; `run.Task` describes the methods."""

    def __init__(
        self, state: ModelState, data: TrainingData, start: Start, options: RunOptions
    ) -> None:
        """The padded parameters of `state` are trained in place."""
        self._state, self._data, self._start, self._options = state, data, start, options
        self._settings = settings = state.settings
        # Noise comes from this text alone, or the words it lacks would only ever be pushed away.
        parameters = replace(state.parameters, frozen=start.frozen)
        self._network = network = Network.of(settings, data.counts, parameters)
        self._plan = EpochPlan.of(
            data, settings, network.architecture.max_context, len(start.history)
        )
        self.corpus, self.matrices = data.corpus, parameters.unpadded(settings.dim).matrices
        rates = settings.learning_rate, settings.final_learning_rate
        self.schedule = Schedule(settings.epochs, *rates, settings.patience)
        untrained = sum(loss.untrained_loss(self._plan.frequencies) for loss in network.losses)
        self.loss_limit = untrained * (CONTINUED_LOSS_LIMIT if start.arrays else FRESH_LOSS_LIMIT)

    def read_validation(self, source: Any) -> Corpus:
        tokenizer, words = self._state.tokenizer, self._state.vocabulary.words
        return read_corpus(source, self._settings, tokenizer=tokenizer, known=words)

    def validator(self, held_out: Corpus) -> Callable[[], float]:
        """It trains at a rate of 0, with the same draws every time."""
        network, settings = self._network, replace(self._settings, deterministic=False)
        data = TrainingData.of(held_out, self._state.vocabulary, settings.subsample)
        data.require_pairs("the validation text")
        plan = EpochPlan.of(data, settings, network.architecture.max_context)

        def validate() -> float:
            with open_stepper(network, plan, settings, self._options.device) as stepper:
                steps = range(stepper.steps)
                parts = [steps[part] for part in spans(len(steps), VALIDATED_AT_ONCE)]
                tallies = np.vstack([stepper.run(0, part, np.zeros(len(part))) for part in parts])
            return float(tallies[:, 0].sum() / max(tallies[:, 1].sum(), 1))

        return validate

    def identity(self, held_out: Corpus | None) -> dict[str, Any]:
        corpus, settings, words = self.corpus, self._settings, len(self._state.vocabulary)
        # These act before training or after it.
        apart = {"subwords", *(field.name for field in dataclasses.fields(ReadingSettings))}
        return {
            "workers": self._options.workers,
            # A round's text depends on them, so others would repeat some and skip some.
            "each worker's threads": (
                corpus.pool.threads if isinstance(corpus, ShardedCorpus) else None
            ),
            "device": self._options.device,
            "the corpus": describe_corpus(corpus),
            **{name: value for name, value in settings.as_json().items() if name not in apart},
            "threads": settings.threads if settings.deterministic else None,
            "the validation text": held_out and describe_corpus(held_out),
            "the vocabulary": f"{words:,} words ({fingerprint(self._data.word_ids)})",
            "the starting vectors": fingerprint(*self._start.arrays),
            "freeze": self._start.frozen is not None,
        }

    def open_stepper(self) -> contextlib.AbstractContextManager[Stepper]:
        if isinstance(self.corpus, ShardedCorpus):
            return open_cluster(self._network, self._data, self._settings, len(self._start.history))
        return open_stepper(self._network, self._plan, self._settings, self._options.device)

    def model(self, history: list[Epoch], *, copy: bool) -> ModelState:
        state, earlier = self._state, self._start.history
        parameters = state.parameters.unpadded(self._settings.dim)
        numbered = (epoch._replace(epoch=len(earlier) + epoch.epoch) for epoch in history)
        parameters = parameters.map(np.copy) if copy else parameters
        return replace(state, parameters=parameters, history=(*earlier, *numbered))


@contextlib.contextmanager
def _read(
    source: Any,
    settings: Settings,
    options: RunOptions,
    tokenizer: Tokenizer | None = None,
    known: KeyTable | None = None,
) -> Iterator[Corpus]:
    check_before_reading(options, settings.patience)
    check_device(settings, options.device)
    with shard_over_workers(source, settings, options) as sharded:
        corpus = read_corpus(sharded, settings, tokenizer=tokenizer, known=known)
        corpus.require_tokens()
        if not settings.group_columns:
            _refuse_ungrouped_log(corpus)
        yield corpus


def _refuse_ungrouped_log(corpus: Corpus) -> None:
    """With one item a row, the few rows that hold a space would be all that is learned."""
    alone = sentence_lengths(corpus)[1] if corpus.tokens < 1.5 * corpus.sentences else 0
    if alone >= ONE_TOKEN_SHARE * corpus.sentences:
        raise NothingToLearnError(
            f"{alone:,} of the corpus's {corpus.sentences:,} sentences have one token, and so no "
            "context; if this is a log with one item a row, name its columns with --column, "
            "--group-by and --order-by (column=, group_by= and order_by= in Python); otherwise put "
            f"a whole sentence on each line, or check the tokenizer ({corpus.tokenizer.name})"
        )


def _is_cased(init: Vectors) -> bool:
    """Whether so many keys have capitals that text in lower case would miss their rows."""
    keys = init.words.take(np.arange(0, len(init), len(init) // 10_000 + 1))
    with_case = [key for key in keys if isinstance(key, str) and key.lower() != key.upper()]
    return sum(key != key.lower() for key in with_case) > 0.05 * len(with_case)


def _covered_types(init: Vectors, corpus: Corpus) -> np.ndarray:
    """For each of the corpus's types, whether it has a pretrained vector."""
    require_intact(init.words.data)
    covered: np.ndarray = ids_in(init.words, corpus.types) >= 0
    if not covered.any():
        raise WordvaneError(
            f"init has none of the corpus's words: its keys are like {init.words[:3]}, and the "
            f"corpus's like {corpus.types[:3]}; check the tokenizer and the letter case"
        )
    return covered


def _pretrained_start(
    init: Vectors, covered: np.ndarray, corpus: Corpus, settings: ChosenSettings, *, freeze: bool
) -> tuple[Vocabulary, Start]:
    """A vocabulary of the corpus's words and those of `init`, and a start from their vectors."""
    cap = settings.max_vocabulary
    seen = select_vocabulary(corpus, settings, None if cap else covered)
    ids = ids_in(seen.words, init.words)
    unseen = np.flatnonzero(ids < 0)[: cap and cap - len(seen)]
    ids[unseen] = len(seen) + np.arange(len(unseen))
    words = seen.words.joined(init.words.take(unseen))
    counts = np.pad(seen.counts, (0, len(unseen)))
    vocabulary = Vocabulary(words, counts, seen.min_count, seen.rare)
    pretrained = Pretrained(ids[ids >= 0], init.matrix if ids.min() >= 0 else init.matrix[ids >= 0])
    in_init = np.zeros(len(words), bool)
    in_init[pretrained.word_ids] = True
    log.info(f"init gives {in_init[: len(seen)].sum():,} of the corpus's {len(seen):,} words.")
    return vocabulary, Start(frozen=in_init if freeze else None, pretrained=pretrained)
