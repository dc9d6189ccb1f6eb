"""NUnit 2 (`<test-results>`) and NUnit 3 (`<test-run>`)."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from regreen.records.testing import Outcome, TestResult
from regreen.reports.numbers import to_seconds
from regreen.reports.xml_tree import parse_xml, text_at

_OUTCOMES = {
    **dict.fromkeys(("passed", "success", "warning"), Outcome.PASSED),
    **dict.fromkeys(("failed", "failure"), Outcome.FAILED),
    **dict.fromkeys(("error", "cancelled"), Outcome.ERROR),
    **dict.fromkeys(("skipped", "ignored", "inconclusive", "notrunnable"), Outcome.SKIPPED),
}


def read(chunks: Iterable[str]) -> Iterator[TestResult]:
    return _walk(parse_xml(chunks))


def _walk(element: Element) -> Iterator[TestResult]:
    if element.tag == "test-case":
        yield _result(element, _outcome(element))
        return
    explained = False
    for child in element:
        if child.tag in ("test-suite", "test-case", "results"):
            for result in _walk(child):
                explained |= result.outcome.is_failure
                yield result
    # An assembly that would not load, or a fixture's one-time teardown, fails no test. A suite that blames
    # its parent or its children has no fault of its own.
    site = element.get("site")
    if element.find("failure") is not None and (site == "TearDown" or not (explained or site == "Parent")):
        yield _result(element, Outcome.ERROR)


def _outcome(case: Element) -> Outcome:
    if outcome := _OUTCOMES.get(case.get("result", "").lower()):
        return outcome
    if case.get("executed", "").lower() == "false":
        return Outcome.SKIPPED
    failed = case.get("success", "").lower() == "false" or case.find("failure") is not None
    return Outcome.FAILED if failed else Outcome.PASSED


def _result(element: Element, outcome: Outcome) -> TestResult:
    reason = "" if outcome is Outcome.PASSED else text_at(element, "reason/message")
    return TestResult(
        element.get("fullname") or element.get("name", ""),
        outcome,
        seconds=to_seconds(element.get("duration") or element.get("time")),
        message=text_at(element, "failure/message") or reason,
        detail=text_at(element, "failure/stack-trace"),
    )
