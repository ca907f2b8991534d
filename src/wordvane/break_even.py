"""When to switch from a method with no set-up to a faster one that needs some.

A one-off call should not wait for an index or a kernel. So the slow method runs until it has cost
about as much as the set-up would have, as in the ski rental problem.
"""

import sys

# Under half of what loading takes, since a process that has worked this long usually goes on.
SECONDS_BEFORE_NUMBA = 0.1
SECONDS_BEFORE_MODULE = 0.01


class Budget:
    """What the slow method may still cost, in any unit."""

    def __init__(self, left: int) -> None:
        self.left = left

    def spend(self, cost: int) -> bool:
        """Whether the slow method should still serve a call of this cost."""
        self.left -= cost
        return self.left > 0


def worth_loading(module: str, seconds: float) -> bool:
    """Whether a module of kernels should do a job that takes about this long without them."""
    if module in sys.modules:
        return True
    has_numba = "wordvane.jit.compile" in sys.modules
    return seconds > (SECONDS_BEFORE_MODULE if has_numba else SECONDS_BEFORE_NUMBA)
