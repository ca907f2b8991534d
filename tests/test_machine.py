import os
from types import SimpleNamespace

import psutil
import pytest
from programs import output_of, start_python

from wordvane import WordvaneError, machine

GB = 10**9


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    """Puts this process on a machine of 64 cores and 100 GB, inside the given groups."""
    monkeypatch.setattr(machine, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100 * GB))

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"memberships": "0::/", "cpu.max": "max 100000"}, 64),
        ({"memberships": "0::/", "cpu.max": "250000 100000"}, 3),
        ({"memberships": "0::/", "cpu.max": "10000 100000"}, 1),
        ({"memberships": "0::/", "cpu.max": "9900000 100000"}, 64),
        (
            {
                "memberships": "0::/batch/job/step",
                "batch/cpu.max": "800000 100000",
                "batch/job/cpu.max": "400000 100000",
                "batch/job/step/cpu.max": "max 100000",
                "batch/other/cpu.max": "100000 100000",
            },
            4,
        ),
        *(
            (
                {
                    "memberships": "4:memory:/\n2:cpu,cpuacct:/docker/abc",
                    "cpu/cpu.cfs_quota_us": quota,
                    "cpu/cpu.cfs_period_us": 100000,
                },
                cores,
            )
            for quota, cores in [(200000, 2), (-1, 64)]
        ),
    ],
)
def test_cores_follow_the_tightest_quota(control_groups, files, cores):
    control_groups(files)
    assert machine.usable_cores() == cores


@pytest.mark.parametrize(
    ("files", "gigabytes"),
    [
        ({"memberships": "0::/", "memory.max": "max"}, 100),
        (
            {
                "memberships": "0::/job/step",
                "job/memory.max": 8 * GB,
                "job/memory.stat": f"anon {2 * GB}\nfile {4 * GB}\nshmem {GB}",
                "job/step/memory.max": "max",
            },
            5,
        ),
        (
            {
                "memberships": "4:memory:/job",
                "memory/memory.limit_in_bytes": 1 << 62,
                "memory/job/memory.limit_in_bytes": 4 * GB,
                "memory/job/memory.stat": f"total_cache {GB}\ntotal_rss {GB}\ntotal_shmem {GB}",
            },
            2,
        ),
    ],
)
def test_memory_is_what_the_tightest_limit_leaves(control_groups, files, gigabytes):
    control_groups(files)
    assert machine.usable_memory() == gigabytes * GB


def test_a_refusal_gives_both_figures_and_the_advice(control_groups):
    control_groups({"memberships": "0::/", "memory.max": GB // 4})
    machine.require_memory(GB // 4, "the job", "lower dim")
    with pytest.raises(WordvaneError, match=r"the job needs about 1\.5 GB .* 250 MB .* lower dim"):
        machine.require_memory(3 * GB // 2, "the job", "lower dim")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="this system has no such limits")
@pytest.mark.parametrize(("limit", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_memory_is_what_ulimit_leaves(limit, used):
    script = (
        "import psutil; from wordvane import machine; process = psutil.Process();"
        f"process.rlimit(psutil.{limit}, (process.memory_info().{used} + 50_000_000,) * 2);"
        "print(machine.usable_memory())"
    )
    assert 40e6 < int(output_of(start_python("-c", script))) <= 50e6
