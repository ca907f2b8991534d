"""The tests' one way into the GPU's kernels."""

import dataclasses

import numpy as np

from wordvane.training.gpu.device import upload
from wordvane.training.gpu.plan import LaunchPlan


class Launcher:
    """The device's stepper for a `stepping.Setup`, with some of its plan given."""

    def __init__(self, setup, frozen=None, **planned):
        from wordvane.training.gpu.stepper import GpuStepper

        network, epoch_plan, settings = setup.network, setup.epoch_plan, setup.settings
        self.plan = dataclasses.replace(
            LaunchPlan.of(network, epoch_plan, settings, frozen), **planned
        )
        self._matrices = network.matrices
        self._copies = {name: upload(matrix) for name, matrix in network.matrices.items()}
        self.tiles = GpuStepper(network, self._copies, epoch_plan, settings, self.plan)

    def learn(self, tokens, bounds, noise, rate):
        """Learns from pieces that are given as if drawn; returns their tallies."""
        from wordvane.training.gpu.tiles import Drawn

        drawn = (
            None if each is None else upload(np.int32(each)) for each in (tokens, bounds, noise)
        )
        tallies = self.tiles.learner.learn(Drawn(*drawn), rate)
        for name, matrix in self._matrices.items():
            matrix[:] = self._copies[name].cpu().numpy()
        return tallies.cpu().numpy()

    def draw(self, seed):
        """Every piece's words, sentences and reaches, its bounds, and its noise."""
        drawn = self.tiles.draw(np.arange(self.tiles.steps), seed)
        return [None if each is None else each.cpu().numpy() for each in drawn]
