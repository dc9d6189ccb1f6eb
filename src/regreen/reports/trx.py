"""TRX, as written by `dotnet test` and Visual Studio."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from regreen.records.testing import Outcome, TestResult
from regreen.reports.numbers import to_count, to_seconds
from regreen.reports.xml_tree import parse_xml, text_at

# Every other outcome (NotExecuted, Inconclusive, Aborted...) is a test that reached no verdict.
_OUTCOMES = {
    **dict.fromkeys(("Passed", "PassedButRunAborted", "Completed", "Warning"), Outcome.PASSED),
    **dict.fromkeys(("Failed", "Timeout"), Outcome.FAILED),
    "Error": Outcome.ERROR,
}


def read(chunks: Iterable[str]) -> Iterator[TestResult]:
    run = parse_xml(chunks)
    methods = {test.get("id"): test.find("TestMethod") for test in run.iterfind("TestDefinitions/*")}
    results = [result for entry in run.iterfind("Results/*") for result in _read_entry(entry, methods)]
    yield from results
    # A crashed test host leaves only passes and a note.
    notes = [
        text_at(note, "Text") for note in run.iterfind("ResultSummary/RunInfos/RunInfo[@outcome='Error']")
    ]
    if run.find(".//*[@outcome='Aborted']") is not None:
        notes.append("the test run was aborted")
    completed = run.find("ResultSummary[@outcome='Completed']") is not None
    if notes and not completed and not any(result.outcome.is_failure for result in results):
        yield TestResult("test run", Outcome.ERROR, message=notes[0], detail="\n".join(notes))


def _read_entry(entry: Element, methods: dict[str | None, Element | None]) -> list[TestResult]:
    """A data-driven test holds its rows, and adds nothing to them unless it failed by itself."""
    rows = [row for inner in entry.iterfind("InnerResults/*") for row in _read_entry(inner, methods)]
    outcome = _outcome(entry)
    if rows and (not outcome.is_failure or any(row.outcome.is_failure for row in rows)):
        return rows
    result = TestResult(
        _qualify(entry.get("testName", ""), methods.get(entry.get("testId"))),
        outcome,
        seconds=_duration(entry.get("duration", "")),
        message=text_at(entry, "Output/ErrorInfo/Message"),
        detail=text_at(entry, "Output/ErrorInfo/StackTrace"),
    )
    return [*rows, result]


def _outcome(element: Element) -> Outcome:
    # The format's default is Error, and MSTest leaves defaults out.
    return _OUTCOMES.get(element.get("outcome", "Error"), Outcome.SKIPPED)


def _qualify(name: str, method: Element | None) -> str:
    owner = "" if method is None else method.get("className", "").partition(", ")[0]
    return f"{owner}.{name}" if owner and not name.startswith(f"{owner}.") else name


def _duration(text: str) -> float | None:
    *larger, last = text.split(":")
    seconds = to_seconds(last)
    if seconds is None or len(larger) != 2:
        return None
    return to_count(larger[0]) * 3600 + to_count(larger[1]) * 60 + seconds
