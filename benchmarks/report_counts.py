"""Scores the report reader against the expected counts in the corpus's `reports-enricomi`."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from regreen.errors import RegreenError
from regreen.reports import final_results, read_report

# Failures and errors are one count: several formats do not tell them apart, and regreen treats them alike.
_KINDS = {
    **dict.fromkeys(("passed", "success", "succ"), "passed"),
    **dict.fromkeys(("failed", "failure", "fail", "error"), "failed"),
    **dict.fromkeys(("skipped", "disabled", "skip"), "skipped"),
}


def score(corpus: Path) -> tuple[int, int, list[str]]:
    """Return how many reports are read as expected, how many there are, and the names of the others."""
    folder = corpus / "reports-enricomi" / "files"
    reports = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix in (".xml", ".trx", ".json")
        and any(path.with_suffix(label).exists() for label in (".results", ".exception"))
    ]
    wrong = [path.relative_to(folder).as_posix() for path in reports if _count(path) != _expect(path)]
    return len(reports) - len(wrong), len(reports), wrong


def _count(report: Path) -> Counter[str] | None:
    try:
        with report.open("rb") as stream:
            return Counter(_KINDS[result.outcome] for result in final_results(read_report(stream)))
    except RegreenError:
        return None


def _expect(report: Path) -> Counter[str] | None:
    """The labelled cases, or the labelled totals where no case is listed. None for an expected error."""
    if report.with_suffix(".exception").exists():
        return None
    # The totals come second because they copy the report's header, even where its cases contradict it.
    cases = re.findall(r"(?m)^ {6}result='(\w+)'", report.with_suffix(".results").read_text("utf-8"))
    if not cases:
        totals = json.loads(report.with_suffix(".results.json").read_text("utf-8"))["stats"]
        cases = [kind for kind in ("succ", "skip", "fail", "error") for _ in range(totals[f"runs_{kind}"])]
    return Counter(_KINDS[case] for case in cases)


if __name__ == "__main__":
    right, total, names = score(Path(sys.argv[1]))
    print(f"{right} of {total} reports give their expected counts", *names, sep="\n  ")
