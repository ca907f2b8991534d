"""Every feature through every interface, beside its peer; then the ratios, worst first.

python benchmarks/wide [TOPIC...] [--size SIZE] [--match TEXT] [--no-peers] [--list]
"""

import argparse
import os
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
sys.path[0] = str(HERE.parent)  # the topics are `wide.text` and so on; `text` is the script above

from harness import WORK, print_header, print_row  # noqa: E402
from wide.case import SIZES  # noqa: E402
from wide.running import cases_of, outcomes  # noqa: E402

TOPICS = (
    "training",
    "text",
    "language_models",
    "kenlm_binaries",
    "vectors",
    "vector_jobs",
    "adapters",
    "explorer",
)
TITLES = ("ratio", "feature", "interface", "input", "wordvane", "peer", "its time", "remark")


def duration(seconds):
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:,.{0 if seconds * scale >= 100 else 1 + (unit == 's')}f} {unit}"


def show(case, outcome):
    ratio = f"{outcome.ratio:.{2 if outcome.ratio < 3 else 1}f}×" if outcome.ratio else ""
    ours, theirs = duration(outcome.ours), duration(outcome.theirs)
    job = case.feature, case.interface, case.input
    print_row(ratio, *job, ours, case.peer, theirs, outcome.remark)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    parser.add_argument("--size", action="append", choices=SIZES, help="may be repeated")
    parser.add_argument(
        "--match",
        action="append",
        metavar="TEXT",
        help='part of "feature, interface, input"; may be repeated, for either',
    )
    parser.add_argument("--no-peers", action="store_true", help="time wordvane alone")
    parser.add_argument("--list", action="store_true", help="name the cases and run none")
    options = parser.parse_args()
    topics = options.topics or [topic for topic in TOPICS if (HERE / f"{topic}.py").exists()]

    def wanted(case):
        matches = any(text.lower() in case.name.lower() for text in options.match or [""])
        return matches and case.size in (options.size or SIZES)

    if options.list:
        for topic in topics:
            for case in filter(wanted, cases_of(topic)):
                print(f"{topic}, {case.size}: {case.name}")
        return 0
    WORK.mkdir(exist_ok=True)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile its imports
    rows = []
    for topic in topics:
        began = time.perf_counter()
        print_header(*TITLES)
        for row in outcomes(topic, wanted, not options.no_peers):
            show(*row)
            rows.append(row)
        print(f"\n{topic} took {time.perf_counter() - began:.0f} s")
    failed = [row for row in rows if row[1].ours is None]
    compared = sorted((row for row in rows if row[1].ratio), key=lambda row: row[1].ratio)
    if failed or compared:
        print("\nWorst first")
        print_header(*TITLES)
        for row in failed + compared:
            show(*row)
    behind = sum(outcome.ratio < 2 for _, outcome in compared)
    print(f"\n{len(compared)} ratios, {behind} under 2×; {len(failed)} cases failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
