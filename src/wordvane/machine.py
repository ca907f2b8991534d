"""The cores and memory that this process may really use."""

import math
import os
from pathlib import Path

from wordvane.errors import WordvaneError

CONTROL_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores left to this process by its affinity mask and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _limits("cpu.max") or _limits("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(cores or 1, math.ceil(quota[0] / quota[1])) if quota else cores or 1


def usable_memory() -> int:
    """The bytes that could still be allocated without swapping or passing a container's limit."""
    import psutil

    available: int = psutil.virtual_memory().available
    return min([available, *_limits("memory.max"), *_limits("memory/memory.limit_in_bytes")])


def require_memory(needed: int, job: str, advice: str) -> None:
    """Refuses a job that cannot fit, before it starts."""
    available = usable_memory()
    if needed > available:
        raise WordvaneError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB "
            f"is available; {advice}"
        )


def _limits(*names: str) -> list[int]:
    """The numbers in some control group files; none if there is no limit."""
    try:
        fields = " ".join((CONTROL_GROUPS / name).read_text() for name in names).split()
    except OSError:
        return []
    return [int(field) for field in fields] if all(map(str.isdigit, fields)) else []
