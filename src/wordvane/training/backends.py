"""Which stepper trains a network, and the memory that it takes."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from wordvane.machine import require_memory
from wordvane.network.kernels.rows import padded_width
from wordvane.network.network import Network
from wordvane.network.parameters import Parameters, matrix_rows
from wordvane.settings.run import RunOptions
from wordvane.settings.training import ChosenSettings, Settings
from wordvane.training.cpu.hogwild import HOT_ROWS, Hogwild
from wordvane.training.cpu.softmax import SoftmaxStepper
from wordvane.training.cpu.synchronous import SynchronousSgd
from wordvane.training.epoch_plan import EpochPlan
from wordvane.training.gpu.device import on_gpu, require_gpu, require_gpu_memory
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
    has_many_negatives = settings.loss == "negative" and (settings.negatives or 0) > NOISE_WORDS
    unsupported = {
        "deterministic": settings.deterministic,
        "two losses at once": len(settings.losses) > 1,
        "position weights": is_sparse and settings.architecture == "positional",
        "num_skips": is_sparse and settings.num_skips,
        f"a window above {WIDEST_WINDOW}, or of whole sentences": is_sparse and is_wide,
        f"negatives above {NOISE_WORDS}": has_many_negatives,
    }
    require_gpu(unsupported, for_kernels=is_sparse)


@contextlib.contextmanager
def open_stepper(
    network: Network, epoch_plan: EpochPlan, settings: ChosenSettings, device: str = "cpu"
) -> Iterator[Stepper]:
    if device != "cpu":
        create = partial(_gpu_stepper, network, epoch_plan, settings)
        with on_gpu(network.parameters.matrices, create) as stepper:
            yield stepper
    elif settings.loss == "softmax":
        with threadpool_limits(settings.threads, "blas"):
            yield SoftmaxStepper(network, epoch_plan, settings.learning_rate)
    else:
        kind = SynchronousSgd if _uses_replicas(settings) else Hogwild
        with ThreadPoolExecutor(settings.threads, "wordvane") as pool:
            yield kind(network, epoch_plan, pool, settings.threads, settings.epochs)


def check_memory(settings: ChosenSettings, words: int, options: RunOptions) -> None:
    """Refuses a run whose matrices cannot fit."""
    row_bytes, rows = 4 * padded_width(settings.dim), matrix_rows(settings, words)
    copies = 1 + bool(settings.patience) + bool(options.callback)
    copies += settings.threads if _uses_replicas(settings) else 0
    # The vectors are made from the matrices at the end, and softmax holds a step's change.
    extra_rows = words * (
        settings.add_output_vectors or settings.center or settings.loss == "softmax"
    )
    hot_rows = 2 * min(HOT_ROWS, words) * len(rows) + rows.get("positions", 0)
    per_thread = BYTES_PER_THREAD + hot_rows * row_bytes
    needed = (copies * sum(rows.values()) + extra_rows) * row_bytes
    needed += words * BYTES_PER_WORD + settings.threads * per_thread
    advice = "lower dim or max_vocabulary, or raise min_count"
    job = f"training {words:,} words of {settings.dim:,} dimensions"
    if options.device != "cpu":
        on_device = 1 if options.validation is None else 2  # validation has a copy of its own
        held = (sum(rows.values()) + words * (settings.loss == "softmax")) * row_bytes
        require_gpu_memory(on_device * (held + words * BYTES_PER_WORD), job, advice)
    if _uses_replicas(settings):
        advice += "; deterministic keeps a copy for each thread, so fewer threads need less"
    require_memory(needed, job, advice)


def _gpu_stepper(
    network: Network, epoch_plan: EpochPlan, settings: ChosenSettings, copies: dict[str, Any]
) -> Stepper:
    on_host = network.parameters
    on_device = Parameters.from_arrays(on_host.to_arrays() | copies, on_host.frozen)
    network = replace(network, parameters=on_device)
    if settings.loss == "softmax":
        return SoftmaxStepper(network, epoch_plan, settings.learning_rate)
    from wordvane.training.gpu.stepper import GpuStepper

    plan = LaunchPlan.of(on_host, epoch_plan, settings)
    return GpuStepper(network, epoch_plan, settings, plan).warmed_up()


def _uses_replicas(settings: ChosenSettings) -> bool:
    return settings.deterministic and settings.threads > 1 and settings.loss != "softmax"
