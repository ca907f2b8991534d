"""Whether a compiled kernel can be had without delaying a one-off job."""

import sys


def kernels_are_loaded() -> bool:
    """Whether this process has already paid the third of a second that Numba costs."""
    return "wordvane.jit.compile" in sys.modules
