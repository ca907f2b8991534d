"""How many examples a GPU may learn from at once, and how fast each row may move meanwhile.

The examples in flight all see the values from before each other's changes, and those changes add
up. A row that many of them share would overshoot, once

    rate · examples in flight · the row's uses for each example · curvature > about 1.

So each row has a ceiling on its rate. Only frequent rows reach it, and they have steps to spare.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.network.losses.huffman import depths, parents
from wordvane.network.network import Network
from wordvane.network.windows import STREAMS
from wordvane.settings.training import ChosenSettings
from wordvane.training.epoch_plan import FEWEST_CHUNKS, EpochPlan

# A tile: consecutive centres, the tokens around them, and the output rows that they meet.
CENTERS = 16
NOISE_WORDS = 48
PATH_NODES = 128
MOST_REPEATS = 2  # of one word among the centres
WIDEST_WINDOW = 24
NOISE_PER_TILE = 4 * NOISE_WORDS  # the most draws that a tile's noise words may stand in for

# Two for each multiprocessor of an H100. It is fixed, so that quality is the same on every GPU.
MOST_PROGRAMS = 256
LONGEST_PIECE = 4096
STEADY = 0.5  # 1 / curvature, with room to spare
USUAL_NEGATIVES = 5  # more than this lower the ceilings
TILE_GAIN = 1  # the most that a tile's rows may amplify each other's changes
FEWEST_ROUNDS = 10_000  # in a run; a row at its ceiling learns the same amount in each


class PackedPaths(NamedTuple):
    decisions: np.ndarray
    """`2 * node + branch`, from each leaf up to the root."""
    starts: np.ndarray
    """Where each word's begin, and where the last word's end."""

    @classmethod
    def of(cls, tree: np.ndarray) -> Self:
        starts, above = np.concatenate([[0], depths(tree).cumsum()]), parents(tree)
        decisions = np.empty(starts[-1], np.int32)
        places, nodes = starts[:-1], ~np.arange(len(tree) + 1)
        while len(places):
            decisions[places] = above[nodes]
            nodes = above[nodes] >> 1
            places, nodes = places[nodes > 0] + 1, nodes[nodes > 0]
        return cls(decisions, starts)

    def node_sums(self, values: np.ndarray) -> np.ndarray:
        """For each node, the sum of the values of the words whose paths pass it."""
        return np.bincount(self.decisions >> 1, np.repeat(values, np.diff(self.starts)))


@dataclass(frozen=True, eq=False)
class LaunchPlan:
    programs: int
    """That run at once. Each takes one piece of the text, a tile after another."""
    centers: int
    """The most in one tile."""
    piece: int
    margin: int
    """Ids on each side of a piece that are only context, so that no window is cut short."""
    ceilings: dict[str, np.ndarray]
    """For each row of each matrix, its highest rate."""
    paths: PackedPaths | None

    @classmethod
    def of(
        cls,
        network: Network,
        epoch_plan: EpochPlan,
        settings: ChosenSettings,
        frozen: np.ndarray | None,
    ) -> Self:
        text, shares = epoch_plan.text, epoch_plan.kept / epoch_plan.kept.sum()
        paths = None if network.tree is None else PackedPaths.of(network.tree)
        if paths and (deepest := np.diff(paths.starts).max()) > PATH_NODES:
            raise WordvaneError(
                f"the tree is {deepest:,} deep, too deep for a GPU; give device cpu"
            )
        uses, falling = _uses(epoch_plan, settings, paths), np.argsort(-shares)
        median = falling[shares[falling].cumsum().searchsorted(0.5)]
        # In a small vocabulary every word is frequent: half the text must keep its full rate.
        unslowed = STEADY / (settings.learning_rate * uses["input"][median])
        at_once = max(
            1, int(min(unslowed, epoch_plan.kept.sum() * settings.epochs / FEWEST_ROUNDS))
        )
        centers = min(at_once, CENTERS, tokens_in_tile(text.window) - 2 * text.window)
        if paths is None:
            centers = min(centers, _centers_sharing_noise(epoch_plan, settings))
        programs = min(at_once // centers, MOST_PROGRAMS)
        piece = min(LONGEST_PIECE, len(text.ids) // (programs * FEWEST_CHUNKS))
        piece = STREAMS * max(piece // STREAMS, 1)
        margin = math.ceil((2 * text.window + 16) * len(text.ids) / epoch_plan.kept.sum())
        with np.errstate(divide="ignore"):
            others = programs * centers - 1
            ceilings = {name: (STEADY / (others * uses[name])).astype(np.float32) for name in uses}
        if frozen is not None:
            ceilings["input"][frozen] = 0
        return cls(programs, centers, piece, min(margin, LONGEST_PIECE), ceilings, paths)


def tokens_in_tile(window: int) -> int:
    return 32 if window <= 12 else 64


def _context(epoch_plan: EpochPlan) -> int:
    """The words in an average window of a long sentence."""
    text = epoch_plan.text
    return 2 * text.reach if text.fixed_window else min(2 * text.reach, text.window + 1)


def _centers_sharing_noise(epoch_plan: EpochPlan, settings: ChosenSettings) -> int:
    """Within a tile too, changes add up: the tokens' push the noise rows, and those push back.

    The product of the two pushes must stay small, or they feed each other.
    """
    is_mean = settings.architecture == "cbow" and settings.combine == "mean"
    on_token = settings.learning_rate * settings.negatives
    on_noise = on_token * (1 if is_mean else _context(epoch_plan)) / NOISE_WORDS
    steady = int(TILE_GAIN * (on_token * on_noise) ** -0.5)
    return max(1, min(steady, NOISE_PER_TILE // settings.negatives))


def _uses(
    epoch_plan: EpochPlan, settings: ChosenSettings, paths: PackedPaths | None
) -> dict[str, np.ndarray]:
    """How much of a row's gradient an average example makes, against one pair of words."""
    shares, context = epoch_plan.kept / epoch_plan.kept.sum(), _context(epoch_plan)
    if paths is None:  # until the scores settle, every noise word pushes with its full weight
        shares = shares * max(1, settings.negatives / USUAL_NEGATIVES)
    # In a sum, every word of the context lengthens the hidden row as well.
    inputs = shares * context ** (2 if settings.combine == "sum" else 1)
    # A word's output row curves as much as its input row; a decision has σ′ of at most 1/4.
    return {"input": inputs, settings.loss: paths.node_sums(inputs) / 4 if paths else inputs}
