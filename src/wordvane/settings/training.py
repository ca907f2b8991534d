"""The options for learning word vectors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from wordvane.errors import WordvaneError
from wordvane.settings.base import option
from wordvane.settings.text import TextSettings

MAX_DIM = 8192
MAX_WINDOW = 100_000
MAX_NEGATIVES = 1000
MAX_EPOCHS = 100_000


@dataclass(frozen=True, kw_only=True)
class Settings(TextSettings):
    """How word vectors are learned. Whatever is left at None follows the corpus."""

    architecture: Literal["skipgram", "cbow", "positional"] | None = None
    """What predicts what. `positional` is CBOW with learned weights for each position."""
    loss: Literal["negative", "hierarchical", "softmax", "hierarchical+negative"] = "negative"
    """How the target is scored."""
    dim: int | None = option(None, least=1, most=MAX_DIM)
    """The length of a vector: 100, or that of the vectors given as `init`."""
    window: int | Literal["sentence"] | None = option(None, least=1, most=MAX_WINDOW)
    """The reach on each side of a word; `sentence` takes the whole sentence, as for baskets."""
    fixed_window: bool = False
    """Use the full reach at every word. Otherwise each word draws its reach from 1 to window."""
    num_skips: int | None = option(None, least=1, most=2 * MAX_WINDOW)
    """Skip-gram only: use at most this many of each word's context words."""
    combine: Literal["mean", "sum"] = "mean"
    """CBOW only: how the context's vectors become one."""
    negatives: int | None = option(None, least=1, most=MAX_NEGATIVES)
    """Noise words for each target, under negative sampling."""
    noise_exponent: float = option(0.75, least=-10, most=10)
    """Noise words are drawn in proportion to their count raised to this power."""
    subsample: float | None = option(None, least=0, most=1)
    """Words with a larger share of the corpus than this are thinned out; 0 keeps every word."""
    epochs: int | None = option(None, least=1, most=MAX_EPOCHS)
    """Passes over the corpus."""
    learning_rate: float | None = option(None, positive=True)
    """The rate at the start. It falls linearly over the run."""
    final_learning_rate: float | None = option(None, least=0)
    """The rate at the end."""
    patience: int | None = option(None, least=1)
    """Stop once the loss on `validation` has not improved for this many epochs; keep the best."""
    add_output_vectors: bool | None = None
    """Add each word's output row to its vector, at half the length of its input row."""
    center: bool | None = None
    """Subtract the mean vector from every word's vector."""
    seed: int = option(1, least=0)
    """Chooses the starting vectors and every draw."""
    deterministic: bool = False
    """Give identical bytes for the same seed, input and threads. One thread always does."""

    def __post_init__(self) -> None:
        super().__post_init__()
        conflicts = {
            f"num_skips is for skip-gram, and architecture is {self.architecture}": (
                self.num_skips and self.architecture not in ("skipgram", None)
            ),
            "combine is for CBOW; skip-gram has one input word": (
                self.combine == "sum" and (self.architecture == "skipgram" or self.num_skips)
            ),
            "position weights need a window that is a number; use architecture skipgram or cbow": (
                self.window == "sentence" and self.architecture == "positional"
            ),
            "add_output_vectors needs a row for each word, and hierarchical softmax has none": (
                self.add_output_vectors and self.loss == "hierarchical"
            ),
        }
        for message, conflict in conflicts.items():
            if conflict:
                raise WordvaneError(message)

    @property
    def losses(self) -> list[str]:
        return self.loss.split("+")


@dataclass(frozen=True, kw_only=True)
class ChosenSettings(Settings):
    """Settings in which nothing is left to choose."""

    if TYPE_CHECKING:  # declared for real, the fields would lose their ranges
        architecture: Literal["skipgram", "cbow", "positional"] = "cbow"
        dim: int = 1
        window: int | Literal["sentence"] = 1
        negatives: int = 1
        subsample: float = 0
        epochs: int = 1
        learning_rate: float = 1
        final_learning_rate: float = 0
        add_output_vectors: bool = False
        center: bool = False
