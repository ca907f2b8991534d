"""What every benchmark needs: the real data, a clock, a memory gauge and a table."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("WORDVANE_DATA", Path(__file__).parents[2] / "shared" / "data"))
WORK = Path(tempfile.gettempdir()) / "wordvane-benchmarks"


class Run(NamedTuple):
    seconds: float
    peak_megabytes: float
    output: str


def corpus(name):
    """The path of a corpus, decompressed once so that no contender pays for that."""
    import smart_open

    plain = WORK / f"{name}.txt"
    if not plain.exists():
        WORK.mkdir(exist_ok=True)
        (packed,) = (DATA / "corpora").glob(f"{name}.txt.*")
        with smart_open.open(packed, "rb") as source, plain.with_suffix(".part").open("wb") as copy:
            shutil.copyfileobj(source, copy)
        plain.with_suffix(".part").replace(plain)
    return plain


def best_seconds(job, repeats=3):
    """The shortest of a few timings of a call."""
    timings = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        timings.append(time.perf_counter() - began)
    return min(timings)


# A child's peak starts at its parent's, so a small process in between does the measuring.
GAUGE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_python(*arguments):
    """Runs Python in a fresh process, for its whole time and its peak resident memory."""
    return run_program(sys.executable, *arguments)


def run_program(*arguments):
    command = [sys.executable, "-c", GAUGE, *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    output, _, measures = finished.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, measures.split())
    return Run(seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024), output)


def print_row(*cells):
    """One row of a Markdown table, as soon as it is known."""
    shown = [
        f"{cell:,.{0 if cell >= 100 else 2}f}" if type(cell) is float else cell for cell in cells
    ]
    print("|", " | ".join(map(str, shown)), "|", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
