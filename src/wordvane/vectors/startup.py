"""Whether a job is long enough to load compiled kernels for."""

import sys

# Under half of what loading takes, since a process that has worked this long usually goes on.
NUMBA_WORTH_SECONDS = 0.1
MODULE_WORTH_SECONDS = 0.01


def repays_loading(module: str, seconds: float) -> bool:
    """Whether a module of kernels should do a job that takes about this long without them."""
    if module in sys.modules:
        return True
    has_numba = "wordvane.jit.compile" in sys.modules
    return seconds > (MODULE_WORTH_SECONDS if has_numba else NUMBA_WORTH_SECONDS)
