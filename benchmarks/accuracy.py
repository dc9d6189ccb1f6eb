"""Scores `regreen why` on the labelled corpus, and exits 1 if any score is below its floor."""

import argparse
import json
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from benchmarks import report_counts
from benchmarks.corpus import labels, unpacked
from regreen.explain.files import explain_target, green_log
from regreen.logs.clean import clean_text
from regreen.records.failures import Diagnosis

SHOWN = 40
FLOORS = Path(__file__).with_name("floors.json")
CAUSE_SETS = ("logchunks", "github-causes", "logdx", "cidiff", "pytorch")

Answer = tuple[list[int], int | None]
"""The line numbers shown, and the headline's."""


def first_job(label: dict, baseline: Path | None = None) -> Diagnosis | None:
    with green_log(baseline and str(baseline), lambda _: None) as familiar:
        return next(iter(explain_target(str(label["log"]), familiar=familiar).jobs), None)


def ours(label: dict, lines: list[str], baseline: Path | None = None) -> Answer:
    job = first_job(label, baseline)
    return (
        ([line.number for line in job.excerpt], job.headline and job.headline.number) if job else ([], None)
    )


def with_baseline(label: dict, lines: list[str]) -> Answer:
    return ours(label, lines, label["log"].parents[2] / label["pass_log"])


def tail(label: dict, lines: list[str]) -> Answer:
    return list(range(1, len(lines) + 1))[-SHOWN:], len(lines)


def grep(label: dict, lines: list[str]) -> Answer:
    found = [number for number, line in enumerate(lines, 1) if re.search("(?i)error|fail", line)][-SHOWN:]
    return found, found[0] if found else None


def raw_lines(path: Path) -> list[str]:
    return path.read_bytes().removesuffix(b"\n").decode(errors="replace").split("\n")


def score_log(label: dict, lines: list[str], answer: Answer) -> tuple[bool, float, bool, int]:
    def numbers(key: str) -> set[int]:
        return {number for first, last in label.get(key) or () for number in range(first, last + 1)}

    def is_blank(number: int) -> bool:
        return not re.sub(r"^(?:.*\t)?\d{4}-\d\d-\d\dT\S+Z", "", clean_text(lines[number - 1])).strip()

    shown, headline = set(answer[0]), answer[1]
    cause = {number for number in numbers("cause_lines") if number <= len(lines) and not is_blank(number)}
    labelled = numbers("cause_lines") | numbers("alt_lines")
    recall = len(shown & cause) / min(SHOWN, len(cause)) if cause else 1
    return bool(shown & labelled), recall, headline in labelled, len(shown)


def half(label: dict) -> str:
    """Splits by project, or by log in a set that names none."""
    return "AB"[zlib.crc32((label.get("project") or label["id"]).encode()) % 2]


def score_causes(corpus: Path, name: str) -> dict[str, float]:
    rows = labels(corpus, name)
    methods: dict[str, Callable[[dict, list[str]], Answer]] = {"regreen": ours, "tail": tail, "grep": grep}
    if all("pass_log" in row for row in rows):
        methods = {"regreen": ours, "regreen --baseline": with_baseline} | methods
    scores: dict[str, list[tuple[bool, float, bool, int]]] = {}
    for row in rows:
        lines = raw_lines(row["log"])
        for method, answer in methods.items():
            scores.setdefault(method, []).append(score_log(row, lines, answer(row, lines)))
    if name in CAUSE_SETS[:2]:
        for part in "AB":
            scores[f"regreen, half {part}"] = [
                s for row, s in zip(rows, scores["regreen"], strict=True) if half(row) == part
            ]
    reached = {}
    for method in sorted(scores, key=lambda method: not method.startswith("regreen")):
        hit, recall, headline, length = map(mean, zip(*scores[method], strict=True))
        print(
            f"{name:14} {method:19} {len(scores[method]):4} "
            f"{hit:6.1%} {recall:7.1%} {headline:9.1%} {length:6.1f}"
        )
        if method == "regreen":
            reached = {f"{name} hit": hit, f"{name} recall": recall, f"{name} headline": headline}
    return reached


def same_tests(found: list[str], expected: list[str]) -> bool:
    """BugSwarm orders a name's parts in its own way, so names are compared by their words.

    A name is right if it has all the label's words, or the label has all of its words. Every expected test
    must be found, and no other.
    """

    def words(name: str) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", name)) - {"py"}

    ours, theirs = set(map(words, found)), set(map(words, expected))
    return all(any(a <= b or b <= a for b in ours) for a in theirs) and all(
        any(a <= b or b <= a for a in theirs) for b in ours
    )


def score_failed_tests(corpus: Path) -> dict[str, float]:
    rows = [row for row in labels(corpus, "bugswarm") if row.get("failed_tests") is not None]
    jobs = [first_job(row) for row in rows]
    right = sum(
        same_tests(job.failed_tests if job else [], row["failed_tests"])
        for row, job in zip(rows, jobs, strict=True)
    )
    print(f"bugswarm: the failed tests are right in {right} of {len(rows)} logs ({right / len(rows):.1%})")
    return {"bugswarm tests": right / len(rows)}


def score_categories(corpus: Path) -> dict[str, float]:
    rows = labels(corpus, "github-causes")
    right = sum(bool(job := first_job(row)) and job.category == row["category"] for row in rows)
    print(f"github-causes: the category agrees in {right} of {len(rows)} logs ({right / len(rows):.1%})")
    return {"github-causes category": right / len(rows)}


def score_reports(corpus: Path) -> dict[str, float]:
    right, total, wrong = report_counts.score(corpus)
    print(f"reports-enricomi: {right} of {total} give their expected counts or error", *wrong, sep="; not ")
    return {"reports": right / total}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--record", action="store_true", help="make today's scores the floors")
    arguments = parser.parse_args()
    corpus = unpacked(arguments.corpus)
    print(f"{'set':14} {'method':19} logs    hit  recall  headline  lines")
    reached: dict[str, float] = {}
    for name in CAUSE_SETS:
        reached |= score_causes(corpus, name) if labels(corpus, name) else {}
    for name, scorer in (
        ("bugswarm", score_failed_tests),
        ("github-causes", score_categories),
        ("reports-enricomi", score_reports),
    ):
        reached |= scorer(corpus) if (corpus / name).is_dir() else {}
    percents = {name: int(value * 1000) / 10 for name, value in reached.items()}
    if arguments.record:
        FLOORS.write_text(json.dumps(percents, indent=2) + "\n")
    fallen = {
        name: floor
        for name, floor in json.loads(FLOORS.read_text()).items()
        if percents.get(name, 100) < floor
    }
    for name, floor in fallen.items():
        print(f"{name} fell from {floor} to {percents[name]}", file=sys.stderr)
    return 1 if fallen else 0


if __name__ == "__main__":
    sys.exit(main())
