"""Finding the GPU, and keeping a run's matrices on it. Nothing else calls CUDA by name."""

import contextlib
import logging
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from wordvane.errors import WordvaneError, import_optional
from wordvane.training.loop import Stepper

OLDEST_CAPABILITY = 8, 0  # Ampere, the oldest that Triton supports
SPARE_BYTES = 1 << 29  # for the text in flight, a batch's scores and the libraries' own needs

log = logging.getLogger(__name__)


def is_interpreted() -> bool:
    """Whether Triton runs kernels on the processor, which is how they are tested without a GPU."""
    return os.environ.get("TRITON_INTERPRET") == "1"


def require_gpu(unsupported: Mapping[str, object], *, for_kernels: bool) -> None:
    """Refuses a missing GPU, or any setting that `unsupported` describes and marks as true.

    Matrix products need only torch; our own kernels need Triton too.
    """
    for setting, is_asked in unsupported.items():
        if is_asked:
            raise WordvaneError(f"device cuda cannot honour {setting}; change that, or give cpu")
    if for_kernels and platform.system() != "Linux":
        raise WordvaneError("device cuda needs Triton, which is for Linux only; give device cpu")
    torch = import_optional("torch", extra="gpu")
    if is_interpreted():
        log.warning("TRITON_INTERPRET is set, so the processor stands in for the GPU, slowly.")
    elif not (torch.version.cuda and torch.cuda.is_available()):
        raise WordvaneError(
            f"device is cuda, and torch {torch.__version__} finds no NVIDIA GPU; "
            "check the driver and CUDA_VISIBLE_DEVICES, or give device cpu"
        )
    else:
        try:  # torch also lists a GPU that is full, or that it has no code for
            torch.ones(1, device="cuda").item()
        except RuntimeError as error:
            raise WordvaneError(
                f"torch {torch.__version__} cannot use the GPU ({_first_line(error)}); "
                "stop other programs on it, install a torch that supports it, or give device cpu"
            ) from error
    if not for_kernels:
        return
    triton = import_optional("triton", extra="gpu")
    if is_interpreted():
        return
    if torch.cuda.get_device_capability() < OLDEST_CAPABILITY:
        raise WordvaneError(
            f"{torch.cuda.get_device_name()} is older than Triton supports "
            "(compute capability 8.0); give device cpu"
        )
    try:  # the first use builds Triton's own link to the driver
        triton.runtime.driver.active.get_current_target()
    except Exception as error:
        raise WordvaneError(
            f"Triton could not start ({_first_line(error)}); "
            "it needs a C compiler and Python's headers"
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


def require_gpu_memory(needed: int, job: str, advice: str) -> None:
    """Refuses a job that cannot fit, before it starts."""
    if is_interpreted():
        return
    import torch

    torch.cuda.empty_cache()  # or what an earlier run has freed would count as taken
    needed, (free, _) = needed + SPARE_BYTES, torch.cuda.mem_get_info()
    if needed > free:
        raise WordvaneError(
            f"{job} needs about {needed / 1e9:,.1f} GB on the GPU and {free / 1e9:,.1f} GB is "
            f"free; {advice}"
        )


def upload(array: np.ndarray) -> Any:
    """A copy on the device."""
    import torch

    return torch.tensor(array, device="cpu" if is_interpreted() else "cuda")


def upload_async(block: np.ndarray) -> Any:
    """`upload`, without waiting for the kernels that were launched before."""
    import torch

    if is_interpreted():
        return upload(block)
    return torch.from_numpy(block).pin_memory().to("cuda", non_blocking=True)


class DeviceCopies:
    """A stepper that trains copies of the matrices on the device."""

    def __init__(
        self, matrices: Mapping[str, np.ndarray], create: Callable[[dict[str, Any]], Stepper]
    ) -> None:
        self._matrices, self._is_ahead = matrices, False
        self._copies = {name: upload(matrix) for name, matrix in matrices.items()}
        self._stepper = create(self._copies)
        self.steps, self.step_multiple = self._stepper.steps, self._stepper.step_multiple

    def run(self, epoch: int, steps: range, rates: np.ndarray) -> np.ndarray:
        self._is_ahead = True
        return self._stepper.run(epoch, steps, rates)

    def collect(self) -> None:
        import torch

        for name, matrix in self._matrices.items() if self._is_ahead else ():
            torch.from_numpy(matrix).copy_(self._copies[name])
        self._is_ahead = False


@contextlib.contextmanager
def on_gpu(
    matrices: Mapping[str, np.ndarray], create: Callable[[dict[str, Any]], Stepper]
) -> Iterator[Stepper]:
    """The stepper that `create` makes of the device's copies of some matrices."""
    import torch

    try:
        yield DeviceCopies(matrices, create)
    except torch.OutOfMemoryError as error:  # another program may have taken it since the check
        raise WordvaneError(
            "the GPU ran out of memory; stop other programs on it, or lower dim or max_vocabulary"
        ) from error
