"""From the user's text and options to a trained neural language model."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wordvane.errors import WordvaneError
from wordvane.lm.markers import END, START, UNKNOWN
from wordvane.lm.neural.examples import is_predicted
from wordvane.lm.neural.model import NeuralModel
from wordvane.lm.neural.network import NgramNetwork, architecture_for
from wordvane.lm.neural.optimizers import AdaptiveSteps
from wordvane.lm.neural.stepper import NgramStepper
from wordvane.lm.vocabulary import MarkedVocabulary
from wordvane.machine import require_memory
from wordvane.parallel import MAX_WORKERS, score_blocks, spans
from wordvane.settings.language_model import (
    NEURAL_ONLY,
    ChosenNeuralSettings,
    LanguageModelSettings,
)
from wordvane.settings.run import RunOptions
from wordvane.text.corpus import Corpus
from wordvane.text.read import read_corpus
from wordvane.training.checkpoint import fingerprint
from wordvane.training.gpu.device import on_gpu, refuse_on_gpu, require_gpu, require_gpu_memory
from wordvane.training.loop import Loop, check_before_reading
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

log = logging.getLogger(__name__)
FINAL_RATE = 1 / 250  # of the first
LOSS_LIMIT = 2  # times that of knowing nothing
FEWEST_SHARED_STEPS = 100  # in an epoch; with fewer, one worker is as quick, and repeatable
VALIDATION_PRODUCTS = 2e11  # after each epoch: a second or two
VALIDATED_AT_ONCE = 2048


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


def train_neural(source: Any, settings: LanguageModelSettings, run: RunOptions) -> NeuralModel:
    check_before_reading(run, settings.patience)
    if run.device != "cpu":
        is_tiled = settings.loss in ("negative", "hierarchical")
        refuse_on_gpu({"deterministic": settings.deterministic, f"loss {settings.loss}": is_tiled})
        require_gpu(for_kernels=False)
    corpus = read_corpus(source, settings, for_language_model=True)
    vocabulary = _vocabulary(corpus, settings)
    stream = vocabulary.stream(corpus)
    counts = np.zeros(len(vocabulary), np.int64)
    np.add.at(counts, stream, 1)  # bincount would copy the stream at twice its width
    counts[START] = 0
    chosen = choose_settings(settings, counts, run.validation is not None)
    is_shared = run.device == "cpu" and len(corpus.ids) >= FEWEST_SHARED_STEPS * chosen.batch_size
    # A textbook batch is already as large as is steady, and several at once would add up.
    is_in_turn = settings.deterministic or chosen.is_textbook
    workers = min(settings.threads, MAX_WORKERS) if is_shared and not is_in_turn else 1
    _require_room(chosen, len(vocabulary), workers, run.device)

    network = NgramNetwork.untrained(chosen, counts)
    state = {} if chosen.is_textbook else AdaptiveSteps.fresh_state(network.matrices)
    matrices, held_out = network.matrices | state, None
    if run.validation is not None:
        text = read_corpus(
            run.validation, settings, tokenizer=corpus.tokenizer, for_language_model=True
        )
        held_out = vocabulary.stream(text)

    def identity() -> dict[str, Any]:
        mark = fingerprint(stream, vocabulary.words.data)
        return {
            "the corpus": f"{corpus.tokens:,} tokens ({mark})",
            **dataclasses.asdict(chosen),
            "the validation text": None if held_out is None else fingerprint(held_out),
        }

    def after_epoch(history: list[Epoch]) -> object:
        copies = {name: array.copy() for name, array in network.arrays().items()}
        model = NeuralModel(vocabulary, NgramNetwork.of(chosen, copies), history)
        return run.callback and run.callback(model, history[-1])

    loop = Loop(
        matrices=matrices,
        schedule=Schedule(chosen.epochs, chosen.learning_rate, chosen.learning_rate * FINAL_RATE),
        words=corpus.tokens,
        loss_limit=LOSS_LIMIT * network.output.untrained_loss,
        options=run,
        identity=identity,
        validate=None if held_out is None else _validator(network, held_out, settings.threads),
        patience=chosen.patience,
        after_epoch=after_epoch if run.callback else None,
    )
    create = functools.partial(NgramStepper, network, stream, workers)
    if run.device != "cpu":
        with on_gpu(matrices, create) as stepper:
            return NeuralModel(vocabulary, network, loop.run(stepper))
    # BLAS serves one caller at a time once it has threads of its own.
    with threadpool_limits(settings.threads if workers == 1 and is_shared else 1, "blas"):
        return NeuralModel(vocabulary, network, loop.run(create(matrices)))


def _vocabulary(corpus: Corpus, settings: LanguageModelSettings) -> MarkedVocabulary:
    if settings.max_vocabulary or settings.min_count or len(corpus.types) <= MOST_WORDS:
        return MarkedVocabulary.from_corpus(corpus, settings)
    log.info(
        f"Keeping the {MOST_WORDS:,} commonest of {len(corpus.types):,} words; the rest count as "
        "<unk>. max_vocabulary or min_count changes that."
    )
    limited = dataclasses.replace(settings, max_vocabulary=MOST_WORDS)
    return MarkedVocabulary.from_corpus(corpus, limited)


def _require_room(settings: ChosenNeuralSettings, words: int, workers: int, device: str) -> None:
    architecture = architecture_for(settings)
    weights = sum(map(math.prod, architecture.shapes(words).values()))
    competing = words if settings.loss == "softmax" else settings.batch_size + settings.negatives
    per_example = competing + (settings.order + 16) * settings.dim + 8 * settings.hidden
    per_worker = settings.batch_size * per_example + 4 * competing * settings.dim
    # The weights again for outputs or moments, and for the best epoch's.
    numbers = 4 * weights + workers * per_worker
    job = f"a neural model of {words:,} words of {settings.dim:,} dimensions"
    advice = "lower dim, hidden, batch_size or max_vocabulary"
    if device != "cpu":
        require_gpu_memory(4 * numbers, job, advice)
        numbers -= per_worker
    require_memory(4 * numbers, job, advice)


def _validator(network: NgramNetwork, stream: np.ndarray, threads: int) -> Callable[[], float]:
    """The mean loss on held-out text, or on an even sample of a long one."""
    # How a model prices what it has never seen says nothing of how well it predicts.
    places = np.flatnonzero(
        is_predicted(stream) & ((stream != UNKNOWN) | (network.counts[UNKNOWN] > 0))
    )
    if not (stream > END).any():
        raise WordvaneError("the validation text has no word of the corpus; check the file")
    places = places[:: math.ceil(len(places) * network.outputs.size / VALIDATION_PRODUCTS)]

    def validate() -> float:
        parts = [places[part] for part in spans(len(places), VALIDATED_AT_ONCE)]
        chances = score_blocks(lambda part: network.log_chances(stream, part), parts, threads)
        return -float(np.concatenate(chances).mean())

    return validate
