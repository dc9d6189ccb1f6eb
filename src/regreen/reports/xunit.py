"""xUnit.net's own XML, versions 1 and 2."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from regreen.records.testing import Outcome, TestResult
from regreen.reports.numbers import to_count, to_seconds
from regreen.reports.xml_tree import parse_xml, text_at

_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED}


def read(chunks: Iterable[str]) -> Iterator[TestResult]:
    root = parse_xml(chunks)
    for test in root.iter("test"):
        name, owner = test.get("name", ""), test.get("type", "")
        qualified = f"{owner}.{name}" if owner and not name.startswith(owner) else name
        yield _result(test, qualified, _OUTCOMES.get(test.get("result", "").lower(), Outcome.SKIPPED))
    # Failures outside any test, such as a fixture's clean-up.
    for error in root.iterfind(".//errors/error"):
        yield _result(error, error.get("name") or error.get("type") or "test run", Outcome.ERROR)


def _result(element: Element, name: str, outcome: Outcome) -> TestResult:
    reason = text_at(element, "reason/message") or text_at(element, "reason")
    return TestResult(
        name,
        outcome,
        seconds=to_seconds(element.get("time")),
        file=element.get("source-file"),
        line=to_count(element.get("source-line")) or None,
        message=text_at(element, "failure/message") or reason,
        detail=text_at(element, "failure/stack-trace"),
    )
