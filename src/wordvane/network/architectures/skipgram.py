"""Skip-gram: a word's row predicts each word around it.

Windows are symmetric, so the kernel lets every context word predict the centre instead. The
pairs are the same in expectation, and a whole window then shares its output rows.
"""

from typing import Any, NamedTuple

import numpy as np

from wordvane.jit.compile import implements
from wordvane.jit.memory import peek, poke
from wordvane.network.architectures.base import learn, prefetch_entering, sink_of, unfrozen
from wordvane.network.arrays import add_rows
from wordvane.network.kernels.rows import MatrixView, row_address
from wordvane.network.kernels.step import Step, learn_one_target
from wordvane.network.kernels.workspace import MAX_HIDDEN, Workspace
from wordvane.network.losses.base import AHEAD
from wordvane.network.parameters import Parameters
from wordvane.network.windows import Examples, Windows, context_token, span


class SkipGram:
    max_context = MAX_HIDDEN

    def forward(self, parameters: Parameters, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        return parameters.input[windows.centers], windows.contexts

    def backward(self, parameters: Parameters, windows: Windows, errors: np.ndarray) -> None:
        add_rows(parameters.input, unfrozen(windows.centers, parameters.frozen), errors)

    def for_kernel(
        self, views: dict[str, MatrixView], frozen: np.ndarray | None, group: int, run_length: int
    ) -> tuple[Any, int]:
        return SkipGramKernel(views["input"], frozen), 1


class SkipGramKernel(NamedTuple):
    inputs: MatrixView
    frozen: np.ndarray | None


@implements(learn, SkipGramKernel)
def _learn(
    architecture: SkipGramKernel, loss: Any, examples: Examples, work: Workspace, step: Step
) -> None:
    prefetch_entering(architecture.inputs, examples, step.start + AHEAD)
    center, first, size, _ = span(examples, step.start)
    for at in range(size):
        word = peek(examples.words, context_token(center, first, at))
        row = row_address(architecture.inputs, word)
        poke(work.sources, at, row)
        poke(work.sinks, at, sink_of(row, word, architecture.frozen, work))
    learn_one_target(loss, work, size, step)
