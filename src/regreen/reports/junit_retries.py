"""Decides when JUnit cases with one name are attempts at one test.

A repeated name alone proves nothing: jest titles, data rows and display names all repeat. Calling those a
retry would excuse a real failure, so each rule here needs evidence that is particular to a runner.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from xml.etree.ElementTree import Element

from regreen.records.testing import Outcome, TestResult
from regreen.reports.junit_names import Runner
from regreen.reports.messages import UNRECORDED_ATTEMPT
from regreen.reports.numbers import to_count


def link_retries(runner: Runner, suite: Element, tests: list[list[TestResult]]) -> Iterator[TestResult]:
    """`tests` holds the attempts that each of the suite's cases spells out itself."""
    if runner not in (Runner.PYTEST, Runner.GO, Runner.GRADLE) or any(len(runs) > 1 for runs in tests):
        yield from chain.from_iterable(tests)
        return
    namesakes: dict[str, list[TestResult]] = {}
    for (test,) in tests:
        runs = namesakes.setdefault(test.name, [])
        if runner is Runner.PYTEST and runs and _is_teardown_of(runs[-1], test):
            runs[-1] = replace(runs[-1], detail=f"{runs[-1].detail}\n\n{test.message}")
        else:
            runs.append(test)
    uncounted = runner is Runner.PYTEST and _count_pytest(suite) < sum(map(len, namesakes.values()))
    # Go's names are unique in a package. `-count` repeats every test, and gotestsum only the failed ones.
    selective = runner is Runner.GO and any(len(runs) == 1 for runs in namesakes.values())
    for *earlier, last in namesakes.values():
        if uncounted and all(run.outcome is Outcome.PASSED for run in earlier):
            # pytest-rerunfailures leaves each failed attempt as an uncounted case with no outcome.
            earlier = [replace(run, outcome=Outcome.FAILED, message=UNRECORDED_ATTEMPT) for run in earlier]
            retried = True
        else:
            retried = last.outcome is not Outcome.SKIPPED and all(
                run.outcome.is_failure and (selective or (runner is Runner.GRADLE and _is_plain_method(run)))
                for run in earlier
            )
        for number, run in enumerate((*earlier, last), 1):
            yield replace(run, attempt=number) if retried and number > 1 else run


def _is_teardown_of(earlier: TestResult, test: TestResult) -> bool:
    """pytest opens a second case when a test fails and then its teardown does."""
    return earlier.outcome is Outcome.FAILED and test.outcome is Outcome.ERROR and "teardown" in test.message


def _count_pytest(suite: Element) -> float:
    """The number of cases that pytest meant to write. Its total also counts subtests."""
    subtests = sum(max(0, len(case.findall("failure")) - 1) for case in suite.iterfind("testcase"))
    return (to_count(suite.get("tests")) or float("inf")) - subtests


def _is_plain_method(failure: TestResult) -> bool:
    """A class has one method of a name, whereas display names, rows and TestNG's invocations may repeat."""
    return f"{failure.name}(" in failure.detail and not any(
        sign in failure.detail
        for sign in ("org.testng", "TestTemplate", "DynamicTest", "JUnitParams", "Theories")
    )
