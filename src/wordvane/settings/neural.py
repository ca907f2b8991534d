"""The options of neural language models."""

from dataclasses import dataclass, fields
from typing import Literal

from wordvane.errors import WordvaneError
from wordvane.settings.base import Options, option
from wordvane.settings.training import MAX_DIM, MAX_EPOCHS, MAX_NEGATIVES

History = Literal["positional", "sum"]
LossName = Literal["sampled", "softmax", "negative", "hierarchical"]
MAX_BATCH = 8192


@dataclass(frozen=True, kw_only=True)
class NeuralSettings(Options):
    """How a neural model is trained. Whatever is left at None follows the corpus."""

    history: History | None = None
    """Neural: positional weights each word by its place; sum is the textbook's linear model."""
    loss: LossName | None = None
    """Neural: how the next word is learned; sampled is softmax over a draw of the vocabulary."""
    dim: int | None = option(None, least=2, most=MAX_DIM)
    """Neural: the length of a word's vector."""
    hidden: int | None = option(None, least=0, most=MAX_DIM)
    """Neural: units in the non-linear layer; 0 leaves it out."""
    dropout: float | None = option(None, least=0, most=0.9)
    """Neural: the share of values that each example hides, against overfitting."""
    negatives: int | None = option(None, least=1, most=MAX_NEGATIVES)
    """Neural: noise words for each batch (loss sampled) or each word (loss negative)."""
    epochs: int | None = option(None, least=1, most=MAX_EPOCHS)
    """Neural: passes over the corpus."""
    batch_size: int | None = option(None, least=1, most=MAX_BATCH)
    """Neural: words in one step."""
    learning_rate: float | None = option(None, positive=True)
    """Neural: the rate at the start. It falls linearly over the run."""
    patience: int | None = option(None, least=1)
    """Neural: stop once `validation` has not improved for this many epochs, and keep the best."""
    seed: int | None = option(None, least=0)
    """Neural: chooses the starting weights and every draw."""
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
    """The settings of a model, with nothing left to choose."""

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
