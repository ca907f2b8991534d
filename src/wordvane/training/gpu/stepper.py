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
from wordvane.training.gpu.sampling import Sampler
from wordvane.training.gpu.self_check import require_right_changes, require_right_draws
from wordvane.training.gpu.tiles import Samples, TileLauncher


class GpuStepper:
    """The network's matrices are on the device."""

    def __init__(
        self, network: Network, epoch_plan: EpochPlan, settings: ChosenSettings, plan: LaunchPlan
    ) -> None:
        self._epoch_plan = epoch_plan.with_segment_length(plan.chunk_length // STREAMS)
        self.steps, self.step_multiple = self._epoch_plan.text.chunks, plan.programs
        self._plan, text, aliases = plan, epoch_plan.text, None
        if plan.paths is None:
            noise = np.exp(cast(NegativeSampling, network.losses[0]).log_noise)
            aliases = upload(alias_table(noise))
        noise_length = -(-plan.chunk_length // plan.centers) * NOISE_WORDS
        self._sampler = Sampler(
            upload(text.types), aliases, plan.margin, text.window, text.fixed_window, noise_length
        )
        self.launcher = TileLauncher(
            settings,
            text.window,
            plan.centers,
            [network.parameters.input, network.parameters.output],
            [upload(plan.input_ceilings), upload(plan.output_ceilings)],
            list(map(upload, plan.paths)) if plan.paths else None,
        )

    def warmed_up(self) -> Self:
        """Compiles the kernels before the clock starts, and refuses one that computes wrongly."""
        require_right_draws(self._sampler)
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
        return self._sampler.draw(upload_async(self._block(chunks)), seed)

    def _block(self, chunks: np.ndarray) -> np.ndarray:
        """A row of ids for each chunk, with its margins."""
        ids = np.asarray(self._epoch_plan.text.ids)
        length, margin = self._plan.chunk_length, self._plan.margin
        block = np.full((len(chunks), length + 2 * margin), SENTENCE_END, np.int32)
        for row, start in zip(block, (chunks * length - margin).tolist(), strict=True):
            part = ids[max(start, 0) : start + len(row)]
            row[max(-start, 0) :][: len(part)] = part
        return block
