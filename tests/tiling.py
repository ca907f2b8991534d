"""The tests' one way into the GPU's kernels."""

import dataclasses

import numpy as np

from wordvane.training.gpu.device import upload
from wordvane.training.gpu.plan import LaunchPlan


class Launcher:
    """The device's stepper for a `stepping.Setup`, with some of its plan given."""

    def __init__(self, setup, frozen=None, **planned):
        from wordvane.training.gpu.stepper import GpuStepper

        network, epoch_plan, settings = setup.with_frozen(frozen), setup.epoch_plan, setup.settings
        plan = LaunchPlan.of(network.parameters, epoch_plan, settings)
        self.plan = dataclasses.replace(plan, **planned)
        on_device = dataclasses.replace(network, parameters=network.parameters.map(upload))
        self._matrices, self._copies = network.parameters.matrices, on_device.parameters.matrices
        self.tiles = GpuStepper(on_device, epoch_plan, settings, self.plan)

    def learn(self, tokens, bounds, noise, rate):
        """Learns from chunks that are given as if drawn; returns their tallies."""
        from wordvane.training.gpu.tiles import Samples

        drawn = (
            None if each is None else upload(np.int32(each)) for each in (tokens, bounds, noise)
        )
        tallies = self.tiles.launcher.learn(Samples(*drawn), rate)
        for name, matrix in self._matrices.items():
            matrix[:] = self._copies[name].cpu().numpy()
        return tallies.cpu().numpy()

    def draw(self, seed):
        """Every chunk's words, sentences and window_sizes, its bounds, and its noise."""
        drawn = self.tiles.draw(np.arange(self.tiles.steps), seed)
        return [None if each is None else each.cpu().numpy() for each in drawn]
