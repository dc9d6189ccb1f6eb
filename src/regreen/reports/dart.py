"""The event stream of `dart test --reporter json` and `flutter test --machine`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from regreen.errors import RegreenError
from regreen.records.testing import Outcome, TestResult
from regreen.reports.json_values import field, parse_json, text_field
from regreen.reports.numbers import to_count, to_seconds

_OUTCOMES = {"success": Outcome.PASSED, "failure": Outcome.FAILED}
# A widget test's error only says "See exception logs above".
_FLUTTER_EXCEPTION = re.compile(r"The following \w+ (?:object )?was thrown[^:]{0,200}:\n((?:.+\n?)+)")


def read(chunks: Iterable[str]) -> Iterator[TestResult]:
    lines = "".join(chunks).rstrip().split("\n")
    # Flutter mixes in lines that are not events.
    events = [parse_json(line, number) for number, line in enumerate(lines, 1) if line.startswith("{")]
    paths: dict[str, str] = {}
    tests: dict[str, list[object]] = {}
    for event in events:
        if suite := field(event, "suite"):
            paths[text_field(suite, "id")] = text_field(suite, "path")
        elif test := field(event, "test"):
            tests[text_field(test, "id")] = [event]
        else:
            tests.get(text_field(event, "testID"), []).append(event)
    results = [result for start, *later in tests.values() for result in _read_test(start, later, paths)]
    # Flutter can leave out the closing event, but without it a list of passes proves nothing.
    finished = any(field(event, "type") == "done" for event in events)
    if not finished and not any(result.outcome.is_failure for result in results):
        raise RegreenError(f"the JSON is cut short at line {len(lines)}: the test run never finished")
    yield from results


def _read_test(start: object, events: list[object], paths: dict[str, str]) -> Iterator[TestResult]:
    entry = field(start, "test")
    # The root position is in the test's own file, when a helper such as testWidgets declared it.
    line = to_count(text_field(entry, "root_line") or text_field(entry, "line"))
    file = paths.get(text_field(entry, "suiteID"))
    test = TestResult(text_field(entry, "name"), Outcome.PASSED, file=file, line=line or None)
    errors: list[object] = []
    printed: list[str] = []
    done = None
    for event in events:
        kind, message = field(event, "type"), text_field(event, "message")
        if kind == "error":
            errors.append(event)
        elif kind == "testDone":
            done = event
        elif errors and message.startswith("Retry: "):
            yield _with_errors(test, errors, printed)
            test, errors, printed = replace(test, attempt=test.attempt + 1), [], []
        else:
            printed.append(message)
    began, ended = (to_seconds(text_field(event, "time"), per_second=1000) for event in (start, done))
    if began is not None and ended is not None and ended >= began:
        test = replace(test, seconds=round(ended - began, 3))
    if errors:  # They count even after a "success": a test can fail once it has completed.
        yield _with_errors(test, errors, printed)
    elif done is None:
        yield replace(test, outcome=Outcome.ERROR, message="started and never finished")
    elif field(done, "skipped"):
        yield replace(
            test, outcome=Outcome.SKIPPED, message=text_field(field(entry, "metadata"), "skipReason")
        )
    elif not field(done, "hidden"):
        yield replace(test, outcome=_OUTCOMES.get(text_field(done, "result"), Outcome.ERROR))


def _with_errors(test: TestResult, errors: list[object], printed: list[str]) -> TestResult:
    outcome = Outcome.FAILED if all(field(error, "isFailure") for error in errors) else Outcome.ERROR
    traces = [f"{text_field(error, 'error')}\n{text_field(error, 'stackTrace')}" for error in errors]
    detail = "\n".join(printed + traces)
    thrown = _FLUTTER_EXCEPTION.search(detail)
    message = thrown[1] if thrown else text_field(errors[0], "error")
    return replace(test, outcome=outcome, message=message, detail=detail)
