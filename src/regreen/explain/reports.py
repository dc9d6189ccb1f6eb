"""A test report, explained in the same form as a log."""

from collections.abc import Sequence

from regreen.errors import RegreenError
from regreen.explain.sources import Source
from regreen.logs.excerpt import CORE_LINES, shorten
from regreen.logs.signatures import sign
from regreen.records.failures import Category, Diagnosis, Failure, Line
from regreen.records.testing import TestResult
from regreen.reports import final_results, read_report


def diagnose_report(source: Source, lines: int) -> list[Diagnosis]:
    """One diagnosis if any test failed its last attempt, else none."""
    try:
        return diagnose_results(source.name, read_report(source.stream), lines)
    except RegreenError as error:
        raise RegreenError(f"{source.name}: {error}") from error


def diagnose_results(name: str, results: Sequence[TestResult], lines: int) -> list[Diagnosis]:
    failed = [result for result in final_results(results) if result.outcome.is_failure]
    if not failed:
        return []
    first = failed[0]
    texts = (text for text in (first.detail or first.message).splitlines() if text.strip())
    excerpt = tuple(Line(None, shorten(text)) for text in texts)[:lines]
    headline = Line(None, shorten(first.message or f"{first.name} failed"))
    failures = tuple(map(failure_of, failed))
    return [Diagnosis(name, Category.TEST, failures, None, headline, excerpt, excerpt[:CORE_LINES])]


def failure_of(result: TestResult) -> Failure:
    signature = sign(result.message, result.name, generic=not result.message)
    return Failure(result.message, Category.TEST, signature, result.name, result.file, result.line)
