"""JUnit XML, in the dialects of the many runners that write it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from xml.etree.ElementTree import Element

from regreen.records.testing import Outcome, TestResult
from regreen.reports.junit_names import Runner, detect_runner, name_case
from regreen.reports.junit_retries import link_retries
from regreen.reports.messages import find_alarm
from regreen.reports.numbers import to_count, to_seconds
from regreen.reports.xml_tree import parse_xml, text_at

_PROBLEMS = {"failure": Outcome.FAILED, "error": Outcome.ERROR}
_BEFORE_A_PASS = {"flakyFailure": Outcome.FAILED, "flakyError": Outcome.ERROR}
_AFTER_A_FAILURE = {"rerunFailure": Outcome.FAILED, "rerunError": Outcome.ERROR}
_STATUSES = {
    **dict.fromkeys(("fail", "failed", "failure"), Outcome.FAILED),
    **dict.fromkeys(("error", "errored"), Outcome.ERROR),
    **dict.fromkeys(("disabled", "notrun", "skip", "skipped", "ignored", "pending"), Outcome.SKIPPED),
}
# ctest writes these as skips, and fails the run for them.
_COULD_NOT_START = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed")
_BARE_VERDICT = re.compile(r"(?i)(?:failed)?")


def read(chunks: Iterable[str]) -> Iterator[TestResult]:
    root = parse_xml(chunks)
    return _read_suite(root, root, ())


def _read_suite(root: Element, suite: Element, parents: tuple[str, ...]) -> Iterator[TestResult]:
    path = (*parents, suite.get("name", "")) if suite.tag == "testsuite" else parents
    runner = detect_runner(root, suite)
    cases = suite.findall("testcase")
    output = _output(suite) if len(cases) == 1 else ""  # Bazel's only case has its output on the suite.
    tests = [
        _read_case(case, suite, *name_case(runner, path, case, output), runner, output) for case in cases
    ]
    failed = False
    for result in link_retries(runner, suite, tests):
        failed |= result.outcome.is_failure
        yield result
    inner_suites = [child for child in suite if child.tag in ("testsuite", "testsuites")]
    for inner in inner_suites:
        for result in _read_suite(root, inner, path):
            failed |= result.outcome.is_failure
            yield result
    whole = TestResult(suite.get("name") or "test run", Outcome.ERROR, file=suite.get("file"))
    if problems := [child for child in suite if child.tag in _PROBLEMS]:
        yield _with_problems(whole, Outcome.ERROR, problems, _output(suite))
    elif not failed:
        yield from _read_totals(whole, suite, lists_tests=bool(cases or inner_suites))


def _read_totals(whole: TestResult, suite: Element, *, lists_tests: bool) -> Iterator[TestResult]:
    """What a suite counts and does not list, under the suite's name: such a failure is still a failure."""
    tests, failures, errors, skipped = (
        to_count(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")
    )
    unlisted = replace(whole, message="counted as failed, but the report names no failed test")
    if lists_tests:
        yield from repeat(unlisted, min(1, failures + errors))
        return
    yield from repeat(replace(unlisted, outcome=Outcome.FAILED), failures)
    yield from repeat(unlisted, errors)
    yield from repeat(replace(whole, outcome=Outcome.SKIPPED), skipped)
    yield from repeat(replace(whole, outcome=Outcome.PASSED), tests - failures - errors - skipped)


def _read_case(
    case: Element, suite: Element, name: str, file: str | None, runner: Runner, suite_output: str
) -> list[TestResult]:
    line = to_count(case.get("line"))
    if runner is Runner.PYTEST and "line" in case.attrib:
        line += 1  # pytest counts from 0.
    outcome = _STATUSES.get(case.get("status", "").lower(), Outcome.PASSED)
    file = case.get("file") or file or suite.get("file")
    main = TestResult(name, outcome, seconds=to_seconds(case.get("time")), file=file, line=line or None)
    if not len(case):
        return [main]
    before, after = (
        [
            _with_problems(
                replace(main, seconds=to_seconds(run.get("time"))), tags[run.tag], [run], _output(run)
            )
            for run in case
            if run.tag in tags
        ]
        for tags in (_BEFORE_A_PASS, _AFTER_A_FAILURE)
    )
    problems = [child for child in case if child.tag in _PROBLEMS]
    if problems or outcome.is_failure:
        errored = outcome is Outcome.ERROR or case.find("error") is not None
        outcome = Outcome.ERROR if errored else Outcome.FAILED
        main = _with_problems(main, outcome, problems, _output(case) or suite_output)
    elif (skip := case.find("skipped")) is not None:
        reason = skip.get("message") or skip.text or ""
        main = replace(
            main, outcome=Outcome.ERROR if reason in _COULD_NOT_START else Outcome.SKIPPED, message=reason
        )
    runs = [*before, main, *after]
    return [replace(run, attempt=number) for number, run in enumerate(runs, 1)]


def _with_problems(test: TestResult, outcome: Outcome, problems: list[Element], output: str) -> TestResult:
    """Several problems in one case are soft assertions or subtests, not attempts."""
    first = problems[0] if problems else Element("failure")
    traces = [text_at(problem, "stackTrace") or problem.text or "" for problem in problems]
    message = first.get("message", "")
    if not any(traces):
        traces = [*(problem.get("message", "") for problem in problems[1:]), output]
        if _BARE_VERDICT.fullmatch(message):
            message = find_alarm(output) or message or first.get("type", "")
    if first.get("file"):
        test = replace(test, file=first.get("file"), line=to_count(first.get("line")) or None)
    return replace(test, outcome=outcome, message=message, detail="\n\n".join(filter(None, traces)))


def _output(element: Element) -> str:
    return f"{text_at(element, 'system-out')}\n{text_at(element, 'system-err')}".strip()
