"""From the user's text and options to a trained neural language model."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wordvane.errors import WordvaneError
from wordvane.lm.markers import END, START, UNKNOWN
from wordvane.lm.neural.model import NeuralModel
from wordvane.lm.neural.network import NgramNetwork, architecture_for, is_predicted
from wordvane.lm.neural.optimizers import AdaptiveOptimizer
from wordvane.lm.neural.stepper import NgramStepper
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.machine import require_memory
from wordvane.parallel import MAX_WORKERS, score_blocks, spans
from wordvane.settings.language_model import (
    NEURAL_ONLY,
    ChosenNeuralSettings,
    LanguageModelSettings,
)
from wordvane.settings.run import LocalRunOptions
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus
from wordvane.training.checkpoint import fingerprint
from wordvane.training.gpu.device import on_gpu, require_gpu, require_gpu_memory
from wordvane.training.loop import Stepper
from wordvane.training.run import Defaults, check_before_reading, log_chosen, run
from wordvane.training.schedule import Epoch, Schedule

MOST_WORDS = 100_000  # scoring a token takes time in proportion to the vocabulary
FEWEST_STEPS = 400

# What suits a corpus of so many tokens. Sizes in between get values in between.
DIM = {1e3: 32, 1e4: 48, 1e5: 80, 1e6: 128, 1e7: 128, 1e8: 192}
EPOCHS = {1e4: 10, 1e5: 7, 1e6: 4, 1e7: 1}
BATCH_SIZE = {1e3: 32, 1e4: 64, 1e5: 256, 1e6: 512, 1e7: 512, 1e8: 1024}
DROPOUT = {1e4: 0.8, 1e6: 0.2, 1e7: 0.0}
# By tokens for each word: text that repeats itself needs less dropout, however short it is.
MOST_DROPOUT = {2.0: 0.8, 5.0: 0.7, 15.0: 0.45, 100.0: 0.2, 1000.0: 0.03}

FINAL_RATE = 1 / 250  # of the first
LOSS_LIMIT = 2  # times that of knowing nothing
FEWEST_SHARED_STEPS = 100  # in an epoch; with fewer, one thread is as quick, and repeatable
VALIDATION_PRODUCTS = 2e11  # after each epoch: a second or two
VALIDATED_AT_ONCE = 2048

log = logging.getLogger(__name__)


def train_neural(
    source: Any, settings: LanguageModelSettings, options: LocalRunOptions
) -> NeuralModel:
    check_before_reading(options, settings.patience)
    if options.device != "cpu":
        is_sparse = settings.loss in ("negative", "hierarchical")
        unsupported = {"deterministic": settings.deterministic, f"loss {settings.loss}": is_sparse}
        require_gpu(unsupported, for_kernels=False)
    corpus = read_corpus(source, settings, for_language_model=True)
    callback = options.callback
    task = NeuralTask(corpus, settings, options)
    return run(task, options, callback and (lambda model: callback(model, model.history[-1])))


class NeuralTask:
    """A neural language model's side of a run; `training.run.Task` describes the methods."""

    def __init__(
        self, corpus: Corpus, settings: LanguageModelSettings, options: LocalRunOptions
    ) -> None:
        self.corpus, self._settings, self._device = corpus, settings, options.device
        self._vocabulary = _vocabulary(corpus, settings)
        self._stream = self._vocabulary.stream(corpus)
        counts = np.zeros(len(self._vocabulary), np.int64)
        np.add.at(counts, self._stream, 1)  # bincount would copy the stream at twice its width
        counts[START] = 0
        chosen = choose_settings(settings, counts, options.validation is not None)
        self._threads, self._blas_threads = _threads(corpus, settings, chosen, options.device)
        _check_memory(chosen, len(counts), self._threads, options.device)
        self._network = network = NgramNetwork.untrained(chosen, counts)
        state = {} if chosen.is_textbook else AdaptiveOptimizer.initial_state(network.matrices)
        self.matrices = network.matrices | state
        rate = chosen.learning_rate
        self.schedule = Schedule(chosen.epochs, rate, rate * FINAL_RATE, chosen.patience)
        self.loss_limit = LOSS_LIMIT * network.output.untrained_loss

    def read_validation(self, source: Any) -> Corpus:
        tokenizer, words = self.corpus.tokenizer, self._vocabulary.words
        return read_corpus(
            source, self._settings, tokenizer=tokenizer, known=words, for_language_model=True
        )

    def validator(self, held_out: Corpus) -> Callable[[], float]:
        """Of a long text, it scores an even sample."""
        network, stream = self._network, self._vocabulary.stream(held_out)
        if not (stream > END).any():
            raise WordvaneError("the validation text has no word of the corpus; check the file")
        # The probability of a word that was never seen says nothing of how well a model predicts.
        is_learned = (stream != UNKNOWN) | (network.counts[UNKNOWN] > 0)
        indices = np.flatnonzero(is_predicted(stream) & is_learned)
        indices = indices[:: math.ceil(len(indices) * network.outputs.size / VALIDATION_PRODUCTS)]
        blocks = [indices[part] for part in spans(len(indices), VALIDATED_AT_ONCE)]
        score, threads = partial(network.target_log_probabilities, stream), self._settings.threads
        return lambda: -float(np.concatenate(score_blocks(score, blocks, threads)).mean())

    def identity(self, held_out: Corpus | None) -> dict[str, Any]:
        checksum = fingerprint(self._stream, self._vocabulary.words.data)
        return {
            "the corpus": f"{self.corpus.tokens:,} tokens ({checksum})",
            **dataclasses.asdict(self._network.settings),
            "the validation text": held_out and fingerprint(self._vocabulary.stream(held_out)),
        }

    @contextlib.contextmanager
    def open_stepper(self) -> Iterator[Stepper]:
        create = partial(NgramStepper, self._network, self._stream, self._threads)
        if self._device != "cpu":
            with on_gpu(self.matrices, create) as stepper:
                yield stepper
        else:
            with threadpool_limits(self._blas_threads, "blas"):
                yield create(self.matrices)

    def model(self, history: list[Epoch], *, copy: bool) -> NeuralModel:
        network = self._network
        if copy:
            copies = {name: array.copy() for name, array in network.arrays().items()}
            network = NgramNetwork.of(network.settings, copies)
        return NeuralModel(self._vocabulary, network, history)


def choose_settings(
    settings: LanguageModelSettings, counts: np.ndarray, has_validation: bool
) -> ChosenNeuralSettings:
    """`counts` says how often each word is predicted."""
    defaults = Defaults({name: getattr(settings, name) for name in NEURAL_ONLY})
    choose = defaults.choose
    tokens, order = int(counts.sum()), settings.chosen_order
    is_textbook = choose("history", "positional") == "sum"
    # A textbook batch adds up its changes, and the commonest word's must not overshoot.
    most_per_batch = 2 * tokens / (order * int(counts.max()))
    stable = float(f"{most_per_batch / (settings.batch_size or 1):.2g}")
    rate = choose("learning_rate", min(0.05, stable) if is_textbook else 0.002)
    batch_size = 32 * round(_interpolate(BATCH_SIZE, tokens) / 32)
    if is_textbook:
        batch_size = min(batch_size, math.ceil(most_per_batch / rate))
    batch_size = choose("batch_size", batch_size)
    is_sampled = settings.negatives or (not is_textbook and len(counts) > 2 * batch_size + 256)
    loss = choose("loss", "sampled" if is_sampled else "softmax")
    choose("negatives", {"sampled": 256, "negative": 47}.get(loss, 0))
    dim = choose("dim", 16 * round(_interpolate(DIM, tokens) / 16))
    choose("hidden", 0 if is_textbook else dim)
    dropout = min(_interpolate(DROPOUT, tokens), _interpolate(MOST_DROPOUT, tokens / len(counts)))
    choose("dropout", 0.0 if is_textbook else round(dropout, 2))
    fewest = math.ceil(FEWEST_STEPS / math.ceil(tokens / batch_size))
    epochs = choose("epochs", max(round(_interpolate(EPOCHS, tokens)), fewest))
    choose("patience", max(2, epochs // 2) if has_validation else None)
    choose("seed", 1)
    chosen = ChosenNeuralSettings(order=order, **defaults.values)
    log_chosen(chosen, [name for name in defaults.chosen if defaults.values[name]])
    return chosen


def _interpolate(table: dict[float, Any], size: float) -> float:
    return float(np.interp(np.log(size), np.log([*table]), [*table.values()]))


def _threads(
    corpus: Corpus, settings: LanguageModelSettings, chosen: ChosenNeuralSettings, device: str
) -> tuple[int, int]:
    """Ours and BLAS's. BLAS serves one caller at a time once it has threads of its own."""
    if device != "cpu" or len(corpus.ids) < FEWEST_SHARED_STEPS * chosen.batch_size:
        return 1, 1
    # A textbook batch is already as large as is stable, and several at once would add up.
    if settings.deterministic or chosen.is_textbook:
        return 1, settings.threads
    return min(settings.threads, MAX_WORKERS), 1


def _vocabulary(corpus: Corpus, settings: LanguageModelSettings) -> MarkedVocabulary:
    is_chosen = settings.max_vocabulary or settings.min_count or settings.vocabulary is not None
    if is_chosen or len(corpus.types) <= MOST_WORDS:
        return MarkedVocabulary.from_corpus(corpus, settings)
    log.info(
        f"Keeping the {MOST_WORDS:,} commonest of {len(corpus.types):,} words; the rest count as "
        "<unk>. max_vocabulary or min_count changes that."
    )
    limited = dataclasses.replace(settings, max_vocabulary=MOST_WORDS)
    return MarkedVocabulary.from_corpus(corpus, limited)


def _check_memory(settings: ChosenNeuralSettings, words: int, threads: int, device: str) -> None:
    architecture = architecture_for(settings)
    weights = sum(map(math.prod, architecture.shapes(words).values()))
    competing = words if settings.loss == "softmax" else settings.batch_size + settings.negatives
    per_example = competing + (settings.order + 16) * settings.dim + 8 * settings.hidden
    per_thread = settings.batch_size * per_example + 4 * competing * settings.dim
    # The weights again for outputs or moments, and for the best epoch's.
    numbers = 4 * weights + threads * per_thread
    job = f"a neural model of {words:,} words of {settings.dim:,} dimensions"
    advice = "lower dim, hidden, batch_size or max_vocabulary"
    if device != "cpu":
        require_gpu_memory(4 * numbers, job, advice)
        numbers -= per_thread
    require_memory(4 * numbers, job, advice)
