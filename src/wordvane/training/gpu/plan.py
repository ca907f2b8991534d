"""How many examples a GPU may learn from at once, and how fast each row may move meanwhile.

The examples in flight all see the values from before each other's changes, and those changes add
up. A row that many of them share would overshoot, once

    rate · examples in flight · the row's uses for each example · curvature > about 1.

So each row has a ceiling on its rate. Only frequent rows reach it, and they have steps to spare.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from wordvane.errors import WordvaneError
from wordvane.network.losses.huffman import HuffmanPaths, subtree_sums
from wordvane.network.parameters import Parameters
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
LONGEST_CHUNK = 4096
STABLE_STEP = 0.5  # 1 / curvature, with room to spare
USUAL_NEGATIVES = 5  # more than this lower the ceilings
TILE_GAIN = 1  # the most that a tile's rows may amplify each other's changes
FEWEST_ROUNDS = 10_000  # in a run; a row at its ceiling learns the same amount in each


@dataclass(frozen=True, eq=False)
class LaunchPlan:
    programs: int
    """That run at once. Each takes one chunk of the text, a tile after another."""
    centers: int
    """The most in one tile."""
    chunk_length: int
    margin: int
    """Ids on each side of a chunk that are only context, so that no window is cut short."""
    input_ceilings: np.ndarray
    """For each row, its highest rate."""
    output_ceilings: np.ndarray
    paths: HuffmanPaths | None

    @classmethod
    def of(cls, parameters: Parameters, epoch_plan: EpochPlan, settings: ChosenSettings) -> Self:
        text, frequencies = epoch_plan.text, epoch_plan.frequencies
        paths = None if parameters.tree is None else HuffmanPaths.of(parameters.tree)
        if paths and (deepest := paths.lengths.max()) > PATH_NODES:
            raise WordvaneError(
                f"the tree is {deepest:,} deep, too deep for a GPU; give device cpu"
            )
        input_uses, output_uses = _uses(epoch_plan, settings, parameters.tree)
        falling = np.argsort(-frequencies)
        median = falling[frequencies[falling].cumsum().searchsorted(0.5)]
        # In a small vocabulary every word is frequent: half the text must keep its full rate.
        unslowed = STABLE_STEP / (settings.learning_rate * input_uses[median])
        run_examples = epoch_plan.kept.sum() * settings.epochs
        at_once = max(1, int(min(unslowed, run_examples / FEWEST_ROUNDS)))
        centers = min(at_once, CENTERS, tokens_in_tile(text.window) - 2 * text.window)
        if paths is None:
            centers = min(centers, _centers_sharing_noise(epoch_plan, settings))
        programs = min(at_once // centers, MOST_PROGRAMS)
        length = min(LONGEST_CHUNK, len(text.ids) // (programs * FEWEST_CHUNKS))
        length = STREAMS * max(length // STREAMS, 1)
        margin = math.ceil((2 * text.window + 16) * len(text.ids) / epoch_plan.kept.sum())
        with np.errstate(divide="ignore"):
            others = programs * centers - 1
            inputs = (STABLE_STEP / (others * input_uses)).astype(np.float32)
            outputs = (STABLE_STEP / (others * output_uses)).astype(np.float32)
        if parameters.frozen is not None:
            inputs[parameters.frozen] = 0
        return cls(programs, centers, length, min(margin, LONGEST_CHUNK), inputs, outputs, paths)


def tokens_in_tile(window: int) -> int:
    return 32 if window <= 12 else 64


def _centers_sharing_noise(epoch_plan: EpochPlan, settings: ChosenSettings) -> int:
    """Within a tile too, changes add up: the tokens' push the noise rows, and those push back.

    The product of the two pushes must stay small, or they amplify each other.
    """
    is_mean = settings.architecture == "cbow" and settings.combine == "mean"
    on_token = settings.learning_rate * settings.negatives
    on_noise = on_token * (1 if is_mean else epoch_plan.text.mean_context) / NOISE_WORDS
    stable = int(TILE_GAIN * (on_token * on_noise) ** -0.5)
    return max(1, min(stable, NOISE_PER_TILE // settings.negatives))


def _uses(
    epoch_plan: EpochPlan, settings: ChosenSettings, tree: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """How much of each input and output row's gradient an average example makes, in word pairs."""
    frequencies = epoch_plan.frequencies
    if tree is None:  # until the scores settle, every noise word pushes with its full weight
        frequencies = frequencies * max(1, settings.negatives / USUAL_NEGATIVES)
    # In a sum, every word of the context lengthens the hidden row as well.
    inputs = frequencies * epoch_plan.text.mean_context ** (2 if settings.combine == "sum" else 1)
    # A word's output row curves as much as its input row; a decision has σ′ of at most 1/4.
    return inputs, inputs if tree is None else subtree_sums(tree, inputs) / 4
