"""One job done by wordvane and by a peer, and the two fair ways to time it."""

import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness import WORK

INTERFACES = ("Python", "command line", "adapter", "JSON")
SIZES = ("tiny", "usual", "tenfold", "special")
# Numba needs both of its variables: the name alone leaves AVX-512 on.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
PYTHON = (sys.executable, "-c")
WORDVANE = (sys.executable, "-m", "wordvane")


class Timing(NamedTuple):
    seconds: float
    result: Any = None


@dataclass(frozen=True)
class Case:
    """Making one costs nothing: inputs are built when `ours` or `theirs` is called."""

    feature: str
    interface: str
    size: str
    input: str
    ours: Callable[[], Timing]
    peer: str = ""
    theirs: Callable[[], Timing] | None = None
    # A figure for one side's result, and a figure for the two results together.
    quality: Callable[[Any], str] | None = None
    agreement: Callable[[Any, Any], str] | None = None
    # Both sides run in a process that was started with these variables.
    environment: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self):
        if self.interface not in INTERFACES or self.size not in SIZES:
            raise ValueError(f"{self.name}: choose from {INTERFACES} and from {SIZES}")

    @property
    def name(self):
        return f"{self.feature}, {self.interface}, {self.input}"


def warm(job, *, budget=0.3, warm_up=False, share=1.0):
    """The best time of a call in this process, repeated until `budget` seconds are spent.

    `warm_up` adds a call that is not timed, for a job that has kernels to load. `share` is how
    much of a long, even job the call does; the time is that of the whole.
    """
    if warm_up:
        job()
    gc.collect()
    return _best(job, budget, share)


def process(*command, budget=0.5, warm_up=False, cold=False, input=None):
    """The best time of a command from start to exit. Its result is the standard output.

    `cold` gives each run an empty compile cache. `input` is a file for standard input.
    """

    def run():
        with tempfile.TemporaryDirectory(dir=WORK) as cache, open(input or os.devnull) as source:  # noqa: PTH123
            finished = subprocess.run(
                list(map(str, command)),
                stdin=source,
                capture_output=True,
                encoding="utf-8",
                env=os.environ | {"NUMBA_CACHE_DIR": cache} if cold else None,
            )
        if finished.returncode:
            raise RuntimeError(finished.stderr.strip()[-300:])
        return finished.stdout

    if warm_up:
        run()
    return _best(run, budget, 1.0)


def kept(name, write):
    """The path of an input that `write(path)` makes the first time it is wanted."""
    path = WORK / "wide" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            write(unfinished := path.parent / folder / name)
            # Files written beside it come too, and first.
            for made in sorted(unfinished.parent.iterdir(), key=unfinished.__eq__):
                made.replace(path.with_name(made.name))
    return path


def _best(job, budget, share):
    best, deadline = float("inf"), time.perf_counter() + budget
    while True:
        result = None  # freeing the last result is no part of the job
        began = time.perf_counter()
        result = job()
        ended = time.perf_counter()
        best = min(best, ended - began)
        if ended >= deadline:
            return Timing(best / share, result)
