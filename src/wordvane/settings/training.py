"""The options for learning word vectors."""

from typing import TYPE_CHECKING, Literal

from wordvane.errors import WordvaneError
from wordvane.settings.base import option, settings_class
from wordvane.settings.run import FileOrObject, RunOptions
from wordvane.settings.text import TextSettings

MAX_DIM = 8192
MAX_WINDOW = 100_000
MAX_NEGATIVES = 1000
MAX_EPOCHS = 100_000
# What an update may set. The first few belong to one run, so they are not carried over either.
TABLE_OPTIONS = ("column", "group_by", "order_by", "date_order")
PER_RUN = ("threads", "encoding", "undecodable", *TABLE_OPTIONS, "patience", "max_vocabulary")
CHOSEN_AFRESH = ("epochs", "learning_rate", "final_learning_rate")
ADJUSTABLE = (
    *PER_RUN,
    *CHOSEN_AFRESH,
    "min_count",
    "seed",
    "deterministic",
    "user_words",
    "subwords",
)


@settings_class
class Settings(TextSettings):
    """How word vectors are learned. Options left at None are chosen from the corpus."""

    architecture: Literal["skipgram", "cbow", "positional"] | None = None
    """Skip-gram, CBOW, or `positional`: CBOW with learned weights for each position."""
    loss: Literal["negative", "hierarchical", "softmax", "hierarchical+negative"] = "negative"
    """Negative sampling, hierarchical softmax, full softmax, or the first two together."""
    dim: int | None = option(None, least=1, most=MAX_DIM)
    """The number of dimensions: by default 100, or that of the vectors given as `init`."""
    window: int | Literal["sentence"] | None = option(None, least=1, most=MAX_WINDOW)
    """Context words on each side; `sentence` takes the whole sentence, as for shopping baskets."""
    fixed_window: bool = False
    """Use the whole window at every word, instead of a random size from 1 to `window`."""
    num_skips: int | None = option(None, least=1, most=2 * MAX_WINDOW)
    """Skip-gram only: use at most this many of each word's context words."""
    combine: Literal["mean", "sum"] = "mean"
    """CBOW only: how the context's vectors are combined."""
    negatives: int | None = option(None, least=1, most=MAX_NEGATIVES)
    """Negative samples (noise words) for each target word."""
    noise_exponent: float | None = option(None, least=-10, most=10)
    """Negative samples are drawn in proportion to their count raised to this power."""
    subsample: float | None = option(None, least=0, most=1)
    """Words with a larger share of the corpus than this are subsampled; 0 keeps every word."""
    epochs: int | None = option(None, least=1, most=MAX_EPOCHS)
    """Passes over the corpus."""
    learning_rate: float | None = option(None, positive=True)
    """The initial learning rate. It decays linearly over the run."""
    final_learning_rate: float | None = option(None, least=0)
    """The learning rate at the end of the run."""
    patience: int | None = option(None, least=1)
    """Stop once the loss on `validation` has not improved for this many epochs; keep the best."""
    add_output_vectors: bool | None = None
    """Add each word's output vector to its input vector, scaled to half that one's norm."""
    center: bool | None = None
    """Subtract the mean vector from every word's vector."""
    subwords: bool = False
    """Fit vectors for character n-grams after training. They give typos and unseen words a vector,
    and improve those of rare words."""
    seed: int = option(1, least=0)
    """The random seed, for the initial vectors and all sampling."""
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
            "subwords come from the spelling of words, and group_by reads item ids": (
                self.subwords and self.group_columns
            ),
        }
        for message, conflict in conflicts.items():
            if conflict:
                raise WordvaneError(message)

    @property
    def losses(self) -> list[str]:
        return self.loss.split("+")


@settings_class
class UpdateOptions(RunOptions, Settings):
    """The keyword arguments of `Model.update`."""


@settings_class
class TrainOptions(RunOptions, Settings):
    """The keyword arguments of `train`."""

    init: FileOrObject = option(None, also=object)
    """Pretrained vectors to start from: a model or a vector file."""
    freeze: bool = option(False, also=int)
    """Keep the vectors of `init` as they are, and learn only the other words."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.freeze and self.subwords:
            raise WordvaneError(
                "subwords would move the frozen vectors; train without them, and then use "
                "with_subwords(blend=False), or convert with --subwords --no-blend"
            )


@settings_class
class ChosenSettings(Settings):
    """A word model's settings: an attribute for each training option, with the value used."""

    if TYPE_CHECKING:  # declared for real, the fields would lose their ranges
        architecture: Literal["skipgram", "cbow", "positional"] = "cbow"
        dim: int = 1
        window: int | Literal["sentence"] = 1
        negatives: int = 1
        noise_exponent: float = 0
        subsample: float = 0
        epochs: int = 1
        learning_rate: float = 1
        final_learning_rate: float = 0
        add_output_vectors: bool = False
        center: bool = False
