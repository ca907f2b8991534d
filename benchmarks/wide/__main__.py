"""Every feature through every interface, beside its peer; then the ratios, worst first.

python benchmarks/wide [TOPIC...] [--size SIZE] [--match TEXT] [--no-peers] [--save FILE] [--list]

`--size usual` has every feature. The other sizes add tiny, tenfold and odd inputs.
"""

import argparse
import json
import os
import statistics
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
sys.path[0] = str(HERE.parent)  # the topics are `wide.text` and so on; `text` is the script above

from harness import WORK, print_header, print_row  # noqa: E402
from wide.case import SIZES  # noqa: E402
from wide.running import Outcome, cases_of, outcomes  # noqa: E402

TOPICS = (
    "training",
    "text",
    "sources",
    "language_models",
    "language_model_jobs",
    "kenlm_binaries",
    "vectors",
    "vector_jobs",
    "subword_models",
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


def saved_outcomes(path):
    """By topic and case. A case that failed is left to be run again."""
    lines = path.read_text("utf-8").splitlines() if path and path.exists() else []
    return {
        (row["topic"], row["case"]): Outcome(*map(row.get, Outcome._fields))
        for row in map(json.loads, lines)
        if row["ours"]
    }


def save(path, topic, case, outcome):
    row = {"topic": topic, "case": case.name, "size": case.size, "peer": case.peer}
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(row | outcome._asdict(), ensure_ascii=False), file=file)


def summarise(rows_by_topic):
    print_header("topic", "ratios", "at least 2×", "under 1×", "median ratio")
    for topic, rows in rows_by_topic.items():
        if ratios := [outcome.ratio for _, outcome in rows if outcome.ratio]:
            counts = len(ratios), sum(r >= 2 for r in ratios), sum(r < 1 for r in ratios)
            print_row(topic, *counts, f"{statistics.median(ratios):.1f}×")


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
    parser.add_argument(
        "--save",
        type=Path,
        metavar="FILE",
        help="add each row to this JSON Lines file at once, and reuse the timings that it has",
    )
    parser.add_argument("--list", action="store_true", help="name the cases and run none")
    options = parser.parse_args()
    topics = options.topics or TOPICS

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
    saved, rows_by_topic = saved_outcomes(options.save), {}
    for topic in topics:
        began, cases = time.perf_counter(), list(filter(wanted, cases_of(topic)))
        rows = [(case, saved[topic, case.name]) for case in cases if (topic, case.name) in saved]
        left = {case.name for case in cases} - {case.name for case, _ in rows}
        print_header(*TITLES)
        for row in outcomes(topic, left, not options.no_peers):
            show(*row)
            rows.append(row)
            if options.save:
                save(options.save, topic, *row)
        rows_by_topic[topic] = rows
        print(f"\n{topic} took {time.perf_counter() - began:.0f} s")
    rows = [row for rows in rows_by_topic.values() for row in rows]
    failed = [row for row in rows if row[1].ours is None]
    compared = sorted((row for row in rows if row[1].ratio), key=lambda row: row[1].ratio)
    if failed or compared:
        print("\nWorst first")
        print_header(*TITLES)
        for row in failed + compared:
            show(*row)
    summarise(rows_by_topic)
    print(f"\n{len(failed)} cases failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
