"""The options for training language models and for using them."""

import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal

from wordvane.errors import WordvaneError
from wordvane.settings.base import Options, Validated, option, settings_class
from wordvane.settings.memory import MemoryOptions
from wordvane.settings.run import LocalRunOptions
from wordvane.settings.text import (
    DECODING,
    PHRASE_OPTIONS,
    TextSettings,
    TokenizerChoice,
    Undecodable,
    Words,
)
from wordvane.settings.training import MAX_DIM, MAX_EPOCHS, MAX_NEGATIVES

History = Literal["positional", "sum"]
LossName = Literal["sampled", "softmax", "negative", "hierarchical"]
MAX_BATCH = 8192
MAX_ORDER = 32
LEAST_BITS, MOST_BITS = 2, 16


@settings_class
class NeuralSettings(Options):
    """How a neural model is trained. Options left at None are chosen from the corpus."""

    history: History | None = None
    """Neural: positional weights each word by its position; sum is the textbook's linear model."""
    loss: LossName | None = None
    """Neural: the training loss; sampled is softmax over a sample of the vocabulary."""
    dim: int | None = option(None, least=2, most=MAX_DIM)
    """Neural: the number of dimensions of a word's vector."""
    hidden: int | None = option(None, least=0, most=MAX_DIM)
    """Neural: units in the non-linear layer; 0 leaves it out."""
    dropout: float | None = option(None, least=0, most=0.9)
    """Neural: the dropout rate, against overfitting."""
    negatives: int | None = option(None, least=1, most=MAX_NEGATIVES)
    """Neural: negative samples for each batch (loss sampled) or each word (loss negative)."""
    epochs: int | None = option(None, least=1, most=MAX_EPOCHS)
    """Neural: passes over the corpus."""
    batch_size: int | None = option(None, least=1, most=MAX_BATCH)
    """Neural: words in one step."""
    learning_rate: float | None = option(None, positive=True)
    """Neural: the initial learning rate. It decays linearly over the run."""
    patience: int | None = option(None, least=1)
    """Neural: stop once `validation` has not improved for this many epochs, and keep the best."""
    seed: int | None = option(None, least=0)
    """Neural: the random seed, for the initial weights and all sampling."""
    deterministic: bool = False
    """Give identical bytes for the same seed, input and threads. Count models always do."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("hidden", "dropout") if self.history == "sum" else ():
            if getattr(self, name):
                raise WordvaneError(f"history sum is the plain linear model, which has no {name}")
        if self.negatives and self.loss in ("softmax", "hierarchical"):
            raise WordvaneError(f"loss {self.loss} draws no noise words; leave negatives out")


@dataclass(frozen=True, kw_only=True)
class ChosenNeuralSettings:
    """A neural model's settings: `order` and the neural options, with the values used."""

    order: int
    history: History
    loss: LossName
    dim: int
    hidden: int
    dropout: float
    negatives: int
    epochs: int
    batch_size: int
    learning_rate: float
    patience: int | None
    seed: int

    @property
    def is_textbook(self) -> bool:
        return self.history == "sum"


NEURAL_ONLY = tuple(field.name for field in fields(NeuralSettings) if field.default is None)


@settings_class
class LanguageModelSettings(NeuralSettings, TextSettings):
    """How a language model is estimated."""

    method: Literal["kneser-ney", "mle", "neural"] = "kneser-ney"
    """How probabilities are estimated; mle gives exactly 0 to what it has not seen."""
    order: int | None = option(None, least=1, most=MAX_ORDER)
    """The n of the n-grams: a word is predicted from the n - 1 before it. By default 5; 10 for a
    neural model and 3 for its textbook form."""
    min_count: int | None = option(None, least=1)
    """Words seen less often count as the unknown word. By default none does."""
    vocabulary: Words = option(None, also=tuple)
    """The model's words, whether or not the text has them: a file with one a line, or a lexicon.
    All others count as the unknown word."""
    prune: Sequence[int] = ()
    """Drop n-grams seen at most this often: a number for each order, as in 0 0 1. The last
    number serves all higher orders."""

    def __post_init__(self) -> None:
        super().__post_init__()
        limits = tuple(self.prune) if isinstance(self.prune, Iterable) else (None,)
        if not all(isinstance(limit, numbers.Integral) for limit in limits):
            raise WordvaneError(
                f"prune is {self.prune!r}; give a count for each order, as in 0 0 1"
            )
        object.__setattr__(self, "prune", tuple(map(int, limits)))
        if self.prune and self.prune[0] != 0:
            raise WordvaneError("prune must start with 0, as in 0 0 1; min_count drops rare words")
        if list(self.prune) != sorted(self.prune):
            raise WordvaneError(f"prune is {self.prune}; the counts cannot fall as the order rises")
        if len(self.prune) > (order := self.chosen_order):
            raise WordvaneError(f"prune has {len(self.prune)} counts and order is {order}")
        if self.method == "neural" and self.prune:
            raise WordvaneError("prune drops counted n-grams, and a neural model has none")
        if self.vocabulary is not None:
            choices = "min_count", "max_vocabulary", "keep_words"
            self.refuse_given(choices, "chooses among the text's words, and vocabulary lists them")
        self.refuse_unless_neural({name: getattr(self, name) for name in NEURAL_ONLY})
        if self.history == "sum" and order == 1:
            raise WordvaneError("history sum learns nothing from no words; give order 2 or more")

    @property
    def chosen_order(self) -> int:
        neural_order = 3 if self.history == "sum" else 10
        return self.order or (neural_order if self.method == "neural" else 5)

    def refuse_unless_neural(self, options: Mapping[str, object]) -> None:
        """A count model would ignore any of these that is not None."""
        given = [name for name, value in options.items() if value is not None]
        if given and self.method != "neural":
            raise WordvaneError(f"{given[0]} is for method neural, and method is {self.method}")

    def prune_limit(self, order: int) -> int:
        """N-grams of this order are dropped if they are seen at most this often."""
        return self.prune[min(order, len(self.prune)) - 1] if self.prune else 0


@settings_class
class StorageOptions(MemoryOptions):
    """The same, and how exactly the model is stored."""

    bits: int | None = option(None, least=LEAST_BITS, most=MOST_BITS)
    """Count models: round each probability and back-off to this many bits; 8 halves the file."""


@settings_class
class TrainLanguageModelOptions(LocalRunOptions, StorageOptions, LanguageModelSettings):
    """The keyword arguments of `train_lm`."""

    _ADVICE: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("workers", "ray_address"), "workers train word vectors only; for speed, give threads"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.phrases:
            self.refuse_given(PHRASE_OPTIONS, "is for finding phrases; give phrases too")
        for name, value in self.part(StorageOptions).as_options().items():
            if value is not None and self.method == "neural":
                raise WordvaneError(f"{name} is for count models, and method is neural")


@settings_class
class HeldOutSettings(Options):
    """How held-out text is read."""

    tokenizer: TokenizerChoice = option("auto", also=(Callable, os.PathLike))
    """Replaces the model's own tokenizer; whitespace only splits at spaces, as KenLM does."""
    encoding: str = "utf-8"
    """The encoding of the files."""
    undecodable: Undecodable = "strict"
    """What becomes of bytes that are not in that encoding; strict makes them an error."""
    column: str | None = None
    """The column of a table, or the field of JSON Lines, that holds the text."""

    def for_text(self) -> TextSettings:
        return TextSettings(**self.part(HeldOutSettings).as_options())


@settings_class
class MixOptions(HeldOutSettings):
    """The keyword arguments of `mix`."""

    weights: Iterable[float] | None = None
    """A weight for each model. By default they are equal."""
    validation: Any = None
    """Held-out text to fit the weights on."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None and self.validation is not None:
            raise WordvaneError("both weights and validation are given; give one")
        if self.validation is None:
            reading = *DECODING, "column"
            self.refuse_given(reading, "is for reading held-out text; give validation too")


@settings_class
class GenerationSettings(Validated):
    """How a sentence is sampled."""

    seed: int | None = option(None, least=0)
    """The same seed gives the same sentence. By default each one differs."""
    max_tokens: int = option(100, least=1, most=1_000_000)
    """Stop after this many tokens if the sentence has not ended."""
    temperature: float = option(1.0, least=0)
    """Below 1 favours likely words and above 1 rare ones; 0 always takes the likeliest."""
    top_k: int | None = option(None, least=1)
    """Sample from only this many of the likeliest words."""
