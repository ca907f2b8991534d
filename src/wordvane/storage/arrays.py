"""Arrays as a mapped file gives them."""

import numpy as np


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that is never writable. It also spares Numba compiling once for each kind."""
    view = array.view()
    view.flags.writeable = False
    return view
