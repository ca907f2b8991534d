"""Which stepper trains a network, and the memory that it takes."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wordvane.machine import require_memory
from wordvane.network.kernels.rows import padded_width
from wordvane.network.network import Network, matrix_rows
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.training.cpu.hogwild import HOT_ROWS, Hogwild
from wordvane.training.cpu.softmax import SoftmaxStepper
from wordvane.training.cpu.synchronous import SynchronousSgd
from wordvane.training.epoch_plan import EpochPlan
from wordvane.training.gpu.device import on_gpu, refuse_on_gpu, require_gpu, require_gpu_memory
from wordvane.training.gpu.plan import NOISE_WORDS, WIDEST_WINDOW, LaunchPlan
from wordvane.training.loop import Stepper

BYTES_PER_WORD = 200  # tables for subsampling, noise and paths
BYTES_PER_THREAD = 1 << 20


def check_device(settings: Settings, device: str) -> None:
    """Refuses, before any text is read, a device that is missing or cannot honour a setting."""
    if device == "cpu":
        return
    is_sparse = settings.loss != "softmax"
    is_wide = settings.window == "sentence" or (settings.window or 0) > WIDEST_WINDOW
    refuse_on_gpu(
        {
            "deterministic": settings.deterministic,
            "two losses at once": len(settings.losses) > 1,
            "position weights": is_sparse and settings.architecture == "positional",
            "num_skips": is_sparse and settings.num_skips,
            f"a window above {WIDEST_WINDOW}, or of whole sentences": is_sparse and is_wide,
            f"negatives above {NOISE_WORDS}": (
                settings.loss == "negative" and (settings.negatives or 0) > NOISE_WORDS
            ),
        }
    )
    require_gpu(for_kernels=is_sparse)


@contextlib.contextmanager
def open_stepper(
    network: Network,
    epoch_plan: EpochPlan,
    settings: ChosenSettings,
    frozen: np.ndarray | None = None,
    device: str = "cpu",
) -> Iterator[Stepper]:
    if device != "cpu":
        with on_gpu(
            network.matrices, partial(_for_gpu, network, epoch_plan, settings, frozen)
        ) as each:
            yield each
        return
    if settings.loss == "softmax":
        with threadpool_limits(settings.threads, "blas"):
            yield SoftmaxStepper(network, epoch_plan, frozen, settings.learning_rate)
        return
    with ThreadPoolExecutor(settings.threads, "wordvane") as pool:
        if _uses_replicas(settings):
            yield SynchronousSgd(network, epoch_plan, frozen, pool, settings)
        else:
            yield Hogwild(network, epoch_plan, frozen, pool, settings.threads)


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
    job = f"training {words:,} words of {settings.dim:,} dimensions"
    if device != "cpu":  # validation has a copy of its own
        held = (sum(rows.values()) + words * (settings.loss == "softmax")) * row_bytes
        require_gpu_memory((1 + validates) * (held + words * BYTES_PER_WORD), job, advice)
    if _uses_replicas(settings):
        advice += "; deterministic keeps a copy for each thread, so fewer threads need less"
    require_memory(needed, job, advice)


def _for_gpu(
    network: Network,
    epoch_plan: EpochPlan,
    settings: ChosenSettings,
    frozen: np.ndarray | None,
    copies: dict[str, Any],
) -> Stepper:
    if settings.loss == "softmax":
        return SoftmaxStepper(
            replace(network, matrices=copies), epoch_plan, frozen, settings.learning_rate
        )
    from wordvane.training.gpu.stepper import GpuStepper

    plan = LaunchPlan.of(network, epoch_plan, settings, frozen)
    return GpuStepper(network, copies, epoch_plan, settings, plan).tried()


def _uses_replicas(settings: ChosenSettings) -> bool:
    return settings.deterministic and settings.threads > 1 and settings.loss != "softmax"
