"""The stepper for sparse losses on a GPU: a step is a chunk of text, and a launch is many."""

from typing import Self, cast

import numpy as np
import torch

from wordvane.network.losses.negative import NegativeSampling, alias_table
from wordvane.network.network import Network
from wordvane.network.windows import STREAMS
from wordvane.settings.training import ChosenSettings
from wordvane.text.corpus import SENTENCE_END
from wordvane.training.epoch_plan import EpochPlan
from wordvane.training.gpu.device import upload, upload_async
from wordvane.training.gpu.plan import NOISE_WORDS, LaunchPlan
from wordvane.training.gpu.sampling import AT_ONCE, draw_noise, draw_tokens
from wordvane.training.gpu.self_check import require_right_changes
from wordvane.training.gpu.tiles import LAUNCH, Samples, TileLauncher


class GpuStepper:
    """The network's matrices are on the device."""

    def __init__(
        self, network: Network, epoch_plan: EpochPlan, settings: ChosenSettings, plan: LaunchPlan
    ) -> None:
        self._epoch_plan = epoch_plan.with_segment_length(plan.chunk_length // STREAMS)
        self.steps, self.step_multiple = self._epoch_plan.text.chunks, plan.programs
        self._plan, self._types, self._aliases = plan, upload(epoch_plan.text.types), None
        if plan.paths is None:
            noise = np.exp(cast(NegativeSampling, network.losses[0]).log_noise)
            self._aliases = upload(alias_table(noise))
        self.launcher = TileLauncher(
            settings,
            epoch_plan.text.window,
            plan.centers,
            [network.parameters.input, network.parameters.output],
            [upload(plan.input_ceilings), upload(plan.output_ceilings)],
            list(map(upload, plan.paths)) if plan.paths else None,
        )

    def warmed_up(self) -> Self:
        """Compiles the kernels before the clock starts, and refuses one that computes wrongly."""
        self.draw(np.array([self.steps]), 0)  # a chunk past the text's end
        require_right_changes(self.launcher)
        return self

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        seed, order = self._epoch_plan.draws(epoch)
        chunks, tallies = order[steps.start : steps.stop], []
        # A launch returns at once, so the next block is gathered while the device learns.
        for at in range(0, len(steps), self.step_multiple):
            drawn = self.draw(chunks[at : at + self.step_multiple], seed + steps[at])
            tallies.append(self.launcher.learn(drawn, float(rates[at])))
        return torch.cat(tallies).cpu().numpy().astype(np.float64)  # type: ignore[no-any-return]

    def draw(self, chunks: np.ndarray, seed: int) -> Samples:
        text, plan, ids = self._epoch_plan.text, self._plan, upload_async(self._block(chunks))
        count, length = ids.shape
        tokens, bounds, noise = ids.new_empty((count, 3, length)), ids.new_empty((count, 3)), None
        arguments = seed, length, plan.margin, text.window, text.fixed_window
        draw_tokens[count,](ids, self._types, tokens, bounds, *arguments, **LAUNCH)
        if self._aliases is not None:
            noise = ids.new_empty((count, -(-plan.chunk_length // plan.centers) * NOISE_WORDS))
            draw_noise[-(-noise.numel() // AT_ONCE.value),](
                self._aliases, noise, seed, len(self._aliases), noise.numel(), **LAUNCH
            )
        return Samples(tokens, bounds, noise)

    def _block(self, chunks: np.ndarray) -> np.ndarray:
        """A row of ids for each chunk, with its margins."""
        ids = np.asarray(self._epoch_plan.text.ids)
        length, margin = self._plan.chunk_length, self._plan.margin
        block = np.full((len(chunks), length + 2 * margin), SENTENCE_END, np.int32)
        for row, start in zip(block, (chunks * length - margin).tolist(), strict=True):
            part = ids[max(start, 0) : start + len(row)]
            row[max(-start, 0) :][: len(part)] = part
        return block
