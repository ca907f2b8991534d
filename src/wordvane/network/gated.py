"""A gated layer (Shazeer 2020), in plain array code: y = (relu(x A) ⊙ x B) C.

The product lets one word of a history change what another means, which a sum cannot.
"""

from typing import NamedTuple, Self

import numpy as np

from wordvane.network.arrays import namespace


class GatedPass(NamedTuple):
    """A batch on its way through. `expand` is Aᵀ above Bᵀ, and `project` is C."""

    expand: np.ndarray
    project: np.ndarray
    inputs: np.ndarray
    # These have a column for each example, so that each half of the layer is contiguous.
    gates: np.ndarray
    values: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, expand: np.ndarray, project: np.ndarray, inputs: np.ndarray) -> Self:
        gates, values = (expand @ inputs.T).reshape(2, len(project), -1)
        is_open = gates > 0
        gates *= is_open
        values *= is_open
        return cls(expand, project, inputs, gates, values, gates * values)

    def outputs(self) -> np.ndarray:
        return self.units.T @ self.project  # type: ignore[no-any-return]

    def backward(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gradients of the inputs, of `expand` and of `project`."""
        inner = namespace(errors).stack([self.values, self.gates])
        inner *= self.project @ errors.T
        inner = inner.reshape(len(self.expand), -1)
        return inner.T @ self.expand, inner @ self.inputs, self.units @ errors
