"""The output of mocha's `json` reporter."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from regreen.errors import RegreenError
from regreen.records.testing import Outcome, TestResult
from regreen.reports.json_values import field, list_field, parse_json, text_field
from regreen.reports.messages import UNRECORDED_ATTEMPT
from regreen.reports.numbers import to_count, to_seconds

# Not "tests": it does not tell a pass from a skip, and leaves out failed hooks.
_LISTS = {"failures": Outcome.FAILED, "passes": Outcome.PASSED, "pending": Outcome.SKIPPED}


def read(chunks: Iterable[str]) -> Iterator[TestResult]:
    report = parse_json("".join(chunks))
    if not isinstance(field(report, "failures"), list):
        raise RegreenError('not a test report: it starts like mocha\'s JSON, but has no "failures" list')
    for key, outcome in _LISTS.items():
        for entry in list_field(report, key):
            test = TestResult(text_field(entry, "fullTitle"), outcome, file=text_field(entry, "file"))
            retries = to_count(text_field(entry, "currentRetry"))
            for attempt in range(1, retries + 1):
                yield replace(test, outcome=Outcome.FAILED, attempt=attempt, message=UNRECORDED_ATTEMPT)
            error = field(entry, "err")
            yield replace(
                test,
                attempt=retries + 1,
                seconds=to_seconds(text_field(entry, "duration"), per_second=1000),
                message=text_field(error, "message"),
                detail=text_field(error, "stack"),
            )
