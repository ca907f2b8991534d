"""Which stepper trains a network, and the memory that it takes."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from wordvane.errors import WordvaneError
from wordvane.machine import require_memory
from wordvane.network.network import Network, matrix_rows
from wordvane.network.rows import padded_width
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.training.batches import Batches
from wordvane.training.course import Course
from wordvane.training.loop import Stepper
from wordvane.training.rounds import Rounds
from wordvane.training.threads import HOT_ROWS, FreeThreads

BYTES_PER_WORD = 200  # tables for subsampling, noise and paths
BYTES_PER_THREAD = 1 << 20


def check_device(settings: Settings, device: str) -> None:
    """Refuses, before any text is read, a device that is missing or cannot honour a setting."""
    if device != "cpu":
        raise WordvaneError(f"device {device} is not supported; give cpu")


@contextlib.contextmanager
def open_stepper(
    network: Network,
    course: Course,
    settings: ChosenSettings,
    frozen: np.ndarray | None = None,
    device: str = "cpu",
) -> Iterator[Stepper]:
    check_device(settings, device)
    if settings.loss == "softmax":
        with threadpool_limits(settings.threads, "blas"):
            yield Batches(network, course, frozen, settings.learning_rate)
        return
    with ThreadPoolExecutor(settings.threads, "wordvane") as pool:
        if _uses_replicas(settings):
            yield Rounds(network, course, frozen, pool, settings)
        else:
            yield FreeThreads(network, course, frozen, pool, settings.threads)


def require_room(
    settings: ChosenSettings,
    words: int,
    extra_copies: int,
    device: str = "cpu",
    *,
    validates: bool = False,
) -> None:
    """Refuses a run whose matrices cannot fit."""
    row_bytes, rows = 4 * padded_width(settings.dim), matrix_rows(settings, words)
    copies = 1 + extra_copies + (settings.threads if _uses_replicas(settings) else 0)
    # The vectors are made from the matrices at the end, and softmax holds a step's change.
    derived = words * (settings.add_output_vectors or settings.center or settings.loss == "softmax")
    own_rows = 2 * min(HOT_ROWS, words) * len(rows) + rows.get("positions", 0)
    per_thread = BYTES_PER_THREAD + own_rows * row_bytes
    needed = (copies * sum(rows.values()) + derived) * row_bytes
    needed += words * BYTES_PER_WORD + settings.threads * per_thread
    advice = "lower dim or max_vocabulary, or raise min_count"
    if _uses_replicas(settings):
        advice += "; deterministic keeps a copy for each thread, so fewer threads need less"
    require_memory(needed, f"training {words:,} words of {settings.dim:,} dimensions", advice)


def _uses_replicas(settings: ChosenSettings) -> bool:
    return settings.deterministic and settings.threads > 1 and settings.loss != "softmax"
