"""From what the user names to the runs that it shows."""

import glob
import re
from pathlib import Path

from regreen.errors import RegreenError
from regreen.explain.files import read_target
from regreen.explain.sources import Source
from regreen.quarantine.failing import Run
from regreen.quarantine.logged import log_run
from regreen.quarantine.reported import report_run


def read_runs(target: str) -> list[Run]:
    """A file, folder, archive, pattern or `-`. What cannot be read is a run with a doubt."""
    is_pattern = not Path(target).exists() if re.search(r"[*?\[]", target) else False
    paths = sorted(glob.glob(target, recursive=True)) if is_pattern else [target]  # noqa: PTH207
    runs = []
    for path in paths:
        warnings: list[str] = []
        try:
            found = [
                report_run(item) if isinstance(item, Source) else log_run(item)
                for item in read_target(path, warnings)
            ]
        except RegreenError as error:
            found = [Run(path, doubts=[str(error)], has_tests=True)]
        if len(found) == 1 and path != "-" and not Path(path).is_dir():
            found[0].name = path
        runs += found
        if unread := [each for each in warnings if re.search("^skipped |cut short", each)]:
            runs.append(Run(path, doubts=unread, has_tests=True))
    return runs or [Run(target, doubts=["no file matches this pattern"])]


def doubt_the_testless(runs: list[Run]) -> None:
    """The JVM's runners write a report for each class, and some of those are rightly empty."""
    for run in runs:
        is_one_class = Path(run.name).name.startswith("TEST-") and any(each.has_tests for each in runs)
        if not (run.has_tests or run.doubts or is_one_class):
            run.doubts.append("it shows no tests that ran")
