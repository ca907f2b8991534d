"""What the kernel of `tiles` is called with."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from wordvane.settings.training import ChosenSettings
from wordvane.training.gpu.plan import NOISE_WORDS, tokens_in_tile
from wordvane.training.gpu.tiles import learn_tiles

# More stages would fetch rows earlier than they are used, and so make them staler.
LAUNCH = {"num_warps": 4, "num_stages": 1, "enable_fp_fusion": True}


class Drawn(NamedTuple):
    """What the kernels of `draws` make of some pieces."""

    tokens: Any
    bounds: Any
    noise: Any


@dataclass(frozen=True, eq=False)
class Learner:
    """The lists hold tensors: the inputs' and then the outputs', or the two parts of `Paths`."""

    settings: ChosenSettings
    window: int
    centers: int
    matrices: list[Any]
    ceilings: list[Any]
    paths: list[Any] | None

    def learn(self, drawn: Drawn, rate: float) -> Any:
        """Returns each piece's summed loss and number of predictions, on the device."""
        count, _, length = drawn.tokens.shape
        tallies = self.matrices[0].new_empty((count, 2))
        learn_tiles[count,](
            *self.matrices,
            *self.ceilings,
            drawn.tokens,
            drawn.bounds,
            *(self.paths or (drawn.noise, None)),
            tallies,
            rate,
            self.settings.negatives / NOISE_WORDS,
            length,
            self.window,
            self.centers,
            0 if self.paths else drawn.noise.shape[1],
            WIDTH=self.matrices[0].shape[1],
            TOKENS=tokens_in_tile(self.window),
            SKIPGRAM=self.settings.architecture == "skipgram",
            MEAN=self.settings.combine == "mean",
            **LAUNCH,
        )
        return tallies
