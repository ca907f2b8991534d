"""The stepper for sparse losses on a GPU: a step is a piece of text, and a launch is many."""

from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
import torch

from wordvane.network.losses.negative import NegativeSampling, alias_table
from wordvane.network.network import Network
from wordvane.network.windows import STREAMS
from wordvane.settings.training import ChosenSettings
from wordvane.text.corpus import SENTENCE_END
from wordvane.training.epoch_plan import EpochPlan
from wordvane.training.gpu.device import feed, upload
from wordvane.training.gpu.plan import NOISE_WORDS, LaunchPlan
from wordvane.training.gpu.sampling import AT_ONCE, draw_noise, draw_tokens
from wordvane.training.gpu.self_check import require_right_changes
from wordvane.training.gpu.tiles import LAUNCH, Drawn, TileLauncher


class GpuStepper:
    def __init__(
        self,
        network: Network,
        matrices: Mapping[str, Any],
        epoch_plan: EpochPlan,
        settings: ChosenSettings,
        plan: LaunchPlan,
    ) -> None:
        self._course = epoch_plan.with_piece(plan.piece // STREAMS)  # a chunk is then one piece
        self.steps, self.step_multiple = self._course.text.chunks, plan.programs
        self._plan, self._types, self._aliases = plan, upload(epoch_plan.text.types), None
        if plan.paths is None:
            noise = np.exp(cast(NegativeSampling, network.losses[0]).log_noise)
            self._aliases = upload(alias_table(noise))
        names = "input", settings.loss
        self.learner = TileLauncher(
            settings,
            epoch_plan.text.window,
            plan.centers,
            [matrices[name] for name in names],
            [upload(plan.ceilings[name]) for name in names],
            list(map(upload, plan.paths)) if plan.paths else None,
        )

    def tried(self) -> Self:
        """Compiles the kernels before the clock starts, and refuses one that computes wrongly."""
        self.draw(np.array([self.steps]), 0)  # a piece past the text's end
        require_right_changes(self.learner)
        return self

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        seed, order = self._course.draws(epoch)
        pieces, tallies = order[steps.start : steps.stop], []
        # A launch returns at once, so the next block is gathered while the device learns.
        for at in range(0, len(steps), self.step_multiple):
            drawn = self.draw(pieces[at : at + self.step_multiple], seed + steps[at])
            tallies.append(self.learner.learn(drawn, float(rates[at])))
        return torch.cat(tallies).cpu().numpy().astype(np.float64)  # type: ignore[no-any-return]

    def draw(self, pieces: np.ndarray, seed: int) -> Drawn:
        text, plan, ids = self._course.text, self._plan, feed(self._block(pieces))
        count, length = ids.shape
        tokens, bounds, noise = ids.new_empty((count, 3, length)), ids.new_empty((count, 3)), None
        arguments = seed, length, plan.margin, text.window, text.fixed_window
        draw_tokens[count,](ids, self._types, tokens, bounds, *arguments, **LAUNCH)
        if self._aliases is not None:
            noise = ids.new_empty((count, -(-plan.piece // plan.centers) * NOISE_WORDS))
            draw_noise[-(-noise.numel() // AT_ONCE.value),](
                self._aliases, noise, seed, len(self._aliases), noise.numel(), **LAUNCH
            )
        return Drawn(tokens, bounds, noise)

    def _block(self, pieces: np.ndarray) -> np.ndarray:
        """A row of ids for each piece, with its margins."""
        ids, piece, margin = np.asarray(self._course.text.ids), self._plan.piece, self._plan.margin
        block = np.full((len(pieces), piece + 2 * margin), SENTENCE_END, np.int32)
        for row, start in zip(block, (pieces * piece - margin).tolist(), strict=True):
            part = ids[max(start, 0) : start + len(row)]
            row[max(-start, 0) :][: len(part)] = part
        return block
