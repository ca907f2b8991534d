"""The cores and memory that this process may really use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from wordvane.errors import WordvaneError

CONTROL_GROUPS = Path("/sys/fs/cgroup")
MEMBERSHIPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """The cores left to this process by its affinity mask and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for group in _groups("cpu"):
        quota = _limit(group, "cpu.max") or _limit(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def usable_memory() -> int:
    """The bytes that could still be allocated without swapping or passing a limit."""
    import psutil

    limits: list[int] = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        if limit := _limit(group, "memory.max") or _limit(group, "memory.limit_in_bytes"):
            # Cached files give way. The processes' own memory and files in tmpfs do not.
            usage = dict(line.split() for line in _read(group / "memory.stat").splitlines())
            names = ("anon", "shmem") if "anon" in usage else ("total_rss", "total_shmem")
            limits.append(limit[0] - sum(int(usage.get(name, 0)) for name in names))
    if hasattr(psutil, "RLIMIT_AS"):  # `ulimit -v` and `ulimit -d`
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (most := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits.append(most - taken)
    return max(0, min(limits))


class HeapTrimmer:
    """Hands freed memory back to the system whenever the process comes near a limit.

    glibc would keep it, in a heap for each thread, and those grow to several times what is used.
    """

    def __init__(self, limit: int) -> None:
        import ctypes

        import psutil

        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if os.name == "posix" else None
        self._process, self._limit, self._ceiling = psutil.Process(), limit, 0.8 * limit

    def __call__(self) -> None:
        if self._trim and self._process.memory_info().rss > self._ceiling:
            self._trim(0)
            # What is left is in use, so wait for more to be freed.
            left = self._process.memory_info().rss
            self._ceiling = max(0.8 * self._limit, left + 0.05 * self._limit)


def require_memory(needed: int, job: str, advice: str) -> None:
    """Refuses a job that cannot fit, before it starts."""
    available = usable_memory()
    if needed > available:
        raise WordvaneError(
            f"{job} needs about {format_size(needed)} of memory and {format_size(available)} is "
            f"available; {advice}"
        )


def _groups(controller: str) -> Iterator[Path]:
    """This process's control groups and all above them: a batch job's limit is on a parent."""
    for line in _read(MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names none
            root = CONTROL_GROUPS / controller if controllers else CONTROL_GROUPS
            own = PurePosixPath(path.lstrip("/"))
            yield from (root / group for group in (own, *own.parents))


def _limit(group: Path, *names: str) -> list[int]:
    """The numbers in some of a group's files; none if it sets no limit."""
    fields = " ".join(_read(group / name) for name in names).split()
    return list(map(int, fields)) if all(map(str.isdigit, fields)) else []


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8", errors="surrogateescape")
    except OSError:
        return ""


def format_size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
